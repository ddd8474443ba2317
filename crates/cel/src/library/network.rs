//! IP addresses and networks. Zones, leading zeros and IPv4-mapped addresses are refused.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use super::convert::to_string;
use super::{Args, Table};
use crate::cost::Price::*;
use crate::val::{Fault, Outcome, Val, quoted};

pub(super) const FUNCTIONS: Table = &[
    ("ip(string) ip", Scan, |args| Ok(Val::Ip(parse_ip(args.text(0))?))),
    ("isIP(string) bool", Scan, |args| Ok(parse_ip(args.text(0)).is_ok().into())),
    ("ip.isCanonical(string) bool", ScanTwice, |args| Ok((parse_ip(args.text(0))?.to_string() == args.text(0)).into())),
    ("family(self ip) int", Unit, |args| Ok(Val::Int(if network(args, 0)?.address.is_ipv4() { 4 } else { 6 }))),
    ("isUnspecified(self ip) bool", Unit, |args| test(args, IpAddr::is_unspecified)),
    ("isLoopback(self ip) bool", Unit, |args| test(args, IpAddr::is_loopback)),
    ("isLinkLocalMulticast(self ip) bool", Unit, |args| test(args, is_link_local_multicast)),
    ("isLinkLocalUnicast(self ip) bool", Unit, |args| test(args, is_link_local_unicast)),
    ("isGlobalUnicast(self ip) bool", Unit, |args| test(args, is_global_unicast)),
    ("string(ip) string", Unit, to_string),
    ("cidr(string) cidr", Scan, |args| network(args, 0).map(Val::Cidr)),
    ("isCIDR(string) bool", Scan, |args| Ok(parse_cidr(args.text(0)).is_ok().into())),
    ("containsIP(self cidr, string) bool", ContainsIp, contains_text),
    ("containsIP(self cidr, ip) bool", ContainsIp, contains),
    ("containsCIDR(self cidr, string) bool", ContainsCidr, contains),
    ("containsCIDR(self cidr, cidr) bool", ContainsCidr, contains),
    ("ip(self cidr) ip", Unit, |args| Ok(Val::Ip(network(args, 0)?.address))),
    ("prefixLength(self cidr) int", Unit, |args| Ok(Val::Int(network(args, 0)?.bits.into()))),
    ("masked(self cidr) cidr", Unit, |args| Ok(Val::Cidr(network(args, 0)?.masked()))),
    ("string(cidr) string", Unit, to_string),
];

const BAD_NETWORK: &str = "network address parse error during conversion from string";

/// An address and the length of its prefix. The bits after the prefix are kept.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Cidr {
    pub address: IpAddr,
    pub bits: u8,
}

impl Cidr {
    fn host(address: IpAddr) -> Self {
        Self { address, bits: if address.is_ipv4() { 32 } else { 128 } }
    }

    fn masked(self) -> Self {
        let mask = !u128::MAX.unbounded_shr(self.bits.into());
        let address = match self.address {
            IpAddr::V4(address) => Ipv4Addr::from_bits(address.to_bits() & (mask >> 96) as u32).into(),
            IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() & mask).into(),
        };
        Self { address, ..self }
    }

    fn contains(self, other: Self) -> bool {
        self.bits <= other.bits && self.masked() == Self { bits: self.bits, ..other }.masked()
    }
}

/// An address, and whether it names a zone.
pub(super) fn parse_address(text: &str) -> Result<(IpAddr, bool), String> {
    let zoned = text.split_once('%').filter(|(address, zone)| address.contains(':') && !zone.is_empty());
    let address = zoned.map_or(text, |(address, _)| address).parse();
    Ok((address.map_err(|_| format!("ParseAddr({}): {}", quoted(text), diagnose(text)))?, zoned.is_some()))
}

fn diagnose(text: &str) -> String {
    if !text.contains('.') || text.contains(':') {
        return "unable to parse IP".into();
    }
    let mut rest = text;
    for (index, field) in text.split('.').enumerate() {
        let digits = field.bytes().take_while(u8::is_ascii_digit).count();
        return match field {
            _ if index > 3 && !rest.is_empty() => "IPv4 address too long".into(),
            "" => format!(
                "IPv4 field must have at least one digit (at {})",
                quoted(if rest.is_empty() { "." } else { rest })
            ),
            _ if digits > 1 && field.starts_with('0') => "IPv4 field has octet with leading zero".into(),
            _ if digits > 0 && field[..digits].parse::<u8>().is_err() => "IPv4 field has value >255".into(),
            _ if digits < field.len() => format!("unexpected character (at {})", quoted(&rest[digits..])),
            _ => {
                rest = rest.get(field.len() + 1..).unwrap_or_default();
                continue;
            }
        };
    }
    "IPv4 address too short".into()
}

fn unmapped(address: IpAddr, text: &str) -> Result<IpAddr, String> {
    if address.to_canonical() == address {
        Ok(address)
    } else {
        Err(format!("IPv4-mapped IPv6 address {} is not allowed", quoted(text)))
    }
}

fn parse_ip(text: &str) -> Result<IpAddr, String> {
    match parse_address(text) {
        Ok((address, false)) => unmapped(address, text),
        Ok(_) => Err(format!("IP address {} with zone value is not allowed", quoted(text))),
        Err(why) => Err(format!("IP Address {} parse error during conversion from string: {why}", quoted(text))),
    }
}

fn parse_cidr(text: &str) -> Result<Cidr, String> {
    let malformed = |why: &str| format!("{BAD_NETWORK}: netip.ParsePrefix({}): {why}", quoted(text));
    let (address, length) = text.rsplit_once('/').ok_or_else(|| malformed("no '/'"))?;
    let (address, is_zoned) = parse_address(address).map_err(|why| malformed(&why))?;
    match length.parse::<u32>().ok().filter(|bits| bits.to_string() == length) {
        _ if is_zoned => Err(malformed("IPv6 zones cannot be present in a prefix")),
        None => Err(malformed(&format!("bad bits after slash: {}", quoted(length)))),
        Some(bits) if bits > Cidr::host(address).bits.into() => Err(malformed("prefix length out of range")),
        Some(bits) => Ok(Cidr { address: unmapped(address, text)?, bits: bits as u8 }),
    }
}

/// An argument as a network. An address is a network of one host.
fn network(args: &Args<'_>, at: usize) -> Result<Cidr, Fault> {
    match &args.values[at] {
        Val::Cidr(network) => Ok(*network),
        Val::Ip(address) => Ok(Cidr::host(*address)),
        _ => Ok(parse_cidr(args.text(at)).map_err(|why| format!("{BAD_NETWORK}: {why}"))?),
    }
}

/// Of a malformed argument, the reference loses the reason.
fn contains(args: &Args<'_>) -> Outcome {
    Ok(network(args, 0)?.contains(network(args, 1).map_err(|_| Fault::no_overload())?).into())
}

fn contains_text(args: &Args<'_>) -> Outcome {
    // The reference loses the reason here.
    let address = parse_ip(args.text(1)).map_err(|_| Fault::no_overload())?;
    Ok(network(args, 0)?.contains(Cidr::host(address)).into())
}

fn test(args: &Args<'_>, holds: fn(&IpAddr) -> bool) -> Outcome {
    Ok(holds(&network(args, 0)?.address).into())
}

fn is_link_local_multicast(address: &IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => matches!(address.octets(), [224, 0, 0, _]),
        IpAddr::V6(address) => address.segments()[0] & 0xff0f == 0xff02,
    }
}

fn is_link_local_unicast(address: &IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => address.is_link_local(),
        IpAddr::V6(address) => address.is_unicast_link_local(),
    }
}

fn is_global_unicast(address: &IpAddr) -> bool {
    let is_special = address.is_unspecified() || address.is_loopback() || address.is_multicast();
    !is_special && *address != Ipv4Addr::BROADCAST && !is_link_local_unicast(address)
}
