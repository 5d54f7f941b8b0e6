//! A silence as users ask for it, over HTTP or in a scenario.

use std::collections::BTreeMap;

use jiff::tz::TimeZone;
use runbell_engine::text::snippet;
use runbell_engine::{Kind, Matchers, Moment, Pattern, Silence};
use serde::Deserialize;
use serde_json::Value;

use crate::config::read::values::parse_duration;
use crate::loose_json::{list, text};

const REASON_BYTES: usize = 500;

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(extend("required" = ["reason"], "examples" = [{"jobs": ["etl.*"], "for": "2h", "reason": "maintenance"}]))]
pub struct SilenceRequest {
    #[schemars(with = "Option<Vec<String>>")]
    jobs: Option<Value>,
    #[schemars(with = "Option<Vec<String>>")]
    groups: Option<Value>,
    #[schemars(with = "Option<Vec<String>>")]
    workflows: Option<Value>,
    #[schemars(with = "Option<Vec<String>>")]
    envs: Option<Value>,
    #[schemars(with = "Option<Vec<String>>")]
    rules: Option<Value>,
    #[schemars(with = "Option<Vec<String>>")]
    kinds: Option<Value>,
    #[schemars(with = "Option<BTreeMap<String, String>>")]
    labels: Option<BTreeMap<String, Value>>,
    /// How long, like `2h`. Give this or `until`.
    #[schemars(with = "Option<String>")]
    r#for: Option<Value>,
    /// When it starts. By default, now.
    #[schemars(with = "Option<String>")]
    from: Option<Value>,
    /// When it ends.
    #[schemars(with = "Option<String>")]
    until: Option<Value>,
    reason: Option<String>,
    pub author: Option<String>,
}

impl SilenceRequest {
    /// A time without an offset is read in `zone`.
    pub fn settle(self, author: String, zone: &TimeZone, now: Moment) -> Result<Silence, String> {
        let label = |(name, value)| Ok::<_, String>((name, text("labels", &value)?));
        let matchers = Matchers {
            jobs: list("jobs", self.jobs, Pattern::new)?,
            groups: list("groups", self.groups, Pattern::new)?,
            workflows: list("workflows", self.workflows, Pattern::new)?,
            envs: list("envs", self.envs, Pattern::new)?,
            rules: list("rules", self.rules, Pattern::new)?,
            kinds: list("kinds", self.kinds, Kind::any)?,
            labels: self.labels.into_iter().flatten().map(label).collect::<Result<_, _>>()?,
        };
        if matchers == Matchers::default() {
            return Err("say what to silence, with `jobs`, `groups`, `workflows`, `envs`, `rules`, `kinds` or `labels`; the job \"*\" is all of them".into());
        }
        let time = |field, value: &Value| {
            Moment::parse(&text(field, value)?, || zone).map_err(|error| format!("`{field}` {error}"))
        };
        let starts_at = self.from.map(|value| time("from", &value)).transpose()?.unwrap_or(now);
        let ends_at = match (self.r#for, self.until) {
            (Some(span), None) => {
                starts_at
                    + parse_duration(text("for", &span)?.trim())
                        .ok_or("`for` is not a duration; write it like 2h or 1h30m")?
            }
            (None, Some(until)) => time("until", &until)?,
            _ => return Err("a silence must end: give either `for` or `until`".into()),
        };
        if ends_at <= starts_at.max(now) {
            return Err(format!("the silence would end at {ends_at}, which is not after its start and the present"));
        }
        let reason = self.reason.map(|reason| snippet(&reason, REASON_BYTES)).filter(|reason| !reason.is_empty());
        Ok(Silence {
            matchers,
            author,
            reason: reason.ok_or("`reason` is required: whoever finds this silence will want it")?,
            starts_at,
            ends_at,
        })
    }
}
