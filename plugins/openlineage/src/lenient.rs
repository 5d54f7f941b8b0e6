//! Values that are read if they can be and are otherwise absent, so that an odd facet never costs a failure.

use std::cell::Cell;
use std::ops::Deref;

pub use runbell_sdk::source::Json as Scalar;
use serde::de::{Deserialize, Deserializer};

thread_local! {
    /// An outer value is being tried with no odd shape allowed in it.
    static IS_STRICT: Cell<bool> = const { Cell::new(false) };
}

/// A `T`, or its default when the JSON has another shape.
#[derive(Default)]
pub struct Lenient<T>(T);

impl<T> Deref for Lenient<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<'a, T: Deserialize<'a> + Default> Deserialize<'a> for Lenient<T> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        if IS_STRICT.get() {
            return Option::deserialize(deserializer).map(|value| Self(value.unwrap_or_default()));
        }
        // To get past an odd shape, its end is found first, and so each level would scan all below it once more.
        let json = Scalar::deserialize(deserializer)?;
        IS_STRICT.set(true);
        let usual: Option<T> = json.read();
        IS_STRICT.set(false);
        Ok(Self(usual.unwrap_or_else(|| json.read())))
    }
}
