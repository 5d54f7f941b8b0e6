//! Pieces of `runbell.toml`, to be joined with `+`.

use runbell_mocks::Mock;

pub fn channel(name: &str, settings: &str) -> String {
    format!("[channels.{name}]\n{settings}\n")
}

pub fn rule(name: &str, channels: &[&str], settings: &str) -> String {
    format!("[[rules]]\nname = {name:?}\nchannels = {channels:?}\n{settings}\n")
}

/// A channel `out`, and a rule that tells it of failures and recoveries.
pub fn one_channel(settings: &str) -> String {
    channel("out", settings) + &rule("failures", &["out"], "")
}

/// A channel `out` that posts to the mock, and a rule `mine` that tells it.
pub fn one_rule(mock: &Mock, settings: &str) -> String {
    channel("out", &mock.channel_toml()) + &rule("mine", &["out"], settings)
}

/// A token for each scope, which is also its name and its secret.
pub fn token_for_each_scope() -> String {
    ["send", "read", "operate", "admin"]
        .map(|scope| format!("[tokens.{scope}]\nsecret = '{scope}'\nscopes = '{scope}'\n"))
        .concat()
}

/// The setting for a channel that tries again at once, so many times.
pub fn quick_retries(count: usize) -> String {
    format!("retry = {:?}\n", vec!["50ms"; count])
}
