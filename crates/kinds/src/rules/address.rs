//! IP addresses and CIDRs.
//!
//! Older fields accept leading zeros (read as decimal) and IPv4-mapped IPv6 addresses, with a warning. Newer ones
//! want the canonical form.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use keelson_object::Quoted;
use keelson_object::view::{Report, Str};

const NOT_AN_IP: &str = "must be a valid IP address, (e.g. 10.9.8.7 or 2001:db8::ffff)";
const NOT_A_CIDR: &str = "must be a valid CIDR value, (e.g. 10.9.8.0/24 or 2001:db8::/64)";
const LEADING_ZEROS: &str = "must not have leading 0s";
const MAPPED: &str = "must not be an IPv4-mapped IPv6 address";

/// Reads an address as older fields do. An IPv4-mapped address is read as IPv4.
pub fn parse_ip(text: &str) -> Option<IpAddr> {
    parse_as_written(text).map(|address| address.to_canonical())
}

fn parse_as_written(text: &str) -> Option<IpAddr> {
    if let Ok(address) = text.parse() {
        return Some(address);
    }
    if !text.bytes().all(|byte| byte.is_ascii_hexdigit() || b".:".contains(&byte)) {
        return None;
    }
    let mut trimmed = String::with_capacity(text.len());
    for part in text.split_inclusive(['.', ':']) {
        let digits = part.trim_end_matches(['.', ':']);
        trimmed += &part[(digits.len() - digits.trim_start_matches('0').len()).min(digits.len().saturating_sub(1))..];
    }
    trimmed.parse().ok()
}

/// An address and the length of its network's prefix. Displays as `10.0.0.0/8`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Cidr {
    /// The address as it was written, which may have bits set beyond the prefix.
    pub address: IpAddr,
    /// The number of bits that name the network.
    pub prefix: u8,
}

impl Cidr {
    /// Reads a CIDR as older fields do.
    pub fn parse(text: &str) -> Option<Self> {
        let written = Self::parse_as_written(text)?;
        Some(match written.address.to_canonical() {
            address if address != written.address && written.prefix >= 96 => {
                Self { address, prefix: written.prefix - 96 }
            }
            _ => written,
        })
    }

    /// Reads a CIDR that has no leading zeros.
    pub fn parse_strictly(text: &str) -> Option<Self> {
        let (address, prefix) = text.split_once('/')?;
        Self::parse_as_written(text)
            .filter(|cidr| address.parse::<IpAddr>().is_ok() && cidr.prefix.to_string() == prefix)
    }

    fn parse_as_written(text: &str) -> Option<Self> {
        let (address, prefix) = text.split_once('/').filter(|(_, prefix)| !prefix.starts_with('+'))?;
        let cidr = Self { address: parse_as_written(address)?, prefix: prefix.parse().ok()? };
        (cidr.prefix <= if cidr.address.is_ipv4() { 32 } else { 128 }).then_some(cidr)
    }

    /// The same network, with the bits beyond the prefix cleared.
    pub fn network(self) -> Self {
        let mask = !u128::MAX.checked_shr(self.prefix.into()).unwrap_or(0);
        let address = match self.address {
            IpAddr::V4(address) => Ipv4Addr::from_bits(address.to_bits() & (mask >> 96) as u32).into(),
            IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() & mask).into(),
        };
        Self { address, ..self }
    }

    /// The address after the network's own, which the `kubernetes` Service has.
    pub fn first_host(self) -> IpAddr {
        match self.network().address {
            IpAddr::V4(network) => IpAddr::V4((network.to_bits() | 1).into()),
            IpAddr::V6(network) => IpAddr::V6((network.to_bits() | 1).into()),
        }
    }

    /// The number of bits beyond the prefix.
    pub fn host_bits(self) -> u8 {
        (if self.address.is_ipv4() { 32_u8 } else { 128 }).saturating_sub(self.prefix)
    }

    /// Whether an address is in the network.
    pub fn contains(self, address: IpAddr) -> bool {
        Self { address, ..self }.network() == self.network()
    }
}

impl fmt::Display for Cidr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.address, self.prefix)
    }
}

/// An address in one of the older fields.
pub fn legacy_ip(text: Str<'_>, report: &mut Report) {
    if parse_ip(&text).is_none() {
        report.invalid(text, NOT_AN_IP);
    }
}

/// A CIDR in one of the older fields.
pub fn legacy_cidr(text: Str<'_>, report: &mut Report) {
    if Cidr::parse(&text).is_none() {
        report.invalid(text, NOT_A_CIDR);
    }
}

fn not_canonical(canonical: impl fmt::Display) -> String {
    format!("must be in canonical form (\"{canonical}\")")
}

/// An address in canonical form, as a rule for [`Report::spelling`].
pub fn canonical_ip(text: &str) -> Vec<String> {
    let Some(written) = parse_as_written(text) else { return vec![NOT_AN_IP.into()] };
    match written {
        _ if text.parse::<IpAddr>().is_err() => vec![LEADING_ZEROS.into()],
        _ if written.to_canonical() != written => vec![MAPPED.into()],
        _ if written.to_string() != text => vec![not_canonical(written)],
        _ => Vec::new(),
    }
}

/// A network in canonical form, as a rule for [`Report::spelling`].
pub fn canonical_cidr(text: &str) -> Vec<String> {
    match Cidr::parse_strictly(text) {
        None if Cidr::parse(text).is_none() => vec![NOT_A_CIDR.into()],
        None => vec![format!("{LEADING_ZEROS} in IP or prefix length")],
        Some(cidr) if cidr.address.to_canonical() != cidr.address => {
            vec!["must not have an IPv4-mapped IPv6 address".into()]
        }
        Some(cidr) if cidr.network() != cidr => vec!["must not have bits set beyond the prefix length".into()],
        Some(cidr) if cidr.to_string() != text => vec![not_canonical(cidr)],
        Some(_) => Vec::new(),
    }
}

/// The address of an interface with the length of its network's prefix, as a rule for [`Report::spelling`].
pub fn interface_address(text: &str) -> Vec<String> {
    match Cidr::parse_strictly(text).and_then(|_| Cidr::parse(text)) {
        None => vec!["must be a valid address in CIDR form, (e.g. 10.9.8.7/24 or 2001:db8::1/64)".into()],
        Some(cidr) if cidr.to_string() != text => vec![not_canonical(cidr)],
        Some(_) => Vec::new(),
    }
}

/// An address that traffic for a Service may be sent to.
pub fn endpoint_ip(text: Str<'_>, report: &mut Report) {
    let Some(address) = parse_ip(&text) else { return report.invalid(text, "must be a valid IP address") };
    let (link_local, link_local_multicast) = match address {
        IpAddr::V4(address) => (address.is_link_local(), address.octets()[..3] == [224, 0, 0]),
        IpAddr::V6(address) => (address.is_unicast_link_local(), address.segments()[0] & 0xff0f == 0xff02),
    };
    if address.is_unspecified() {
        report.invalid(text, format_args!("may not be unspecified ({text})"));
    } else if address.is_loopback() {
        report.invalid(text, "may not be in the loopback range (127.0.0.0/8, ::1/128)");
    } else if link_local {
        report.invalid(text, "may not be in the link-local range (169.254.0.0/16, fe80::/10)");
    } else if link_local_multicast {
        report.invalid(text, "may not be in the link-local multicast range (224.0.0.0/24, ff02::/10)");
    }
}

/// Warns of an address that [`legacy_ip`] accepts and that is not canonical.
pub fn warn_ip(text: Str<'_>, report: &mut Report) {
    let Some(address) = parse_ip(&text) else { return };
    let shown = Quoted(&text);
    if text.parse() != Ok(address) {
        let message = "will be considered invalid in a future Kubernetes release";
        report.warn(text, format_args!("non-standard IP address {shown} {message}: use \"{address}\""));
    } else if address.to_string() != text.get() {
        report.warn(text, format_args!("IPv6 address {shown} should be in RFC 5952 canonical format (\"{address}\")"));
    }
}

/// Warns of a CIDR that [`legacy_cidr`] accepts and that is ambiguous or not canonical.
pub fn warn_cidr(text: Str<'_>, report: &mut Report) {
    let Some(cidr) = Cidr::parse(&text) else { return };
    let (shown, network) = (Quoted(&text), cidr.network());
    if network != cidr {
        let host = Cidr { prefix: if cidr.address.is_ipv4() { 32 } else { 128 }, ..cidr };
        let advice = format!("should be \"{network}\" or \"{host}\"?");
        report.warn(text, format_args!("CIDR value {shown} is ambiguous in this context ({advice})"));
    }
    if Cidr::parse_strictly(&text) != Some(cidr) {
        let message = "will be considered invalid in a future Kubernetes release";
        report.warn(text, format_args!("non-standard CIDR value {shown} {message}: use \"{network}\""));
    } else if network == cidr && cidr.to_string() != text.get() {
        report.warn(text, format_args!("IPv6 CIDR value {shown} should be in RFC 5952 canonical format (\"{cidr}\")"));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn older_fields_read_leading_zeros_as_decimal() {
        let read = |text| parse_ip(text).map(|address| address.to_string());
        assert_eq!(read("010.000.00.08").as_deref(), Some("10.0.0.8"));
        assert_eq!(read("::ffff:1.2.03.4").as_deref(), Some("1.2.3.4"));
        assert_eq!(read("00001::").as_deref(), Some("1::"));
        assert_eq!(["", "1.2.3", "1..2.3", "1.2.3.256", "fe80::1%eth0", "é"].map(read), [const { None }; 6]);
    }

    #[test]
    fn the_address_of_an_interface_may_not_be_ipv4_mapped() {
        assert_eq!(interface_address("::ffff:198.51.100.7/120"), [not_canonical("198.51.100.7/24")]);
        assert!(interface_address("198.51.100.7/24").is_empty());
    }

    #[test]
    fn a_network_holds_only_its_own_addresses() {
        let holds = |cidr, ip| Cidr::parse(cidr).zip(parse_ip(ip)).map(|(cidr, ip)| cidr.contains(ip));
        assert_eq!(holds("10.1.2.3/8", "10.255.0.1"), Some(true));
        assert_eq!(holds("0.0.0.0/0", "::1"), Some(false));
        assert_eq!(holds("fd00::/128", "fd00::1"), Some(false));
        assert_eq!(holds("fd00::/128", "10.0.0.1"), Some(false));
        assert_eq!(holds("10.0.0.0/33", "10.0.0.1"), None);
    }
}
