//! The store gives out ids in rising order. What their bits mean is its own affair.

use std::fmt;

use serde::{Deserialize, Serialize};

macro_rules! id {
    ($(#[$doc:meta])* $name:ident, $prefix:literal) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $name(pub u64);

        impl $name {
            /// Reads the form that users see.
            pub fn parse(text: &str) -> Option<Self> {
                u64::from_str_radix(text.strip_prefix($prefix)?, 16).ok().map(Self)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{}{:016x}", $prefix, self.0)
            }
        }
    };
}

id!(
    /// Runbell's own id for an event.
    EventId,
    "evt_"
);
id!(
    /// One message on its way to one room or person. Repeats carry the same id.
    DeliveryId,
    "msg_"
);
id!(
    /// Given out by the engine.
    SilenceId,
    "sil_"
);
