//! Switching things off and on without touching the file. A change is durable before it is answered.

use axum::Json;
use axum::body::Bytes;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode};
use runbell_engine::{Engine, Switch, Switched};
use serde::Deserialize;
use serde_json::{Value, json};

use super::body::read_json;
use super::views::List;
use super::{Answer, Problem, Shared, authorize};
use crate::access::Scope;
use crate::clock;
use crate::pipeline::Pipeline;

#[derive(Deserialize)]
pub(super) struct SwitchPath {
    scope: String,
    name: Option<String>,
}

impl SwitchPath {
    fn switch(&self) -> Result<Switch, Problem> {
        let detail = || format!("a switch is {}, and only the last three take a name", Switch::SCOPES);
        Switch::new(&self.scope, self.name.as_deref()).ok_or_else(|| Problem::new(StatusCode::NOT_FOUND, detail()))
    }
}

pub(super) async fn switches(State(live): Shared, headers: HeaderMap) -> Answer<List<Value>> {
    authorize(&live.front(), &headers, Scope::Read)?;
    let items = live.pipeline.operate(|engine, _| {
        let mut switches = engine.policy().switched_off_in_file();
        switches.extend(
            engine.switches().map(|(switch, _)| switch.clone()).chain([Switch::Notifications, Switch::Delivery]),
        );
        switches.iter().map(|switch| switch_view(engine, switch)).collect()
    });
    Ok(Json(List { items: items.await?, next: None }))
}

pub(super) async fn set_switch(
    State(live): Shared,
    headers: HeaderMap,
    Path(path): Path<SwitchPath>,
    body: Bytes,
) -> Answer {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Request {
        enabled: bool,
        author: Option<String>,
    }
    let front = live.front();
    let token = authorize(&front, &headers, Scope::Operate)?;
    let (switch, Request { enabled, author }) = (path.switch()?, read_json(&body)?);
    if matches!(&switch, Switch::Rule(name) if front.policy.rules.named(name).is_none()) {
        return Err(Problem::new(StatusCode::NOT_FOUND, "there is no rule of that name"));
    }
    if matches!(&switch, Switch::Job(name) | Switch::Environment(name) if name.contains('*')) {
        return Err(Problem::bad_request("a switch takes one name; for a glob, add a silence"));
    }
    let position = Switched { on: enabled, by: token.author(author.as_deref()), at: clock::now() };
    flip(&live.pipeline, switch, Some(position)).await
}

pub(super) async fn reset_switch(State(live): Shared, headers: HeaderMap, Path(path): Path<SwitchPath>) -> Answer {
    authorize(&live.front(), &headers, Scope::Operate)?;
    flip(&live.pipeline, path.switch()?, None).await
}

async fn flip(pipeline: &Pipeline, switch: Switch, position: Option<Switched>) -> Answer {
    let view = pipeline.operate(move |engine, _| {
        engine.set_switch(switch.clone(), position);
        switch_view(engine, &switch)
    });
    let view = view.await?;
    tracing::info!(switch = %view, "a switch was set");
    Ok(Json(view))
}

fn switch_view(engine: &Engine, switch: &Switch) -> Value {
    let ((scope, name), set) = (switch.words(), engine.switched(switch));
    json!({
        "scope": scope, "name": name, "enabled": engine.is_on(switch), "in_file": engine.policy().is_on(switch),
        "author": set.map(|set| &set.by), "changed_at": set.map(|set| set.at.to_string()),
    })
}
