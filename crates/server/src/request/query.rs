//! The query string, parsed once for authorization and serving alike.

use keelson_net::unescape_percent;
use keelson_object::{Quoted, Status, Text};

#[derive(Debug, Default)]
pub(crate) struct Query(Vec<(Text, Text)>);

impl Query {
    /// As in Go, a pair with a semicolon or a malformed escape is left out.
    pub fn parse(text: &str) -> Self {
        let decode = |part: &str| unescape_percent(&part.replace('+', " ")).map(Text::from);
        let pair = |pair: &str| {
            let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
            Some((decode(name)?, decode(value)?))
        };
        Self(text.split('&').filter(|pair| !pair.is_empty() && !pair.contains(';')).filter_map(pair).collect())
    }

    pub fn all<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a Text> {
        self.0.iter().filter(move |pair| pair.0 == name).map(|pair| &pair.1)
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.all(name).next().map(Text::as_str)
    }

    pub fn text(&self, name: &str) -> &str {
        self.get(name).unwrap_or_default()
    }

    /// Anything but `0` and `false` is true, even nothing.
    pub fn flag(&self, name: &str) -> Option<bool> {
        self.get(name).map(|value| value != "0" && !value.eq_ignore_ascii_case("false"))
    }

    pub fn integer(&self, name: &str) -> Result<Option<i64>, Status> {
        let invalid =
            |text| Status::bad_request(format_args!("strconv.ParseInt: parsing {}: invalid syntax", Quoted(text)));
        self.get(name).map(|text| text.parse().map_err(|_| invalid(text))).transpose()
    }
}

#[cfg(test)]
mod tests {
    use super::Query;

    #[test]
    fn values_are_unescaped_and_malformed_pairs_left_out() {
        let query = Query::parse("a=x+y%2B%C3%A9&a=2&bad=%zz&semi=1;2&watch");
        assert_eq!(query.all("a").collect::<Vec<_>>(), ["x y+é", "2"]);
        assert_eq!([query.get("bad"), query.get("semi")], [None, None]);
        assert_eq!(query.flag("watch"), Some(true));
    }
}
