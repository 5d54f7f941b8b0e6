//! A request's values as people write them. `field` is the name to blame.

use serde_json::Value;

/// A number or a boolean is text too.
pub fn text(field: &str, value: &Value) -> Result<String, String> {
    match value {
        Value::String(text) => Ok(text.clone()),
        Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
        _ => Err(format!("`{field}` must be text")),
    }
}

/// A list of one may be the bare value.
pub fn list<T, E: std::fmt::Display>(
    field: &str,
    value: Option<Value>,
    read: impl Fn(&str) -> Result<T, E>,
) -> Result<Vec<T>, String> {
    let items = match value {
        Some(Value::Array(items)) => items,
        other => other.into_iter().collect(),
    };
    let read = |item| match text(field, item)?.trim() {
        "" => Err(format!("`{field}` has an empty name, which would match nothing")),
        name => read(name).map_err(|error| format!("`{field}`: {error}")),
    };
    items.iter().map(read).collect()
}
