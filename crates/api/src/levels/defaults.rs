//! The default objects of older minor versions, as amendments to those of the newest.

use keelson_object::{Value, yaml};

use super::NEWEST;

/// Takes a table of default objects back to a minor version, one version at a time.
pub(crate) fn take_back(table: &mut Value, subject: &str, minor: u8) -> Result<(), String> {
    if minor == NEWEST.minor {
        return Ok(());
    }
    let steps = yaml::parse(include_bytes!("defaults.yaml")).map_err(|why| why.to_string())?.document;
    let amendments = (minor..NEWEST.minor).rev().map(|minor| steps.at(&format!("v1.{minor}")).at(subject));
    amendments.filter(|amendment| !amendment.is_null()).try_for_each(|amendment| amend(table, amendment))
}

fn amend(value: &mut Value, amendment: &Value) -> Result<(), String> {
    let Some(changes) = amendment.as_map().filter(|_| !value.is_null()) else {
        *value = amendment.clone();
        return Ok(());
    };
    for (key, change) in changes {
        let missing = || format!("there is no {key:?} to amend");
        if let Some(lines) = value.as_list_mut() {
            let at = lines.iter().position(|line| line.as_str() == Some(key)).ok_or_else(missing)?;
            let single = change.as_str().map(|_| change);
            lines.splice(at..=at, change.items().iter().chain(single).cloned());
        } else if change.is_null() {
            value.as_map_mut().and_then(|map| map.remove(key)).ok_or_else(missing)?;
        } else {
            amend(value.as_map_mut().ok_or_else(missing)?.entry(key.clone()), change)?;
        }
    }
    Ok(())
}
