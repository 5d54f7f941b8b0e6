//! A plugin's settings: TOML, brought into the shape that the plugin describes, and checked by the plugin.

use runbell_delivery::Secrets;
use runbell_sandbox::{Fault, Runner, UseId, User, World};
use serde_json::{Map, Value};

use super::read::{Complaint, Node, Table};
use crate::plugins::built_in_wasm;

/// Whatever a plugin's schema says, the value of a key that contains one of these is a secret.
const SECRET_WORDS: [&str; 3] = ["secret", "password", "token"];

/// Gives the plugin the keys of `table` that the host has not taken.
pub fn configure<W: World>(runner: &mut Runner<W>, table: &mut Table<'_>, secrets: &mut Secrets) -> Option<UseId> {
    // A built-in's settings are known by their section.
    if built_in_wasm(runner.plugin_name()).is_none() {
        table.call(format!("the settings of the plugin \"{}\"", runner.plugin_name()));
    }
    let description = runner.describe().map_err(|fault| refuse(runner, table, &fault)).ok()?;
    let schema: Value = serde_json::from_str(&description.settings).unwrap_or_default();
    let properties: Vec<_> =
        schema["properties"].as_object().into_iter().flat_map(Map::keys).map(String::as_str).collect();
    let all_known = schema["additionalProperties"] != false || table.refuse_unknown(&properties);
    let required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let missing = required
        .filter(|key| table.peek(key).is_none())
        .inspect(|key| table.complain(format!("`{key}` is missing")))
        .count();

    let settings = object(table, &schema, false, secrets).filter(|_| all_known && missing == 0)?;
    submit(runner, &settings, table, secrets)
}

/// For settings that the host has put together from the keys of `table`.
pub(super) fn submit<W: World>(
    runner: &mut Runner<W>,
    settings: &Value,
    table: &Table<'_>,
    secrets: &Secrets,
) -> Option<UseId> {
    let secrets = secrets.clone();
    let user = User { name: table.place(), hide: Box::new(move |words| secrets.hide(words, &[]).into_owned()) };
    runner.configure_for(user, &settings.to_string()).map_err(|fault| refuse(runner, table, &fault)).ok()
}

/// A plugin's error that starts with a key in backticks belongs on that key's line, and what follows its last
/// semicolon is the hint.
fn refuse<W: World>(runner: &Runner<W>, table: &Table<'_>, fault: &Fault) {
    let words = fault.to_string();
    let blamed = words.strip_prefix('`').and_then(|rest| table.peek(rest.split(['`', '.', '[']).next()?));
    match (blamed, fault) {
        (Some(node), _) => node.report(match words.rsplit_once("; ") {
            Some((message, hint)) => Complaint::new(message, hint),
            None => words.into(),
        }),
        (None, Fault::Reported(_)) => {
            table.complain(format!("the plugin {} refuses these settings: {words}", runner.plugin_name()))
        }
        (None, _) => table.complain(format!("the plugin {} failed: {words}", runner.plugin_name())),
    }
}

/// The keys of `table` that nobody has taken, as a JSON object.
pub fn json(table: &mut Table<'_>) -> Option<Value> {
    object(table, &Value::Null, false, &mut Secrets::default())
}

fn object(table: &mut Table<'_>, schema: &Value, is_secret: bool, secrets: &mut Secrets) -> Option<Value> {
    let entry = |(key, node): (&str, Node<'_>)| {
        let (schema, name) =
            (schema["properties"].get(key).unwrap_or(&schema["additionalProperties"]), key.to_lowercase());
        let is_secret = is_secret || schema["writeOnly"] == true || SECRET_WORDS.iter().any(|word| name.contains(word));
        Some((key.to_owned(), value(&node, schema, is_secret, secrets)?))
    };
    table
        .rest()
        .into_iter()
        .map(entry)
        .collect::<Vec<_>>()
        .into_iter()
        .collect::<Option<Map<_, _>>>()
        .map(Value::Object)
}

/// The schema settles what TOML leaves open: whether `"5"` is a number, `5` text, or a lone value a list.
fn value(node: &Node<'_>, schema: &Value, is_secret: bool, secrets: &mut Secrets) -> Option<Value> {
    let takes = |kind: &str| {
        schema["type"] == kind || schema["type"].as_array().is_some_and(|kinds| kinds.contains(&kind.into()))
    };
    if node.is_list() || takes("array") && !takes("string") {
        return node.list(|item| value(item, &schema["items"], is_secret, secrets)).map(Value::Array);
    }
    if node.is_table() {
        return object(&mut node.table()?, schema, is_secret, secrets);
    }
    let text = node.text()?;
    if is_secret {
        secrets.add(text.trim());
        // A line break or space that came with a pasted secret would spoil every signature.
        if !node.is_bare() || takes("string") {
            return Some(text.trim().into());
        }
    }
    let wants_scalar = !takes("string") && (node.is_bare() || ["integer", "number", "boolean"].into_iter().any(takes));
    let scalar = serde_json::from_str::<Value>(text.trim_start_matches('+'))
        .ok()
        .filter(|value| value.is_number() || value.is_boolean());
    Some(scalar.filter(|_| wants_scalar).unwrap_or_else(|| text.into()))
}
