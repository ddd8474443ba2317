//! The Accept header.

/// More ranges than this are not looked at.
const MAX_RANGES: usize = 32;

/// One of the things that a client accepts.
#[derive(Clone, Copy, Debug)]
pub(crate) struct MediaRange<'a> {
    pub media_type: &'a str,
    parameters: &'a str,
}

impl<'a> MediaRange<'a> {
    /// The value of a parameter; empty if there is none.
    pub fn parameter(&self, name: &str) -> &'a str {
        let mut pairs = self.parameters.split(';').filter_map(|pair| pair.split_once('='));
        pairs.find(|pair| pair.0.trim() == name).map_or("", |pair| pair.1.trim())
    }

    pub fn covers(&self, media_type: &str) -> bool {
        let prefix = if self.media_type == "*/*" { Some("") } else { self.media_type.strip_suffix('*') };
        prefix.map_or(self.media_type == media_type, |prefix| media_type.starts_with(prefix))
    }
}

/// The ranges, the most wanted first. No header accepts everything.
pub(crate) fn media_ranges(header: &str) -> Vec<MediaRange<'_>> {
    let ranges = if header.trim().is_empty() { "*/*" } else { header }.split(',').take(MAX_RANGES).map(|range| {
        let (media_type, parameters) = range.split_once(';').unwrap_or((range, ""));
        MediaRange { media_type: media_type.trim(), parameters }
    });
    let mut ranges: Vec<_> = ranges.collect();
    let weight = |range: &MediaRange<'_>| range.parameter("q").parse::<f32>().unwrap_or(1.0);
    let vagueness = |range: &MediaRange<'_>| range.media_type.matches('*').count();
    ranges.sort_by(|a, b| weight(b).total_cmp(&weight(a)).then(vagueness(a).cmp(&vagueness(b))));
    ranges
}
