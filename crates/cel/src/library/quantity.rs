//! Resource quantities.

use std::cmp::Ordering;
use std::sync::Arc;

use keelson_object::Quantity;

use super::{Args, Table};
use crate::cost::Price::*;
use crate::val::{Fault, Outcome, Val};

pub(super) const FUNCTIONS: Table = &[
    ("quantity(string) quantity", Scan, |args| Amount::parse(args.text(0)).map(Val::from)),
    ("isQuantity(string) bool", Scan, |args| Ok(Amount::parse(args.text(0)).is_ok().into())),
    ("sign(quantity) int", Unit, |args| Ok(Val::Int(amount(args, 0)?.quantity.sign().into()))),
    ("isGreaterThan(self quantity, quantity) bool", Unit, |args| Ok(order(args)?.is_gt().into())),
    ("isLessThan(self quantity, quantity) bool", Unit, |args| Ok(order(args)?.is_lt().into())),
    ("compareTo(self quantity, quantity) int", Unit, |args| Ok(Val::Int(order(args)? as i64))),
    ("asApproximateFloat(self quantity) double", Unit, |args| Ok(Val::Double(amount(args, 0)?.approximate()))),
    ("isInteger(self quantity) bool", Unit, |args| Ok(amount(args, 0)?.integer().is_some().into())),
    ("asInteger(self quantity) int", Unit, |args| {
        Ok(amount(args, 0)?.integer().ok_or("cannot convert value to integer")?.into())
    }),
    ("add(self quantity, quantity) quantity", Unit, |args| combine(args, |a, b| a + b)),
    ("add(self quantity, int) quantity", Unit, |args| combine(args, |a, b| a + b)),
    ("sub(self quantity, quantity) quantity", Unit, |args| combine(args, |a, b| a - b)),
    ("sub(self quantity, int) quantity", Unit, |args| combine(args, |a, b| a - b)),
];

/// The finest scale, which the reference also takes for all that it cannot hold in 64 bits.
const NANO: i64 = -9;

#[derive(Clone, Copy)]
pub(crate) struct Amount {
    pub quantity: Quantity,
    /// The power of ten that the reference counts it in. That shows: neither `1000m` nor `1.5Gi` is an integer there.
    scale: i32,
}

impl Amount {
    fn parse(text: &str) -> Result<Self, Fault> {
        let quantity = text.parse::<Quantity>().map_err(|error| error.to_string())?;
        let unsigned = text.trim_start_matches(['+', '-']).trim_start_matches('0');
        let (number, suffix) = unsigned.split_at(unsigned.find(char::is_alphabetic).unwrap_or(unsigned.len()));
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let (digits, places) = ((whole.len().max(1) + fraction.len()) as i64, fraction.len() as i64);
        let thousands = suffix.chars().next().and_then(|letter| "KMGTPE".find(letter.to_ascii_uppercase()));
        let power = thousands.map_or(0, |at| 3 * (at as i64 + 1));
        let scale = match suffix {
            "n" => NANO,
            "u" => -6 - places,
            "m" => -3 - places,
            _ if suffix.ends_with('i') && places == 0 && digits + power < 15 => 0,
            _ if suffix.ends_with('i') || digits > 18 => NANO,
            _ => suffix.get(1..).and_then(|power| power.parse().ok()).unwrap_or(power).saturating_sub(places),
        };
        Ok(Self { quantity, scale: scale.clamp(NANO, f64::MAX_10_EXP.into()) as i32 })
    }

    fn integer(self) -> Option<i64> {
        self.quantity.as_int().filter(|_| self.scale >= 0)
    }

    fn approximate(self) -> f64 {
        let unit = 10_f64.powi(self.scale);
        (self.quantity.as_float() / unit).round() * unit
    }
}

impl From<Amount> for Val {
    fn from(amount: Amount) -> Self {
        Self::Quantity(Arc::new(amount))
    }
}

fn amount(args: &Args<'_>, at: usize) -> Result<Amount, Fault> {
    match &args.values[at] {
        Val::Quantity(amount) => Ok(**amount),
        Val::Int(number) => Ok(Amount { quantity: (*number).into(), scale: 0 }),
        _ => Err(Fault::no_overload()),
    }
}

fn order(args: &Args<'_>) -> Result<Ordering, Fault> {
    Ok(amount(args, 0)?.quantity.cmp(&amount(args, 1)?.quantity))
}

fn combine(args: &Args<'_>, operation: fn(Quantity, Quantity) -> Quantity) -> Outcome {
    let (a, b) = (amount(args, 0)?, amount(args, 1)?);
    let scale = [a, b].iter().filter(|term| !term.quantity.is_zero()).map(|term| term.scale).min().unwrap_or(0);
    Ok(Amount { quantity: operation(a.quantity, b.quantity), scale }.into())
}
