//! Whether the housekeeping controllers run. A test harness owns the command line, so the environment has a say too.

use std::ffi::OsString;

use keelson_server::config::Housekeeping;

use super::{Flags, Kind, normalise};

pub(super) const HOUSEKEEPING_VARIABLE: &str = "KEELSON_HOUSEKEEPING";

impl Flags {
    /// The flag decides, or else the variable's value, or else the command.
    pub(super) fn housekeeping(&mut self, variable: Option<OsString>) -> Option<Housekeeping> {
        if let Some(value) = variable.filter(|value| !value.is_empty()) {
            match normalise(Kind::Bool, value.to_string_lossy().trim()) {
                Ok(value) => self.preset("housekeeping", value.concat()),
                Err(_) => self.mistakes.push(format!("{HOUSEKEEPING_VARIABLE} cannot be {value:?}; give 1 or 0")),
            }
        }
        let mut options = Housekeeping::default();
        options.root_ca_file = self.path("root-ca-file");
        if options.root_ca_file.is_some() && !self.is_on("housekeeping") {
            self.mistakes.push("--root-ca-file is for housekeeping; add --housekeeping, or remove the flag".into());
        }
        self.is_on("housekeeping").then_some(options)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::up::Up;

    fn is_on(line: &str, variable: Option<&str>) -> Result<bool, String> {
        let mut flags = Flags::parse(line.split(' ').map(OsString::from));
        if flags.up {
            Up::from_flags(&mut flags);
        }
        let is_on = flags.housekeeping(variable.map(OsString::from)).is_some();
        flags.mistakes.pop().map_or(Ok(is_on), Err)
    }

    #[test]
    fn the_flag_outranks_the_variable_and_that_the_command() {
        assert_eq!([is_on("", None), is_on("up", None), is_on("up", Some(""))], [Ok(false), Ok(true), Ok(true)]);
        assert_eq!([is_on("", Some("1")), is_on("up", Some("0"))], [Ok(true), Ok(false)]);
        assert_eq!([is_on("--housekeeping", Some("0")), is_on("--housekeeping=0", Some("1"))], [Ok(true), Ok(false)]);
        assert_eq!(is_on("", Some("yes")).unwrap_err(), "KEELSON_HOUSEKEEPING cannot be \"yes\"; give 1 or 0");
        assert!(is_on("--root-ca-file=a", None).unwrap_err().contains("add --housekeeping"));
    }
}
