//! The frames of SPDY/3.1, as far as a client of the kubelet needs them.
//!
//! Kubernetes uses neither its flow control nor the headers of its replies. So nothing is inflated here, and headers
//! are sent in uncompressed zlib blocks, which spares each stream the 300 kB of a compressor.

use std::io;

use tokio::io::{AsyncRead, AsyncReadExt, BufReader};

use super::CHUNK_BYTES;

const CONTROL: u32 = 0x8003_0000;
const SYN_STREAM: u16 = 1;
const SYN_REPLY: u16 = 2;
const RST_STREAM: u16 = 3;
const PING: u16 = 6;
const FIN: u8 = 1;
/// Starts a zlib stream that refers to no dictionary.
const ZLIB_HEADER: [u8; 2] = [0x78, 0x01];

fn frame(first_word: u32, flags: u8, payload: &[u8]) -> Vec<u8> {
    let second_word = u32::from(flags) << 24 | payload.len() as u32;
    [&first_word.to_be_bytes(), &second_word.to_be_bytes(), payload].concat()
}

/// The frames that open all the streams of a connection, each given by its id and its `streamType`.
pub(super) fn open(streams: impl IntoIterator<Item = (u32, &'static str)>) -> Vec<u8> {
    let counted = |text: &str| [&(text.len() as u32).to_be_bytes(), text.as_bytes()].concat();
    let stored = |bytes: &[u8]| {
        let size = bytes.len() as u16;
        [&[0][..], &size.to_le_bytes(), &(!size).to_le_bytes(), bytes].concat()
    };
    let one = |(position, (id, kind)): (usize, (u32, &str))| {
        let headers = [&1_u32.to_be_bytes()[..], &counted("streamtype"), &counted(kind)].concat();
        let start: &[u8] = if position == 0 { &ZLIB_HEADER } else { &[] };
        // No associated stream, priority or slot. The empty block makes the reader give out what it has.
        let payload = [&id.to_be_bytes()[..], &[0; 6], start, &stored(&headers), &stored(&[])].concat();
        frame(CONTROL | u32::from(SYN_STREAM), 0, &payload)
    };
    streams.into_iter().enumerate().flat_map(one).collect()
}

/// At most a chunk of data for a stream.
pub(super) fn data(stream: u32, bytes: &[u8]) -> Vec<u8> {
    frame(stream, 0, bytes)
}

pub(super) fn finish(stream: u32) -> Vec<u8> {
    frame(stream, FIN, &[])
}

/// A client's pings are odd. It returns the server's, which are even.
pub(super) fn ping(id: u32) -> Vec<u8> {
    frame(CONTROL | u32::from(PING), 0, &id.to_be_bytes())
}

#[derive(Debug, PartialEq)]
pub(super) enum Event {
    Accepted(u32),
    Data(u32, Vec<u8>),
    /// The stream was finished or reset.
    Ended(u32),
    Ping(u32),
}

pub(super) struct Reader<R> {
    input: BufReader<R>,
    /// The data frame that is being read.
    stream: u32,
    unread_bytes: usize,
    is_last: bool,
}

impl<R: AsyncRead + Unpin> Reader<R> {
    pub fn new(input: R) -> Self {
        Self { input: BufReader::new(input), stream: 0, unread_bytes: 0, is_last: false }
    }

    /// A long frame comes as several events.
    pub async fn next(&mut self) -> io::Result<Event> {
        loop {
            if self.unread_bytes > 0 {
                let mut chunk = vec![0; self.unread_bytes.min(CHUNK_BYTES)];
                self.unread_bytes -= self.input.read_exact(&mut chunk).await?;
                return Ok(Event::Data(self.stream, chunk));
            }
            if std::mem::take(&mut self.is_last) {
                return Ok(Event::Ended(self.stream));
            }
            let (first, second) = (self.input.read_u32().await?, self.input.read_u32().await?);
            let (flags, size) = ((second >> 24) as u8, second & 0x00ff_ffff);
            if first >> 31 == 0 {
                (self.stream, self.unread_bytes, self.is_last) = (first, size as usize, flags & FIN != 0);
                continue;
            }
            if first & 0xffff_0000 != CONTROL || size < 4 {
                return Err(io::Error::other("it does not speak SPDY/3.1"));
            }
            let id = self.input.read_u32().await?;
            tokio::io::copy_buf(&mut (&mut self.input).take(u64::from(size) - 4), &mut tokio::io::sink()).await?;
            match first as u16 {
                SYN_REPLY => return Ok(Event::Accepted(id)),
                RST_STREAM => return Ok(Event::Ended(id)),
                PING if id % 2 == 0 => return Ok(Event::Ping(id)),
                _ => {}
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use flate2::{Decompress, FlushDecompress};

    use super::*;

    #[test]
    fn the_headers_of_all_streams_are_one_zlib_stream() {
        let (frames, mut zlib) = (open([(1, "error"), (3, "stdin")]), Decompress::new(true));
        let mut rest = &frames[..];
        for kind in ["error", "stdin"] {
            let (frame, after) = rest.split_at(8 + usize::from(rest[7]));
            let mut headers = Vec::with_capacity(64);
            zlib.decompress_vec(&frame[18..], &mut headers, FlushDecompress::Sync).unwrap();
            assert_eq!(headers, [b"\0\0\0\x01\0\0\0\x0astreamtype\0\0\0\x05", kind.as_bytes()].concat());
            rest = after;
        }
    }

    #[tokio::test]
    async fn a_long_frame_comes_in_chunks_and_unknown_ones_are_skipped() {
        let settings = frame(CONTROL | 4, 0, &[0; 12]);
        let input = [settings, ping(1), ping(2), frame(5, FIN, &[7; CHUNK_BYTES + 1]), b"\xffgarbage".into()].concat();
        let mut reader = Reader::new(&input[..]);
        for expected in [Event::Ping(2), Event::Data(5, vec![7; CHUNK_BYTES]), Event::Data(5, vec![7]), Event::Ended(5)]
        {
            assert_eq!(reader.next().await.unwrap(), expected);
        }
        assert!(reader.next().await.is_err());
    }
}
