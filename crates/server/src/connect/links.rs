//! Makes the redirects and the links of a proxied page lead back through the proxy.

use std::io::Read;
use std::ops::Range;

use flate2::read::{DeflateDecoder, GzDecoder};
use futures_util::{StreamExt, stream};
use http::header::{CONTENT_ENCODING, CONTENT_LENGTH, LOCATION};
use keelson_object::Status;

use crate::reply::{Body, Response};
use crate::request::{content_type, header};

/// A larger page passes as it is.
const MAX_PAGE_BYTES: usize = 8 << 20;
/// The attributes that hold a URL, on whichever element they are.
const URL_ATTRIBUTES: &str = "action background cite codebase data formaction href longdesc manifest poster src usemap";
/// The elements whose content is not markup.
const RAW_ELEMENTS: &str = "script style textarea title";

pub(super) struct Links {
    /// The path of the proxy, without a final slash.
    pub prefix: String,
    /// The host that the caller asked for.
    pub own_host: String,
    pub target_host: String,
}

impl Links {
    pub async fn redirect(&self, mut response: Response) -> Result<Response, Status> {
        let headers = response.headers_mut();
        if let Some(location) = self.rewrite(header(headers, LOCATION)) {
            headers.insert(LOCATION, location.try_into().map_err(Status::internal)?);
        }
        if content_type(headers) != "text/html" || response.status() == http::StatusCode::PARTIAL_CONTENT {
            return Ok(response);
        }
        let (mut head, body) = response.into_parts();
        let Body::Stream(mut chunks) = body else { return Ok(Response::from_parts(head, body)) };
        let mut sent = Vec::new();
        while let Some(chunk) = chunks.next().await {
            sent.extend_from_slice(&chunk?);
            if sent.len() > MAX_PAGE_BYTES {
                return Ok(Response::from_parts(
                    head,
                    Body::Stream(stream::iter([Ok(sent.into())]).chain(chunks).boxed()),
                ));
            }
        }
        let page = decode(&sent, header(&head.headers, CONTENT_ENCODING)).filter(|page| !page.is_empty());
        if let Some(page) = page.and_then(|page| self.rewrite_page(&page)) {
            head.headers.remove(CONTENT_ENCODING);
            head.headers.remove(CONTENT_LENGTH);
            sent = page;
        }
        Ok(Response::from_parts(head, sent.into()))
    }

    /// What a URL becomes; `None` if it is relative, leads elsewhere or already goes through the proxy.
    fn rewrite(&self, url: &str) -> Option<String> {
        let after_scheme = ["//", "http://", "https://"].iter().find_map(|start| url.strip_prefix(start));
        let (origin, path) = match after_scheme.map(|rest| rest.split_at(rest.find('/').unwrap_or(rest.len()))) {
            None => ("", url),
            Some((host, path)) if host == self.own_host => url.split_at(url.len() - path.len()),
            Some((host, path)) if host == self.target_host => ("", path),
            Some(_) => return None,
        };
        let prefix = if path.starts_with(&self.prefix) { "" } else { &self.prefix };
        path.starts_with('/').then(|| format!("{origin}{prefix}{path}")).filter(|rewritten| rewritten != url)
    }

    /// `None` if the page would grow too large.
    fn rewrite_page(&self, page: &[u8]) -> Option<Vec<u8>> {
        let (mut out, mut copied) = (Vec::with_capacity(page.len()), 0);
        for range in urls_in(page) {
            if let Some(url) = str::from_utf8(&page[range.clone()]).ok().and_then(|url| self.rewrite(url)) {
                out.extend_from_slice(&page[copied..range.start]);
                out.extend_from_slice(url.as_bytes());
                copied = range.end;
            }
            if out.len() > 2 * MAX_PAGE_BYTES {
                return None;
            }
        }
        out.extend_from_slice(&page[copied..]);
        Some(out)
    }
}

fn decode(sent: &[u8], encoding: &str) -> Option<Vec<u8>> {
    let reader: Box<dyn Read + '_> = match encoding {
        "" => Box::new(sent),
        "gzip" => Box::new(GzDecoder::new(sent)),
        "deflate" => Box::new(DeflateDecoder::new(sent)),
        _ => return None,
    };
    let mut page = Vec::new();
    reader.take(MAX_PAGE_BYTES as u64 + 1).read_to_end(&mut page).ok()?;
    (page.len() <= MAX_PAGE_BYTES).then_some(page)
}

/// A position in a page, which only moves forward.
struct Cursor<'a> {
    page: &'a [u8],
    at: usize,
}

impl Cursor<'_> {
    fn take_while(&mut self, goes_on: impl Fn(u8) -> bool) -> Range<usize> {
        let start = self.at;
        self.at += self.page[start..].iter().take_while(|byte| goes_on(**byte)).count();
        start..self.at
    }

    fn eat(&mut self, text: &[u8]) -> bool {
        let found = self.page[self.at..].get(..text.len()).is_some_and(|next| next.eq_ignore_ascii_case(text));
        self.at += if found { text.len() } else { 0 };
        found
    }

    /// Tells whether the text was found before the end.
    fn skip_past(&mut self, text: &[u8]) -> bool {
        while self.at < self.page.len() {
            if self.eat(text) {
                return true;
            }
            self.at += 1;
        }
        false
    }

    /// The name and the value of the next attribute; `None` at the end of the tag.
    fn attribute(&mut self) -> Option<(Range<usize>, Range<usize>)> {
        self.take_while(|byte| byte.is_ascii_whitespace() || byte == b'/');
        if self.at == self.page.len() || self.eat(b">") {
            return None;
        }
        let name = self.take_while(|byte| !byte.is_ascii_whitespace() && !b"/>=".contains(&byte));
        self.take_while(|byte| byte.is_ascii_whitespace());
        if !self.eat(b"=") {
            return Some((name, 0..0));
        }
        self.take_while(|byte| byte.is_ascii_whitespace());
        let Some(quote) = [b'"', b'\''].into_iter().find(|quote| self.eat(&[*quote])) else {
            return Some((name, self.take_while(|byte| !byte.is_ascii_whitespace() && byte != b'>')));
        };
        let value = self.take_while(|byte| byte != quote);
        self.eat(&[quote]);
        Some((name, value))
    }
}

/// Where a page has URLs in attributes.
fn urls_in(page: &[u8]) -> Vec<Range<usize>> {
    let is_among = |names: &str, name: &[u8]| names.split(' ').any(|one| one.as_bytes().eq_ignore_ascii_case(name));
    let (mut cursor, mut found) = (Cursor { page, at: 0 }, Vec::new());
    while cursor.skip_past(b"<") {
        if cursor.eat(b"!--") {
            cursor.skip_past(b"-->");
        } else if page.get(cursor.at).is_some_and(u8::is_ascii_alphabetic) {
            let element = &page[cursor.take_while(|byte| !byte.is_ascii_whitespace() && !b"/>".contains(&byte))];
            while let Some((name, value)) = cursor.attribute() {
                found.extend((!value.is_empty() && is_among(URL_ATTRIBUTES, &page[name])).then_some(value));
            }
            if is_among(RAW_ELEMENTS, element) {
                cursor.skip_past(&[b"</", element].concat());
            }
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    fn links() -> Links {
        Links { prefix: "/proxy".into(), own_host: "api:6443".into(), target_host: "10.0.0.1:80".into() }
    }

    #[test]
    fn only_urls_of_the_target_change() {
        for (url, expected) in [
            ("/a?b", Some("/proxy/a?b")),
            ("http://10.0.0.1:80/a", Some("/proxy/a")),
            ("https://api:6443/a", Some("https://api:6443/proxy/a")),
            ("/proxy/a", None),
            ("a/b", None),
            ("//elsewhere/a", None),
            ("", None),
        ] {
            assert_eq!(links().rewrite(url).as_deref(), expected, "{url}");
        }
    }

    #[test]
    fn comments_scripts_and_text_stay() {
        let page = |to: &str| {
            format!(
                "<!-- <a href='/c'> --><A title='>' HREF = {to}/x>href=/t</a> 1 < 2 \
                 <script async src=\"{to}/s\">'<a href=/no>'</SCRIPT><img src='{to}/i'/>"
            )
        };
        assert_eq!(links().rewrite_page(page("").as_bytes()).unwrap(), page("/proxy").as_bytes());
        let whole = page("");
        assert!((0..whole.len()).all(|end| links().rewrite_page(&whole.as_bytes()[..end]).unwrap().len() >= end));
    }
}
