//! Pieces of `runbell.toml`, to be joined with `+`.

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

/// The setting for a channel that tries again at once, so many times.
pub fn quick_retries(count: usize) -> String {
    format!("retry = {:?}\n", vec!["50ms"; count])
}
