//! Settings from the command line. They are read as those in a configuration are, by way of TOML.

use std::io::Write;
use std::path::Path;

use clap::Args;
use runbell_delivery::Secrets;
use runbell_sandbox::{Runner, UseId, World};
use serde_json::{Map, Value};

use crate::commands::{Result, input};
use crate::config::read::Document;
use crate::config::{self, Problems};
use crate::text;

#[derive(Args)]
pub(super) struct Settings {
    /// One setting, such as runs=3 or 'days=["mon", "tue"]'. It may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = input::label, conflicts_with = "settings")]
    set: Vec<(String, String)>,
    /// All settings: a JSON object, or a file in TOML or JSON
    #[arg(long, value_name = "JSON|FILE")]
    settings: Option<String>,
}

impl Settings {
    pub fn configure<W: World>(&self, runner: &mut Runner<W>, secrets: &mut Secrets) -> Result<UseId> {
        let (origin, toml) = self.as_toml()?;
        let blame = |mut problems: Problems| {
            if toml.is_some() {
                problems.0.iter_mut().for_each(|problem| (problem.file, problem.line) = (origin.into(), None));
            }
            problems
        };
        let document = match &toml {
            Some(toml) => {
                let file =
                    tempfile::NamedTempFile::new().and_then(|mut file| file.write_all(toml.as_bytes()).map(|()| file));
                Document::read(file.map_err(|error| format!("cannot write a temporary file: {error}"))?.path())
            }
            None => Document::read(Path::new(origin)),
        };
        let document = document.map_err(blame)?;
        let url = document.root().peek("url").filter(|node| !node.is_table() && !node.is_list());
        url.and_then(|node| node.text()?.trim().parse().ok()).inspect(|url| secrets.add_url(url));
        let id = config::configure(runner, &mut document.root(), secrets);
        Ok(id.ok_or_else(|| blame(Problems(document.problems())))?)
    }

    /// Where they come from, and their text unless that is a TOML file.
    fn as_toml(&self) -> Result<(&str, Option<String>)> {
        let is_json = |text: &str| text.trim_start().starts_with('{');
        let (origin, json) = match self.settings.as_deref() {
            None => return Ok(("--set", Some(self.set.iter().map(|(key, value)| assignment(key, value)).collect()))),
            Some(json) if is_json(json) => ("--settings", json.to_owned()),
            Some(path) => match text::read_file(Path::new(path)) {
                Ok(json) if is_json(&json) => (path, json),
                _ => return Ok((path, None)),
            },
        };
        let settings = serde_json::from_str(&json).map_err(|error| format!("{origin} is not valid JSON: {error}"))?;
        Ok((origin, Some(entries(&settings).join("\n"))))
    }
}

/// All but a list or table is given as text, which the plugin's schema then makes a number or boolean.
fn assignment(key: &str, value: &str) -> String {
    let is_list = value.starts_with('[') && value.ends_with(']');
    let is_table =
        value.starts_with('{') && value.ends_with('}') && !value.starts_with("{{") && !value.starts_with("{%");
    let value = match serde_json::from_str(value) {
        Ok(json) if is_list || is_table => inline(&json),
        _ if is_list || is_table => value.into(),
        _ => inline(&value.into()),
    };
    format!("{key} = {value}\n")
}

fn entries(object: &Map<String, Value>) -> Vec<String> {
    let given = object.iter().filter(|(_, value)| !value.is_null());
    given.map(|(key, value)| format!("{} = {}", Value::from(&**key), inline(value))).collect()
}

/// JSON's strings, numbers and booleans are also TOML's.
fn inline(value: &Value) -> String {
    match value {
        Value::Object(object) => format!("{{ {} }}", entries(object).join(", ")),
        Value::Array(items) => format!("[{}]", items.iter().map(inline).collect::<Vec<_>>().join(", ")),
        scalar => scalar.to_string(),
    }
}
