//! The crate's one error type.

/// Why a call failed.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An argument can't be used. The message names it.
    #[error("{0}")]
    Invalid(String),
    /// The work was stopped through [`Pool::cancel`](crate::pool::Pool::cancel).
    #[error("cancelled")]
    Cancelled,
    /// The system refused to start threads.
    #[error("could not start threads: {0}")]
    Threads(String),
}

/// The result of a call that can fail.
pub type Result<T> = std::result::Result<T, Error>;

/// Returns [`Error::Invalid`] with a formatted message unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Error::Invalid(format!($($message)+)));
        }
    };
}
pub(crate) use ensure;

/// Checks that the argument `name` has one item per `unit` (a pixel, a node).
pub(crate) fn ensure_len(name: &str, found: usize, expected: usize, unit: &str) -> Result<()> {
    ensure!(
        found == expected,
        "`{name}` must have one value per {unit}: expected {expected}, got {found}"
    );
    Ok(())
}
