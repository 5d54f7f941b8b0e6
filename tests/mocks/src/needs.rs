use std::io::Write;

/// What a test needs from outside the checkout. Without it the test is skipped, except in CI, where it fails.
pub fn or_skip<T>(found: Option<T>, need: &str) -> Option<T> {
    if found.is_none() {
        assert!(std::env::var("CI").as_deref() != Ok("true"), "CI needs {need}");
        let test = std::thread::current();
        // The test runner would swallow `eprintln!`.
        let _ = writeln!(std::io::stderr(), "skipped {}: it needs {need}", test.name().unwrap_or("a test"));
    }
    found
}
