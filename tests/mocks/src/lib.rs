//! Mock services on loopback that enforce what the real ones document, and record what a reader would have seen.
//!
//! [`Mock`] plays any of the HTTP [`Service`]s and [`SmtpMock`] a mail server. Each runs on the caller's tokio runtime
//! until it is dropped. Where a vendor leaves a limit open to two readings, the mock takes the stricter.

mod http;
mod journal;
mod listener;
mod markdown;
mod needs;
mod reading;
mod script;
pub mod servers;
mod services;
mod smtp;

pub use http::{Answer, Fault, Mock, Post, Request};
pub use journal::{Reason, Refusal};
pub use needs::or_skip;
pub use reading::{Markup, Mention, Style};
pub use servers::relay::{Proxy, TlsFront};
pub use services::{Service, URL_TOKEN, slack_ts};
pub use smtp::{Command, Mail, Mechanism, Provider, SmtpFault, SmtpMock, SmtpOptions, Stage, Tls, TokenMock};
