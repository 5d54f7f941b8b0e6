//! A request's body, within the limit before and after gunzip. Content-Type is ignored: senders get it wrong.

use std::io::{self, Read};
use std::sync::LazyLock;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::http::{HeaderMap, StatusCode, header};
use http_body_util::BodyExt;
use serde::de::DeserializeOwned;
use tokio::sync::Semaphore;

use super::{Problem, blocking};
use crate::budget::Share;
use crate::text;

const LIMIT_BYTES: usize = 8 << 20;
const GZIP_MAGIC: &[u8] = &[0x1f, 0x8b];

const DRAIN_TIMEOUT: Duration = Duration::from_secs(5);

/// A body as it came over the wire.
pub(super) struct Received(Vec<u8>, #[expect(dead_code, reason = "it is only held")] Share);

/// A body that is yet to be read. Many clients see an answer only after they have sent everything, and a reset
/// connection instead if the server stops reading. So one that is dropped unread is drained for a while.
pub(super) struct Unread(pub Body);

impl Drop for Unread {
    fn drop(&mut self) {
        if !self.0.is_end_stream() {
            let mut body = std::mem::take(&mut self.0);
            tokio::spawn(tokio::time::timeout(
                DRAIN_TIMEOUT,
                async move { while let Some(Ok(_)) = body.frame().await {} },
            ));
        }
    }
}

fn too_large() -> Problem {
    Problem::new(
        StatusCode::PAYLOAD_TOO_LARGE,
        format!("a body may have at most {} MiB, after gunzip", LIMIT_BYTES >> 20),
    )
}

impl Unread {
    pub async fn read(mut self, headers: &HeaderMap) -> Result<Received, Problem> {
        let encoding = headers.get(header::CONTENT_ENCODING).and_then(|value| value.to_str().ok()).unwrap_or_default();
        if ["br", "compress", "deflate", "zstd"].iter().any(|other| encoding.eq_ignore_ascii_case(other)) {
            return Err(Problem::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, "the only Content-Encoding taken is gzip"));
        }
        if self.0.size_hint().lower() > LIMIT_BYTES as u64 {
            return Err(too_large());
        }
        let (mut bytes, mut share) = (Vec::new(), Share::default());
        while let Some(frame) = self.0.frame().await {
            let data = frame.map_err(broken_off)?.into_data().unwrap_or_default();
            if bytes.len() + data.len() > LIMIT_BYTES {
                return Err(too_large());
            }
            share.grow(data.len())?;
            bytes.extend_from_slice(&data);
        }
        Ok(Received(bytes, share))
    }
}

fn broken_off(error: axum::Error) -> Problem {
    match error.into_inner().downcast::<io::Error>().map(|error| error.kind()) {
        Ok(io::ErrorKind::TimedOut) => Problem::new(StatusCode::REQUEST_TIMEOUT, "the body took too long to arrive"),
        _ => Problem::bad_request("the body broke off"),
    }
}

/// For unpacking and parsing a body, which takes many times its size: one at a time for each processor.
pub(super) async fn in_turn<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Problem> + Send + 'static,
) -> Result<T, Problem> {
    static TURNS: LazyLock<Semaphore> = LazyLock::new(|| Semaphore::new(crate::threads::cores()));
    let turn = TURNS.acquire().await.map_err(Problem::internal)?;
    blocking(move || {
        let _turn = turn;
        work()
    })
    .await
}

impl Received {
    /// Reading it takes less time than handing it to another thread would.
    pub fn is_small(&self) -> bool {
        self.0.len() <= 64 << 10 && !self.0.starts_with(GZIP_MAGIC)
    }

    pub fn unzipped(self) -> Result<Vec<u8>, Problem> {
        if !self.0.starts_with(GZIP_MAGIC) {
            return Ok(self.0);
        }
        let mut plain = Vec::new();
        let read = flate2::read::MultiGzDecoder::new(&self.0[..]).take(LIMIT_BYTES as u64 + 1).read_to_end(&mut plain);
        read.map_err(|error| Problem::bad_request(format!("the body is not valid gzip: {error}")))?;
        if plain.len() > LIMIT_BYTES { Err(too_large()) } else { Ok(plain) }
    }
}

/// For the small bodies of the routes that do not take events. None at all is `{}`.
pub(super) fn read_json<T: DeserializeOwned>(body: &[u8]) -> Result<T, Problem> {
    let text = text::decode(body);
    let mut json = serde_json::Deserializer::from_str(if text.trim().is_empty() { "{}" } else { &text });
    let invalid = |error: &dyn std::fmt::Display| Problem::bad_request(format!("the body is not valid: {error}"));
    let value = serde_path_to_error::deserialize(&mut json).map_err(|error| invalid(&error))?;
    json.end().map(|()| value).map_err(|error| invalid(&error))
}
