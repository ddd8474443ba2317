//! Resource quantities such as `500m` and `1.5Gi`.

use std::cmp::Ordering;
use std::fmt;
use std::iter::Sum;
use std::ops::{Add, Neg, Sub};
use std::str::FromStr;

use crate::{Text, Value};

const DECIMAL_SUFFIXES: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
const BINARY_SUFFIXES: [&str; 7] = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
const NANO: i32 = -9;
/// Mantissas stay below ten to this power, so that a sum of two fits. Further digits are rounded up.
const MAX_DIGITS: u32 = 36;
const MAX_EXPONENT: i32 = 1_000_000_000;
/// A stored quantity can have an exponent that is up to `MAX_DIGITS` and a few more beyond the limit.
const MAX_READ_EXPONENT: i32 = MAX_EXPONENT + 100;

/// The family of suffixes that a quantity prints with.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum QuantityFormat {
    /// `m`, `k`, `M` and so on.
    #[default]
    Decimal,
    /// `Ki`, `Mi` and so on.
    Binary,
    /// `e3`, `e6` and so on.
    Exponent,
}

/// The text is not a quantity.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum QuantityError {
    /// It is not a number followed by a suffix.
    #[error("quantities must match the regular expression '^([+-]?[0-9.]+)([eEinumkKMGTP]*[-+]?[0-9]*)$'")]
    Shape,
    /// The suffix is unknown.
    #[error("unable to parse quantity's suffix")]
    Suffix,
}

/// A decimal number with a preferred format. Comparison ignores the format.
#[derive(Clone, Copy, Debug, Default)]
pub struct Quantity {
    /// Never ends in a zero, unless it is zero, and then so is the exponent.
    mantissa: i128,
    exponent: i32,
    format: QuantityFormat,
}

/// Divides by a power of ten, rounding away from zero.
fn shrink(number: i128, digits: u32) -> i128 {
    let divisor = 10_u128.checked_pow(digits).unwrap_or(u128::MAX);
    number.unsigned_abs().div_ceil(divisor) as i128 * number.signum()
}

fn digit_count(number: i128) -> u32 {
    // Division is a call for 128 bits, and an instruction for 64.
    let size = number.unsigned_abs();
    u64::try_from(size).map_or_else(|_| size.checked_ilog10(), u64::checked_ilog10).map_or(0, |log| log + 1)
}

impl Quantity {
    /// `mantissa` times ten to the `exponent`.
    pub fn new(mantissa: i128, exponent: i32, format: QuantityFormat) -> Self {
        let excess = digit_count(mantissa).saturating_sub(MAX_DIGITS);
        let mut mantissa = if excess == 0 { mantissa } else { shrink(mantissa, excess) };
        let mut exponent = if mantissa == 0 { 0 } else { exponent.clamp(-MAX_EXPONENT, MAX_EXPONENT) + excess as i32 };
        while mantissa != 0 && i64::try_from(mantissa).map_or_else(|_| mantissa % 10 == 0, |small| small % 10 == 0) {
            (mantissa, exponent) = (mantissa / 10, exponent + 1);
        }
        // Again, or the exponent that is printed could be one that does not parse.
        Self { mantissa, exponent: exponent.min(MAX_EXPONENT), format }
    }

    /// The spelling that an object holds. Like the reference, it keeps a text that merely looks canonical.
    pub(crate) fn canonical_text(text: &str) -> Result<Text, QuantityError> {
        let written = Written::scan(text)?;
        Ok(if written.looks_canonical() { text.into() } else { smol_str::format_smolstr!("{}", written.quantity()) })
    }

    /// The family of suffixes that it prints with.
    pub fn format(self) -> QuantityFormat {
        self.format
    }

    /// -1, 0 or 1.
    pub fn sign(self) -> i32 {
        self.mantissa.signum() as i32
    }

    /// Whether it is zero.
    pub fn is_zero(self) -> bool {
        self.mantissa == 0
    }

    /// Whether it has no fraction.
    pub fn is_whole(self) -> bool {
        self.exponent >= 0
    }

    /// Rounded away from zero to a multiple of ten to the `exponent`.
    pub fn round_up(self, exponent: i32) -> Self {
        if self.exponent >= exponent {
            return self;
        }
        Self::new(shrink(self.mantissa, exponent.abs_diff(self.exponent)), exponent, self.format)
    }

    /// How many units of ten to the `exponent` it holds, rounded away from zero; `None` on overflow.
    fn units(self, exponent: i32) -> Option<i128> {
        let rounded = self.round_up(exponent);
        if rounded.is_zero() {
            return Some(0);
        }
        rounded.mantissa.checked_mul(10_i128.checked_pow(rounded.exponent.abs_diff(exponent))?)
    }

    fn saturating_units(self, exponent: i32) -> i64 {
        let limit = if self.mantissa < 0 { i64::MIN } else { i64::MAX };
        self.units(exponent).and_then(|units| units.try_into().ok()).unwrap_or(limit)
    }

    /// The number of whole units, rounded away from zero and saturating.
    pub fn value(self) -> i64 {
        self.saturating_units(0)
    }

    /// The number of thousandths, rounded away from zero and saturating.
    pub fn milli_value(self) -> i64 {
        self.saturating_units(-3)
    }

    /// The exact integer, if it is one and fits.
    pub fn as_int(self) -> Option<i64> {
        self.units(0).filter(|_| self.is_whole())?.try_into().ok()
    }

    /// The nearest float.
    pub fn as_float(self) -> f64 {
        format!("{}e{}", self.mantissa, self.exponent).parse().unwrap_or_default()
    }

    /// One more than the power of ten of its leading digit.
    fn magnitude(self) -> i32 {
        self.exponent + digit_count(self.mantissa) as i32
    }
}

/// The parts of a quantity as it was written.
struct Written<'a> {
    negative: bool,
    whole: &'a str,
    fraction: &'a str,
    format: QuantityFormat,
    /// Of 1024 for the binary format, and of ten otherwise.
    power: i32,
}

impl<'a> Written<'a> {
    fn scan(text: &'a str) -> Result<Self, QuantityError> {
        let split_digits = |text: &'a str| text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
        let unsigned = |text: &'a str| text.strip_prefix(['+', '-']).unwrap_or(text);
        let (whole, rest) = split_digits(unsigned(text).trim_start_matches('0'));
        let (fraction, suffix) = rest.strip_prefix('.').map_or(("", rest), split_digits);
        let after_letters = suffix.trim_start_matches(['e', 'E', 'i', 'n', 'u', 'm', 'k', 'K', 'M', 'G', 'T', 'P']);
        if text.is_empty() || !split_digits(unsigned(after_letters)).1.is_empty() {
            return Err(QuantityError::Shape);
        }
        let among = |suffixes: &[&str]| suffixes.iter().position(|known| *known == suffix).map(|at| at as i32);
        let (format, power) = match (among(&DECIMAL_SUFFIXES), among(&BINARY_SUFFIXES)) {
            (Some(at), _) => (QuantityFormat::Decimal, NANO + 3 * at),
            (_, Some(at)) => (QuantityFormat::Binary, at),
            _ => {
                let power = suffix.strip_prefix(['e', 'E']).and_then(|power| power.parse::<i32>().ok());
                let power = power.filter(|power| (-MAX_EXPONENT..=MAX_READ_EXPONENT).contains(power));
                (QuantityFormat::Exponent, power.ok_or(QuantityError::Suffix)?)
            }
        };
        Ok(Self { negative: text.starts_with('-'), whole, fraction, format, power })
    }

    fn looks_canonical(&self) -> bool {
        if self.format == QuantityFormat::Binary {
            let small = self.fraction.is_empty() && self.whole.len() as i32 + 3 * self.power <= 14;
            return small && self.whole.parse::<u64>().is_ok_and(|number| number % 8 != 0);
        }
        let digits = self.whole.bytes().chain(self.fraction.bytes());
        let scale = self.power - self.fraction.len() as i32;
        !self.whole.is_empty()
            && digits.clone().count() <= 18
            && scale >= NANO
            && scale % 3 == 0
            && !digits.rev().take(3).eq(*b"000")
    }

    fn quantity(&self) -> Quantity {
        let binary = self.format == QuantityFormat::Binary;
        let (mut mantissa, mut dropped, mut inexact) = (0_i128, 0, false);
        for digit in self.whole.bytes().chain(self.fraction.bytes()) {
            if mantissa < const { 10_i128.pow(MAX_DIGITS - 1) } {
                mantissa = mantissa * 10 + i128::from(digit - b'0');
            } else {
                (dropped, inexact) = (dropped + 1, inexact || digit != b'0');
            }
        }
        let exponent = dropped - self.fraction.len() as i32 + if binary { 0 } else { self.power };
        let mut size = Quantity::new(mantissa + i128::from(inexact), exponent, self.format);
        if binary {
            // A long mantissa is scaled in steps, and rounded after each, so that it cannot overflow.
            let (steps, bits) = if size.mantissa < 1 << 32 { (1, 10 * self.power) } else { (2 * self.power, 5) };
            for _ in 0..steps {
                size = Quantity::new(size.mantissa << bits, size.exponent, self.format);
            }
            size = size.min(Quantity::new(i64::MAX.into(), 0, self.format));
            if size.magnitude() <= 0 && !size.is_zero() {
                size.format = QuantityFormat::Decimal;
            }
        }
        if self.negative { -size.round_up(NANO) } else { size.round_up(NANO) }
    }
}

impl FromStr for Quantity {
    type Err = QuantityError;

    fn from_str(text: &str) -> Result<Self, QuantityError> {
        Written::scan(text).map(|written| written.quantity())
    }
}

impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let whole = self.units(0).filter(|whole| self.is_whole() && whole.unsigned_abs() >= 1024);
        if let (QuantityFormat::Binary, Some(whole)) = (self.format, whole) {
            let power = (whole.trailing_zeros() as usize / 10).min(BINARY_SUFFIXES.len() - 1);
            return write!(f, "{}{}", whole >> (10 * power), BINARY_SUFFIXES[power]);
        }
        let zeros = self.exponent.rem_euclid(3);
        let exponent = self.exponent - zeros;
        write!(f, "{}{}", self.mantissa, &"00"[..zeros as usize])?;
        match usize::try_from((exponent - NANO) / 3).ok().and_then(|at| DECIMAL_SUFFIXES.get(at)) {
            Some(suffix) if self.format != QuantityFormat::Exponent || exponent == 0 => f.write_str(suffix),
            _ => write!(f, "e{exponent}"),
        }
    }
}

impl Ord for Quantity {
    fn cmp(&self, other: &Self) -> Ordering {
        self.sign().cmp(&other.sign()).then_with(|| {
            let by_magnitude = self.magnitude().cmp(&other.magnitude());
            let finest = self.exponent.min(other.exponent);
            let by_digits = || self.units(finest).cmp(&other.units(finest));
            if self.sign() < 0 { by_magnitude.reverse() } else { by_magnitude }.then_with(by_digits)
        })
    }
}

impl PartialOrd for Quantity {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Quantity {
    fn eq(&self, other: &Self) -> bool {
        (self.mantissa, self.exponent) == (other.mantissa, other.exponent)
    }
}

impl Eq for Quantity {}

/// The sum has the format of the left side, unless that is zero.
impl Add for Quantity {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        if self.is_zero() {
            return other;
        }
        let finest_that_fits = self.magnitude().max(other.magnitude()) - MAX_DIGITS as i32;
        let exponent = self.exponent.min(other.exponent).max(finest_that_fits);
        let [ours, theirs] = [self, other].map(|side| side.units(exponent).unwrap_or_default());
        Self::new(ours + theirs, exponent, self.format)
    }
}

impl Neg for Quantity {
    type Output = Self;

    fn neg(self) -> Self {
        Self { mantissa: -self.mantissa, ..self }
    }
}

impl Sub for Quantity {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self + -other
    }
}

impl Sum for Quantity {
    fn sum<I: Iterator<Item = Self>>(terms: I) -> Self {
        terms.fold(Self::default(), Add::add)
    }
}

impl From<i64> for Quantity {
    fn from(number: i64) -> Self {
        Self::new(number.into(), 0, QuantityFormat::Decimal)
    }
}

impl From<Quantity> for Value {
    fn from(quantity: Quantity) -> Self {
        quantity.to_string().into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn q(text: &str) -> Quantity {
        text.parse().unwrap()
    }

    #[test]
    fn texts_take_their_canonical_form() {
        let cases = "0.5=500m 1000m=1 1500m=1500m 1024Mi=1Gi 1.5Gi=1536Mi 1000000=1M 1e3=1e3 12E2=1200 0.1Ki=102400m \
                     .5=500m 0Gi=0 1025Ki=1025Ki 8Ei=9223372036854775807 1e30=1e30 +1=+1 1.500=1.500 0.1n=1n -0.5=-500m \
                     1e-999999999=1e-9 1000E=1e21";
        for (text, canonical) in cases.split(' ').map(|case| case.split_once('=').unwrap()) {
            assert_eq!(Quantity::canonical_text(text).unwrap(), canonical, "{text}");
        }
    }

    #[test]
    fn malformed_texts_are_refused() {
        for text in ["", "1 Gi", "1GB", "1.2.3"] {
            assert_eq!(text.parse::<Quantity>(), Err(QuantityError::Shape), "{text}");
        }
        for text in ["1K", "1e", "1e99999999999"] {
            assert_eq!(text.parse::<Quantity>(), Err(QuantityError::Suffix), "{text}");
        }
    }

    #[test]
    fn order_and_sums_ignore_the_format() {
        let ascending = ["-1e99", "-2", "-1500m", "0", "1n", "1k", "1Ki", "1e99"].map(q);
        assert!(ascending.is_sorted_by(|a, b| a < b));
        assert_eq!(q("1Ki"), q("1024"));
        assert_eq!((q("1Gi") + q("512Mi")).to_string(), "1536Mi");
        assert_eq!((q("1") - q("1500m")).milli_value(), -500);
        assert_eq!((q("1e99") + q("1")).value(), i64::MAX);
    }

    #[test]
    fn what_is_printed_at_the_largest_exponent_reads_back() {
        for (zeros, power) in (0..50).flat_map(|zeros| (-3..=40).map(move |more| (zeros, MAX_EXPONENT + more))) {
            for digits in ["5", "123456789012345678901234567890123456789"] {
                let text = format!("{digits}{}E{power}", "0".repeat(zeros));
                assert_eq!(Quantity::canonical_text(&text).unwrap().parse::<Quantity>(), text.parse(), "{text}");
            }
        }
    }
}
