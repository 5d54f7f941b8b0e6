//! Lines for the host's log. In a native test they go to standard error.

pub use crate::bindings::log::Level;

/// Writes a line under the plugin's name. The host cuts long lines and keeps the first few of each call.
pub fn log(level: Level, text: &str) {
    if cfg!(target_arch = "wasm32") {
        crate::bindings::log::log(level, text);
    } else {
        eprintln!("{level:?}: {text}");
    }
}
