use std::fmt;

/// What a plugin's methods return.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a plugin could not do its work, in words for the operator. Any standard error converts with `?`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Error(String);

impl Error {
    /// The text is recorded and shown, so keep secrets out of it.
    pub fn new(cause: impl Into<String>) -> Self {
        Self(cause.into())
    }
}

impl<E: std::error::Error> From<E> for Error {
    fn from(cause: E) -> Self {
        Self(cause.to_string())
    }
}

impl From<Error> for String {
    fn from(error: Error) -> Self {
        error.0
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
