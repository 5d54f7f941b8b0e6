//! The HTTP interface.

mod auth;
mod body;
mod history;
mod intake;
mod problem;
mod views;

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::{get, post};
use runbell_engine::Policy;

use self::problem::Problem;
use crate::access::Tokens;
use crate::pipeline::Pipeline;
use crate::plugins::Sources;

pub struct Api {
    pub tokens: Tokens,
    pub policy: Arc<Policy>,
    pub sources: Sources,
    pub pipeline: Pipeline,
}

type Shared = State<Arc<Api>>;

pub fn routes(api: Arc<Api>) -> Router {
    Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(ready))
        .route("/api/v1/events", post(intake::events).get(history::events))
        .route("/api/v1/events/{id}", get(history::event))
        .route("/api/v1/lineage", post(intake::lineage))
        .route("/api/v1/lineage/batch", post(intake::lineage_batch))
        .route("/api/v1/sources/{name}", post(intake::source))
        .route("/api/v1/deliveries", get(history::deliveries))
        .route("/api/v1/deliveries/{id}", get(history::delivery))
        .fallback(async || {
            Problem::new(StatusCode::NOT_FOUND, "there is no such route; events go to POST /api/v1/events")
        })
        .method_not_allowed_fallback(async || {
            Problem::new(StatusCode::METHOD_NOT_ALLOWED, "this route does not take that method")
        })
        .with_state(api)
}

async fn ready(State(api): Shared) -> Result<&'static str, Problem> {
    api.pipeline.reader()?;
    Ok("ready\n")
}

/// For the store, plugins and large bodies, which would hold up other requests.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T, Problem> + Send + 'static) -> Result<T, Problem> {
    tokio::task::spawn_blocking(work).await.map_err(Problem::internal)?
}
