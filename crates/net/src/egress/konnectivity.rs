//! A connection through Konnectivity's gRPC service: one stream of packets.
//!
//! Each has an HTTP/2 connection of its own, so that one whose reader stalls holds up no other.

use std::io;
use std::path::Path;
use std::time::Duration;

use bytes::Bytes;
use prost::Message;
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream};

use super::Socket;
use crate::grpc::{Address, Channel, Options, Receiver, Sender};

const METHOD: &str = "/ProxyService/Proxy";
const CHUNK_BYTES: usize = 32 << 10;
/// How long the proxy gets to confirm a close.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(10);

const DIAL_REQUEST: i32 = 0;
const CLOSE_REQUEST: i32 = 2;
const CLOSE_RESPONSE: i32 = 3;
const DATA: i32 = 4;
const DIAL_CLOSED: i32 = 5;

#[derive(Message)]
struct Packet {
    #[prost(int32, tag = "1")]
    kind: i32,
    #[prost(message, optional, tag = "2")]
    dial_request: Option<DialRequest>,
    #[prost(message, optional, tag = "3")]
    dial_response: Option<DialResponse>,
    #[prost(message, optional, tag = "4")]
    data: Option<Data>,
    #[prost(message, optional, tag = "5")]
    close_request: Option<CloseRequest>,
}

#[derive(Message)]
struct DialRequest {
    #[prost(string, tag = "1")]
    protocol: String,
    #[prost(string, tag = "2")]
    address: String,
    /// Tells this dial from all others that the proxy has pending.
    #[prost(int64, tag = "3")]
    random: i64,
}

#[derive(Message)]
struct DialResponse {
    #[prost(string, tag = "1")]
    error: String,
    #[prost(int64, tag = "2")]
    connection: i64,
}

#[derive(Message)]
struct Data {
    #[prost(int64, tag = "1")]
    connection: i64,
    #[prost(bytes = "bytes", tag = "3")]
    bytes: Bytes,
}

#[derive(Message)]
struct CloseRequest {
    #[prost(int64, tag = "1")]
    connection: i64,
}

pub(super) async fn dial(socket: &Path, address: &str) -> io::Result<Box<dyn Socket>> {
    let channel = Channel::new(Address::Unix(socket.into()), Options::default()).map_err(io::Error::other)?;
    let (sender, mut receiver) = channel.stream::<Packet, Packet>(METHOD).await.map_err(io::Error::other)?;
    let mut random = [0; 8];
    aws_lc_rs::rand::fill(&mut random).map_err(io::Error::other)?;
    let random = i64::from_be_bytes(random) & i64::MAX;
    let dial_request = Some(DialRequest { protocol: "tcp".into(), address: address.into(), random });
    // If this fails, the receiver tells why.
    let _ = sender.send(&Packet { kind: DIAL_REQUEST, dial_request, ..Packet::default() }).await;
    let response = loop {
        match receiver.next().await.map_err(io::Error::other)? {
            Some(Packet { dial_response: Some(response), .. }) => break response,
            Some(Packet { kind: DIAL_CLOSED, .. }) | None => return Err(io::Error::other("the proxy gave up")),
            Some(_) => {}
        }
    };
    if !response.error.is_empty() {
        return Err(io::Error::other(response.error.escape_debug().to_string()));
    }
    let (near, far) = tokio::io::duplex(CHUNK_BYTES);
    tokio::spawn(carry(far, response.connection, sender, receiver));
    Ok(Box::new(near))
}

/// Moves bytes until either end closes. The protocol cannot close one direction alone.
async fn carry(socket: DuplexStream, connection: i64, sender: Sender<Packet>, mut receiver: Receiver<Packet>) {
    let (mut reader, mut writer) = tokio::io::split(socket);
    let outward = async {
        let mut chunk = vec![0; CHUNK_BYTES];
        while let Ok(size @ 1..) = reader.read(&mut chunk).await {
            let data = Some(Data { connection, bytes: Bytes::copy_from_slice(&chunk[..size]) });
            // What was received before the stream ended is still to be delivered.
            let _ = sender.send(&Packet { kind: DATA, data, ..Packet::default() }).await;
        }
        let close =
            Packet { kind: CLOSE_REQUEST, close_request: Some(CloseRequest { connection }), ..Packet::default() };
        let _ =
            tokio::join!(tokio::time::timeout(CLOSE_TIMEOUT, sender.send(&close)), tokio::time::sleep(CLOSE_TIMEOUT));
    };
    let inward = async {
        while let Ok(Some(packet)) = receiver.next().await
            && packet.kind != CLOSE_RESPONSE
        {
            // If the reader has gone, the other direction asks for the close.
            let _ = writer.write_all(&packet.data.unwrap_or_default().bytes).await;
        }
    };
    tokio::select! {
        () = outward => {}
        () = inward => {}
    }
}
