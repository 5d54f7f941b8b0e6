//! Just enough HTTP/1.1, so that the processor time goes to the server being measured.

use std::net::SocketAddr;

use anyhow::{Context, Result, bail, ensure};
use httparse::{EMPTY_HEADER, Status};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

/// Both contenders are sent it, though only Runbell checks it.
pub const TOKEN: &str = "bench-4c1f0e7a9b2d48e6a35c7f10d9e8b2a4";

const MAX_MESSAGE_BYTES: usize = 1 << 20;

pub fn post(address: SocketAddr, path: &str, json: &str) -> Vec<u8> {
    post_with(address, path, "", json)
}

/// Each of `headers` ends its own line.
pub fn post_with(address: SocketAddr, path: &str, headers: &str, json: &str) -> Vec<u8> {
    let length = json.len();
    format!(
        "POST {path} HTTP/1.1\r\nhost: {address}\r\nauthorization: Bearer {TOKEN}\r\n{headers}\
         content-type: application/json\r\ncontent-length: {length}\r\n\r\n{json}"
    )
    .into_bytes()
}

/// The body of a 200.
pub async fn get(address: SocketAddr, path: &str) -> Result<String> {
    call(address, "GET", path, "", "").await
}

pub async fn call(address: SocketAddr, method: &str, path: &str, headers: &str, body: &str) -> Result<String> {
    let (head, body) = exchange(address, method, path, headers, body).await?;
    ensure_ok(head.as_bytes(), body.as_bytes())?;
    Ok(body)
}

/// The head and body of any answer. HTTP/1.0 rules out a chunked one.
pub async fn exchange(
    address: SocketAddr,
    method: &str,
    path: &str,
    headers: &str,
    body: &str,
) -> Result<(String, String)> {
    let (mut stream, length) = (TcpStream::connect(address).await?, body.len());
    let request = format!(
        "{method} {path} HTTP/1.0\r\nhost: {address}\r\nauthorization: Bearer {TOKEN}\r\n{headers}\
         content-length: {length}\r\n\r\n{body}"
    );
    stream.write_all(request.as_bytes()).await?;
    let mut answer = String::new();
    stream.read_to_string(&mut answer).await?;
    let (head, body) = answer.split_once("\r\n\r\n").context("the answer has no end of headers")?;
    Ok((head.to_owned(), body.to_owned()))
}

pub fn ensure_ok(start: &[u8], body: &[u8]) -> Result<()> {
    let status = start.split(|&byte| byte == b' ').nth(1).unwrap_or_default();
    ensure!(status == b"200", "answered {}: {}", status.escape_ascii(), String::from_utf8_lossy(body));
    Ok(())
}

pub struct Message<'a> {
    pub start_line: &'a [u8],
    pub body: &'a [u8],
}

/// Either end of a kept-alive connection without pipelining.
pub struct Connection {
    stream: TcpStream,
    buffer: Vec<u8>,
}

impl Connection {
    pub fn new(stream: TcpStream) -> Result<Self> {
        stream.set_nodelay(true)?;
        Ok(Self { stream, buffer: Vec::with_capacity(4096) })
    }

    pub async fn send(&mut self, message: &[u8]) -> std::io::Result<()> {
        self.stream.write_all(message).await
    }

    /// The next request or answer, or `None` if the peer went away first.
    pub async fn receive(&mut self) -> Result<Option<Message<'_>>> {
        self.buffer.clear();
        while self.buffer.len() < MAX_MESSAGE_BYTES {
            if self.stream.read_buf(&mut self.buffer).await.unwrap_or(0) == 0 {
                return Ok(None);
            }
            if let Some((headers_at, body_at)) = frame(&self.buffer)? {
                return Ok(Some(Message { start_line: &self.buffer[..headers_at], body: &self.buffer[body_at..] }));
            }
        }
        bail!("a message of over {MAX_MESSAGE_BYTES} bytes")
    }
}

/// Where the headers and the body start, once all of the message is there.
fn frame(bytes: &[u8]) -> Result<Option<(usize, usize)>> {
    let Some(headers_at) = bytes.iter().position(|&byte| byte == b'\n').map(|end| end + 1) else { return Ok(None) };
    let mut headers = [EMPTY_HEADER; 32];
    let Status::Complete((headers_length, headers)) = httparse::parse_headers(&bytes[headers_at..], &mut headers)?
    else {
        return Ok(None);
    };
    let header = |name| headers.iter().find(|header| header.name.eq_ignore_ascii_case(name));
    let length = match header("content-length") {
        Some(length) => str::from_utf8(length.value)?.parse()?,
        None if header("transfer-encoding").is_none() => 0,
        None => bail!("no Content-Length in {}", String::from_utf8_lossy(bytes)),
    };
    let body_at = headers_at + headers_length;
    Ok((bytes.len() >= body_at + length).then_some((headers_at, body_at)))
}
