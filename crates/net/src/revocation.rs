//! Which certificates are revoked: those that CRLs list, and those with certain serial numbers.

use std::collections::{HashMap, HashSet};

use base64::prelude::{BASE64_STANDARD, Engine};
use rustls::pki_types::CertificateDer;
use x509_parser::prelude::{parse_x509_certificate, parse_x509_crl};

const BEGIN: &str = "-----BEGIN X509 CRL-----";
const END: &str = "-----END X509 CRL-----";
/// Marks the entries of an indirect CRL, which are about another authority's certificates.
const CERTIFICATE_ISSUER: &str = "2.5.29.29";
/// A DER sequence of over 127 bytes starts with bytes that no text has.
const DER_STARTS: [[u8; 2]; 3] = [[0x30, 0x81], [0x30, 0x82], [0x30, 0x83]];

/// Serial numbers, in lowercase hex without leading zeros.
type Serials = HashSet<String>;

/// A list of revoked certificates. It can only shut clients out, so a CRL's signature and dates are not checked.
#[derive(Debug, Default)]
pub struct Revocations {
    of_any_issuer: Serials,
    /// By the encoded name of the issuer.
    by_issuer: HashMap<Vec<u8>, Serials>,
}

fn canonical(hex: &str) -> String {
    let digits = hex.replace(':', "").to_ascii_lowercase();
    Some(digits.trim_start_matches('0')).filter(|rest| !rest.is_empty()).unwrap_or("0").to_owned()
}

/// A serial number as OpenSSL prints it, in any of its ways.
fn serial(line: &str) -> Option<String> {
    let number = line.strip_prefix("serial=").unwrap_or(line);
    let number = number.strip_prefix("0x").unwrap_or(number);
    let is_hex = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_hexdigit());
    number.split(':').all(is_hex).then(|| canonical(number))
}

impl Revocations {
    /// Reads one CRL in DER, or text with any number of PEM CRLs, serial numbers in hex, and `#` comments.
    pub fn parse(bytes: &[u8]) -> Result<Self, String> {
        let mut list = Self::default();
        if DER_STARTS.iter().any(|start| bytes.starts_with(start)) {
            return list.add_crl(bytes).map(|()| list).map_err(|why| format!("the CRL {why}"));
        }
        let text = String::from_utf8_lossy(bytes).replace('\u{feff}', "").replace("\r\n", "\n");
        let mut lines = text.split(['\n', '\r']).map(|line| line.split('#').next().unwrap_or_default().trim()).zip(1..);
        while let Some((line, number)) = lines.next() {
            if line == BEGIN {
                let mut encoded = String::new();
                let is_whole = lines.any(|(line, _)| {
                    encoded.extend((line != END).then_some(line));
                    line == END
                });
                let der = BASE64_STANDARD.decode(encoded).ok().filter(|_| is_whole).unwrap_or_default();
                list.add_crl(&der).map_err(|why| format!("the CRL at line {number} {why}"))?;
            } else if !line.is_empty() {
                let neither = || format!("line {number} is neither a serial number in hex nor the start of a PEM CRL");
                list.of_any_issuer.insert(serial(line).ok_or_else(neither)?);
            }
        }
        Ok(list)
    }

    fn add_crl(&mut self, der: &[u8]) -> Result<(), &'static str> {
        let Ok(([], crl)) = parse_x509_crl(der) else { return Err("is damaged or cut short") };
        let serials = self.by_issuer.entry(crl.issuer().as_raw().to_vec()).or_default();
        for entry in crl.iter_revoked_certificates() {
            if entry.extensions().iter().any(|extension| extension.oid.to_id_string() == CERTIFICATE_ISSUER) {
                return Err("is indirect; give each authority's own");
            }
            serials.insert(canonical(&entry.raw_serial_as_string()));
        }
        Ok(())
    }

    /// The serial number of the first certificate in a chain that is revoked.
    pub fn first_in(&self, chain: &[CertificateDer<'_>]) -> Option<String> {
        chain.iter().filter_map(|der| parse_x509_certificate(der).ok()).find_map(|(_, certificate)| {
            let serial = canonical(&certificate.raw_serial_as_string());
            let lists = [Some(&self.of_any_issuer), self.by_issuer.get(certificate.issuer().as_raw())];
            lists.into_iter().flatten().any(|list| list.contains(&serial)).then_some(serial)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn serial_numbers_are_read_however_they_were_printed_and_saved() {
        let text = "\u{feff}# lost laptops\r\nserial=0A1B\r\n  00:0a:1b  # again\r\n\r\n0xA1b\n00";
        assert_eq!(Revocations::parse(text.as_bytes()).unwrap().of_any_issuer, ["a1b", "0"].map(String::from).into());
    }

    #[test]
    fn a_mistake_is_named_by_its_line() {
        for (text, expected) in [
            ("1\r\nalice", "line 2 is neither"),
            ("-----BEGIN CERTIFICATE-----", "line 1 is neither"),
            ("\n-----BEGIN X509 CRL-----\nMIIB", "the CRL at line 2 is damaged"),
        ] {
            assert!(Revocations::parse(text.as_bytes()).unwrap_err().starts_with(expected), "{text}");
        }
    }
}
