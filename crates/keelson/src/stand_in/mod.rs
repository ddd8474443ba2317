//! keelson under the name `etcd`, for harnesses that insist on starting one.
//!
//! The stand-in stores nothing. It answers `/health`, and tells a server that asks to use the embedded store in its data
//! folder. Nothing else leads from `--etcd-servers` to the embedded store: silence and errors mean a real etcd.

mod options;
mod serve;

use std::ffi::OsStr;
use std::io::{self, Read, Write};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::Duration;

use keelson_server::config::Storage;
pub use serve::run;

use crate::Result;

const HANDSHAKE_PATH: &str = "/keelson/embedded-store";
/// The first line of the answer. `fsync=true` or `fsync=false` is the second, and the rest is the folder.
const GREETING: &str = "keelson stands in for etcd\n";
/// The file that the stand-in keeps in its data folder.
const MARKER: &str = "etcd-stand-in.lock";
const PATIENCE: Duration = Duration::from_secs(5);
const MAX_MESSAGE_BYTES: u64 = 16 << 10;

/// The addresses of `http://host:port`, where the host is `localhost` or an IP address.
fn addresses(url: &str) -> Option<Vec<SocketAddr>> {
    let authority = url.strip_prefix("http://").unwrap_or(url).trim_end_matches('/');
    match authority.strip_prefix("localhost:") {
        Some(port) => {
            let port = port.parse().ok()?;
            Some([IpAddr::from(Ipv4Addr::LOCALHOST), Ipv6Addr::LOCALHOST.into()].map(|ip| (ip, port).into()).into())
        }
        None => Some(vec![authority.parse().ok()?]),
    }
}

/// The embedded store, if `urls` is one plain address on loopback and a stand-in answers there.
pub fn ask(urls: &[String]) -> Result<Option<Storage>> {
    let [url] = urls else { return Ok(None) };
    let local = addresses(url).into_iter().flatten().filter(|address| address.ip().is_loopback());
    let Some(stream) = local.into_iter().find_map(|address| TcpStream::connect_timeout(&address, PATIENCE).ok()) else {
        return Ok(None);
    };
    let Some((folder, fsync)) = fetch(stream).ok().as_deref().and_then(parse) else { return Ok(None) };
    // Any user can listen on loopback, and must not get to choose where this one writes.
    let marker = folder.join(MARKER).symlink_metadata();
    if !marker.is_ok_and(|file| file.is_file() && file.uid() == rustix::process::geteuid().as_raw()) {
        return Err(format!(
            "the keelson that stands in for etcd at {url} keeps its data in {folder:?}, which is not this user's; \
             run both as one user on one file system"
        )
        .into());
    }
    tracing::info!("keelson stands in for etcd at {url}, so objects are kept in {folder:?}");
    Ok(Some(if fsync { Storage::Folder(folder) } else { Storage::UnsyncedFolder(folder) }))
}

fn fetch(mut stream: TcpStream) -> io::Result<Vec<u8>> {
    stream.set_read_timeout(Some(PATIENCE))?;
    stream.write_all(format!("GET {HANDSHAKE_PATH} HTTP/1.0\r\nHost: localhost\r\n\r\n").as_bytes())?;
    let mut answer = vec![0; OK.len()];
    stream.read_exact(&mut answer)?;
    if answer == OK.as_bytes() {
        stream.take(MAX_MESSAGE_BYTES).read_to_end(&mut answer)?;
    }
    Ok(answer)
}

const OK: &str = "HTTP/1.1 200 OK\r\n";

fn parse(answer: &[u8]) -> Option<(PathBuf, bool)> {
    let head_bytes = answer.windows(4).position(|window| window == b"\r\n\r\n")? + 4;
    let body = answer[head_bytes..].strip_prefix(GREETING.as_bytes())?;
    [true, false].into_iter().find_map(|fsync| {
        let folder = body.strip_prefix(format!("fsync={fsync}\n").as_bytes())?;
        Some((OsStr::from_bytes(folder).into(), fsync))
    })
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;

    use super::*;

    fn ask_one_that_answers(answer: String) -> Result<Option<Storage>> {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        std::thread::spawn(move || {
            let mut stream = listener.accept().unwrap().0;
            assert!(stream.read(&mut [0; 1024]).unwrap() > 0);
            stream.write_all(answer.as_bytes()).unwrap();
        });
        ask(&[url])
    }

    #[test]
    fn only_the_stand_ins_own_answer_leads_to_the_embedded_store() {
        let folder = tempfile::tempdir().unwrap();
        let body = format!("{GREETING}fsync=false\n{}", folder.path().display());
        assert!(ask_one_that_answers(format!("{OK}\r\n{body}")).unwrap_err().to_string().contains("not this user's"));

        std::fs::write(folder.path().join(MARKER), "").unwrap();
        let storage = ask_one_that_answers(format!("{OK}\r\n{body}")).unwrap();
        assert_eq!(storage, Some(Storage::UnsyncedFolder(folder.path().into())));
        for other in [String::new(), format!("{OK}\r\n{{}}"), format!("HTTP/1.1 404 Not Found\r\n\r\n{body}")] {
            assert_eq!(ask_one_that_answers(other).unwrap(), None);
        }
    }

    #[test]
    fn nothing_is_asked_of_a_cluster_or_over_tls() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        assert_eq!(ask(&[format!("https://{address}")]).unwrap(), None);
        assert_eq!(ask(&[format!("http://{address}"), format!("http://{address}")]).unwrap(), None);
        listener.set_nonblocking(true).unwrap();
        assert_eq!(listener.accept().unwrap_err().kind(), io::ErrorKind::WouldBlock);
    }
}
