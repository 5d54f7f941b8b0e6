//! The HTTP interface.

mod auth;
mod backup;
mod body;
mod intake;
mod metrics;
mod openapi;
mod ping;
mod routes;
mod table;

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::middleware::map_response;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};

use self::auth::authorize;
use crate::live::Live;
use crate::operations::{Problem, blocking};

type Shared = State<Arc<Live>>;
type Answer<T = serde_json::Value> = Result<axum::Json<T>, Problem>;

pub fn routes(live: Arc<Live>) -> Router {
    without_console()
        .merge(crate::console::routes())
        .fallback(async || {
            Problem::new(StatusCode::NOT_FOUND, "there is no such route; events go to POST /api/v1/events")
        })
        .method_not_allowed_fallback(async || {
            Problem::new(StatusCode::METHOD_NOT_ALLOWED, "this route does not take that method")
        })
        .with_state(live)
}

/// Each of these is described in `/openapi.json`.
fn without_console() -> Router<Arc<Live>> {
    routes::table()
        .router
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(ready))
        .route("/metrics", get(metrics::metrics))
        .route("/api/v1/lineage", post(intake::lineage))
        .route("/api/v1/lineage/batch", post(intake::lineage_batch))
        .route("/api/v1/sources/{name}", post(intake::source).merge(intake::other_methods()))
        .merge(ping::routes())
        .merge(backup::routes())
        .layer(map_response(rejection_as_problem))
        // It has no extractor that can refuse, so the busiest route is spared that layer.
        .route("/api/v1/events", post(intake::events))
}

async fn ready(State(live): Shared) -> Result<&'static str, Problem> {
    live.pipeline.reader()?;
    Ok("ready\n")
}

/// axum's extractors refuse in plain text.
async fn rejection_as_problem(response: Response) -> Response {
    let is_plain =
        response.headers().get(header::CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"text/plain"));
    if !(is_plain && response.status().is_client_error()) {
        return response;
    }
    let status = response.status();
    let words = axum::body::to_bytes(response.into_body(), usize::MAX).await.unwrap_or_default();
    Problem::new(status, String::from_utf8_lossy(&words)).into_response()
}
