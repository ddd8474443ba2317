//! Name constraints: the alternative names that an authority may vouch for.

use std::mem::discriminant;

use x509_parser::extensions::{GeneralName, GeneralSubtree, NameConstraints};

fn bases<'a>(subtrees: &'a Option<Vec<GeneralSubtree<'a>>>) -> impl Iterator<Item = &'a GeneralName<'a>> {
    subtrees.iter().flatten().map(|subtree| &subtree.base)
}

fn is_checked(name: &GeneralName<'_>) -> bool {
    use GeneralName::{DNSName, IPAddress, RFC822Name, URI};
    matches!(name, DNSName(_) | IPAddress(_) | RFC822Name(_) | URI(_))
}

/// Whether [`allow`] enforces all of `constraints`.
pub fn understood(constraints: &NameConstraints<'_>) -> bool {
    bases(&constraints.permitted_subtrees).chain(bases(&constraints.excluded_subtrees)).all(is_checked)
}

/// Constraints bind only names of their own type, and refuse a name that cannot be compared.
pub fn allow(constraints: &NameConstraints<'_>, name: &GeneralName<'_>) -> bool {
    let same_type = |base: &&GeneralName<'_>| is_checked(base) && discriminant(*base) == discriminant(name);
    let mut permitted = bases(&constraints.permitted_subtrees).filter(same_type).peekable();
    bases(&constraints.excluded_subtrees).filter(same_type).all(|base| covers(base, name) == Some(false))
        && (permitted.peek().is_none() || permitted.any(|base| covers(base, name) == Some(true)))
}

fn covers(base: &GeneralName<'_>, name: &GeneralName<'_>) -> Option<bool> {
    use GeneralName::{DNSName, IPAddress, RFC822Name, URI};
    Some(match (base, name) {
        (DNSName(base), DNSName(name)) => in_domain(base, name),
        (RFC822Name(base), RFC822Name(name)) if base.contains('@') => base.eq_ignore_ascii_case(name),
        (RFC822Name(base), RFC822Name(name)) => in_domain(base, name.rsplit_once('@')?.1),
        (URI(base), URI(name)) => in_domain(base, name.parse::<http::Uri>().ok()?.host()?),
        (IPAddress(range), IPAddress(address)) => {
            let (network, mask) = range.split_at(range.len() / 2);
            network.len() == address.len()
                && network.iter().zip(mask).zip(*address).all(|((network, mask), byte)| network & mask == byte & mask)
        }
        _ => return None,
    })
}

/// A leading dot admits subdomains only.
fn in_domain(domain: &str, name: &str) -> bool {
    let (domain, name) = (domain.to_ascii_lowercase(), name.to_ascii_lowercase());
    name.strip_suffix(&domain)
        .is_some_and(|rest| domain.is_empty() || domain.starts_with('.') || rest.is_empty() || rest.ends_with('.'))
}
