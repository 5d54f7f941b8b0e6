//! Carries requests from a socket to the desk, and its outcomes back.

use std::error::Error;
use std::sync::Arc;
use std::time::SystemTime;

use http_body_util::BodyExt;
use hyper::Response;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use tokio::net::TcpStream;

use super::Request;
use super::desk::{Desk, Outcome};

pub(super) async fn serve(stream: TcpStream, desk: Arc<Mutex<Desk>>) -> hyper::Result<()> {
    http1::Builder::new().serve_connection(TokioIo::new(stream), service_fn(|request| respond(request, &desk))).await
}

/// An error makes hyper close the connection without an answer.
async fn respond(
    request: hyper::Request<Incoming>,
    desk: &Mutex<Desk>,
) -> Result<Response<String>, Box<dyn Error + Send + Sync>> {
    let (head, body) = request.into_parts();
    let body = body.collect().await?.to_bytes().to_vec();
    let request =
        Request { method: head.method, uri: head.uri, headers: head.headers, body, arrived: SystemTime::now() };
    let outcome = desk.lock().handle(request);
    let answer = match outcome {
        Outcome::Answer(answer) => answer,
        Outcome::Late(delay, answer) => {
            tokio::time::sleep(delay).await;
            answer
        }
        Outcome::Hang => std::future::pending().await,
        Outcome::Drop => return Err("dropped by the script".into()),
    };
    let mut response = Response::new(answer.body);
    *response.status_mut() = answer.status;
    *response.headers_mut() = answer.headers;
    Ok(response)
}
