//! All that people can ask of a running host. The API and the console both come here, and each operation checks the
//! caller's scope itself. A change is durable before it is answered.

pub mod activity;
pub mod channels;
pub mod coverage;
pub mod history;
pub mod inbox;
pub mod jobs;
pub mod nodes;
pub mod outbox;
mod paging;
pub mod plugins;
pub mod preview;
pub mod problem;
pub mod rules;
pub mod sessions;
pub mod silences;
pub mod survey;
pub mod switches;
mod values;

use std::sync::Arc;

use axum::http::StatusCode;
use runbell_engine::Policy;
use runbell_store::Reader;

pub use self::paging::{List, Paging};
pub use self::problem::Problem;
pub use self::values::Time;
use crate::access::{Scope, Token};
use crate::config::read::Complaint;
use crate::live::{Front, Live};

pub type Result<T> = std::result::Result<T, Problem>;

/// Someone who has shown a token, with the configuration that was in force then.
#[derive(Clone)]
pub struct Caller {
    pub live: Arc<Live>,
    pub front: Arc<Front>,
    pub token: Token,
}

impl Caller {
    pub fn need(&self, scope: Scope) -> Result<()> {
        if self.token.allows(scope) { Ok(()) } else { Err(Problem::lacks(&self.token, scope)) }
    }

    /// With the stored rules too.
    async fn policy(&self) -> Result<Arc<Policy>> {
        Ok(self.live.pipeline.look(|engine| engine.policy().clone()).await?)
    }

    async fn read<T: Send + 'static>(
        &self,
        query: impl FnOnce(&dyn Reader) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let store = self.live.pipeline.reader()?;
        blocking(move || query(&*store)).await
    }
}

/// For the store, plugins and large bodies, which would hold up other requests.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(Problem::internal)?
}

fn not_found(what: &str) -> Problem {
    Problem::new(StatusCode::NOT_FOUND, format!("there is no {what} with that id"))
}

fn not_among<'a>(what: &str, name: &str, names: impl IntoIterator<Item = &'a str>) -> Problem {
    let Complaint { message, hint } = Complaint::not_among(format!("there is no {what} {name:?}"), name, names);
    Problem::new(StatusCode::NOT_FOUND, format!("{message}; {}", hint.unwrap_or_default()))
}

/// A form leaves `name=` for a filter that is not set.
fn given(parameter: &Option<String>) -> Option<&str> {
    parameter.as_deref().filter(|value| !value.is_empty())
}
