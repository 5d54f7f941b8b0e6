//! Errors, as RFC 9457 problem documents.

use std::fmt::Display;

use axum::extract::rejection::QueryRejection;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use runbell_engine::event::ReadError;
use serde::Serialize;

use crate::access::{Scope, Token};
use crate::budget::Overloaded;
use crate::config;
use crate::pipeline::Unavailable;

#[derive(Debug)]
pub struct Problem {
    pub status: StatusCode,
    pub detail: String,
    item: Option<usize>,
    field: Option<String>,
    /// Of a rule that was refused, as `check` gives them.
    pub problems: Vec<Finding>,
}

#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
pub struct Finding {
    pub message: String,
    pub hint: Option<String>,
}

impl Problem {
    pub fn new(status: StatusCode, detail: impl Display) -> Self {
        Self { status, detail: detail.to_string(), item: None, field: None, problems: Vec::new() }
    }

    pub fn bad_request(detail: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, detail)
    }

    pub fn lacks(token: &Token, scope: Scope) -> Self {
        Self::new(StatusCode::FORBIDDEN, format!("the token \"{}\" lacks the scope `{}`", token.name, scope.name()))
    }

    /// The cause is for the operator, so it goes to the log alone.
    pub fn internal(cause: impl Display) -> Self {
        tracing::error!(%cause, "a request failed");
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, "the host could not handle this request; its log says why")
    }
}

impl From<ReadError> for Problem {
    fn from(error: ReadError) -> Self {
        let problem = Self::bad_request(&error);
        match error {
            ReadError::Empty => problem,
            ReadError::Malformed { item, .. } => Self { item: Some(item), ..problem },
            ReadError::Field { item, error } => Self { item: Some(item), field: Some(error.field), ..problem },
            ReadError::TooMany => Self { status: StatusCode::PAYLOAD_TOO_LARGE, ..problem },
        }
    }
}

impl From<Vec<config::read::Problem>> for Problem {
    fn from(found: Vec<config::read::Problem>) -> Self {
        let problems: Vec<_> =
            found.into_iter().map(|found| Finding { message: found.message, hint: found.hint }).collect();
        let line = |Finding { message, hint }: &Finding| {
            hint.as_ref().map_or_else(|| message.clone(), |hint| format!("{message} ({hint})"))
        };
        Self {
            problems: problems.clone(),
            ..Self::bad_request(problems.iter().map(line).collect::<Vec<_>>().join("\n"))
        }
    }
}

impl From<QueryRejection> for Problem {
    fn from(error: QueryRejection) -> Self {
        Self::bad_request(error.body_text())
    }
}

impl From<Overloaded> for Problem {
    fn from(error: Overloaded) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, format!("{error}; try again"))
    }
}

impl From<Unavailable> for Problem {
    fn from(error: Unavailable) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, format!("{error}; try again"))
    }
}

impl From<runbell_store::Error> for Problem {
    fn from(error: runbell_store::Error) -> Self {
        let runbell_store::Error::Io(cause) = error else { return Self::internal(error) };
        tracing::warn!(%cause, "the store could not be read");
        Unavailable.into()
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        #[derive(Serialize)]
        struct Document {
            r#type: &'static str,
            title: &'static str,
            status: u16,
            detail: String,
            #[serde(skip_serializing_if = "Option::is_none")]
            item: Option<usize>,
            #[serde(skip_serializing_if = "Option::is_none")]
            field: Option<String>,
            #[serde(skip_serializing_if = "Vec::is_empty")]
            problems: Vec<Finding>,
        }
        let Self { status, detail, item, field, problems } = self;
        let title = status.canonical_reason().unwrap_or_default();
        let document =
            Document { r#type: "about:blank", title, status: status.as_u16(), detail, item, field, problems };
        let mut response =
            (status, [(header::CONTENT_TYPE, "application/problem+json")], axum::Json(document)).into_response();
        let extra = match status {
            StatusCode::UNAUTHORIZED => {
                Some((header::WWW_AUTHENTICATE, "Bearer realm=\"Runbell\", Basic realm=\"Runbell\""))
            }
            StatusCode::SERVICE_UNAVAILABLE => Some((header::RETRY_AFTER, "1")),
            _ => None,
        };
        response.headers_mut().extend(extra.map(|(name, value)| (name, HeaderValue::from_static(value))));
        response
    }
}
