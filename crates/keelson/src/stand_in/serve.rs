//! The stand-in's process. It holds no data, so a signal may simply end it.

use std::ffi::OsString;
use std::fs::{DirBuilder, File, TryLockError};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::sync::Arc;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::signal::unix::{SignalKind, signal};

use super::options::{HELP, Options};
use super::{GREETING, HANDSHAKE_PATH, MARKER, MAX_MESSAGE_BYTES, OK, PATIENCE};
use crate::{Result, either, print};

pub fn run(words: &[OsString]) -> Result<()> {
    let asks_for = |flags: [&str; 2]| words.iter().any(|word| flags.iter().any(|flag| word == flag));
    if asks_for(["--help", "-h"]) {
        print(HELP);
    } else if asks_for(["--version", "-version"]) {
        print(concat!("keelson ", env!("CARGO_PKG_VERSION"), ", standing in for etcd\n"));
    } else {
        let options = Options::parse(words)?;
        let _lock = claim(&options.folder)?;
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(serve(options.into()))?;
    }
    Ok(())
}

fn claim(folder: &Path) -> Result<File> {
    // An empty cluster in place of the expected one would look like lost data.
    if folder.join("member").exists() {
        return Err(format!(
            "{folder:?} holds the data of a real etcd, which keelson cannot open; give another --data-dir"
        )
        .into());
    }
    let unusable = |error: io::Error| format!("cannot use {folder:?}: {error}; give another --data-dir");
    DirBuilder::new().recursive(true).mode(0o700).create(folder).map_err(unusable)?;
    let marker = File::create(folder.join(MARKER)).map_err(unusable)?;
    match marker.try_lock() {
        Ok(()) => Ok(marker),
        Err(TryLockError::WouldBlock) => Err(format!("{folder:?} is in use; give another --data-dir").into()),
        Err(TryLockError::Error(error)) => Err(unusable(error).into()),
    }
}

async fn serve(options: Arc<Options>) -> Result<()> {
    let mut signals = [signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?];
    for addresses in &options.listen {
        let address = addresses[0];
        let listener = TcpListener::bind(address).await;
        let listener = listener.map_err(|error| format!("cannot listen on {address}: {error}; choose another port"))?;
        tokio::spawn(accept(listener, options.clone()));
    }
    either(&mut signals).await;
    Ok(())
}

async fn accept(listener: TcpListener, options: Arc<Options>) {
    loop {
        match listener.accept().await {
            Ok((stream, _)) => drop(tokio::spawn(tokio::time::timeout(PATIENCE, answer(stream, options.clone())))),
            // Out of descriptors, until the connections that hold them time out.
            Err(_) => tokio::time::sleep(PATIENCE / 50).await,
        }
    }
}

async fn answer(mut stream: TcpStream, options: Arc<Options>) -> io::Result<()> {
    let is_local = stream.peer_addr()?.ip().to_canonical().is_loopback();
    let mut lines = BufReader::new((&mut stream).take(MAX_MESSAGE_BYTES)).lines();
    let request = lines.next_line().await?.unwrap_or_default();
    // Closing with a request unread would reset the connection.
    while lines.next_line().await?.is_some_and(|header| !header.is_empty()) {}
    let (status, body) = match request.split([' ', '?']).nth(1).unwrap_or_default() {
        "/health" => (OK, br#"{"health":"true","reason":""}"#.to_vec()),
        "/livez" | "/readyz" => (OK, b"ok\n".to_vec()),
        HANDSHAKE_PATH if is_local => {
            let head = format!("{GREETING}fsync={}\n", options.fsync);
            (OK, [head.as_bytes(), options.folder.as_os_str().as_bytes()].concat())
        }
        _ => ("HTTP/1.1 404 Not Found\r\n", b"keelson stands in for etcd here, and does not serve its API\n".to_vec()),
    };
    let head = format!("{status}Content-Length: {}\r\nConnection: close\r\n\r\n", body.len());
    stream.write_all(&[head.as_bytes(), &body].concat()).await
}
