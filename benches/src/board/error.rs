//! What can go wrong on the scoreboard.

use std::fmt;

use super::report::{BEGIN_MARKER, END_MARKER};

/// Why the scoreboard could not be measured or written.
#[derive(Debug, PartialEq)]
pub enum Error {
    /// No row's name contains the filter.
    NoSuchRow {
        /// What was asked for.
        filter: String,
        /// Every row's name.
        rows: Vec<&'static str>,
    },
    /// A row cannot give a ratio.
    BadRow {
        /// The row's name.
        row: &'static str,
        /// What is wrong with it.
        cause: String,
    },
    /// A row lacks something that it needs here. That is neither a hit nor a miss.
    NotRun {
        /// The row's name.
        row: &'static str,
        /// What it lacks.
        cause: String,
    },
    /// A docs page has no place marked for the table.
    NoMarkers,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoSuchRow { filter, rows } => {
                write!(f, "no row's name contains {filter:?}; the rows are:")?;
                rows.iter().try_for_each(|row| write!(f, "\n  {row}"))
            }
            Self::BadRow { row, cause } => write!(f, "row {row}: {cause}"),
            Self::NotRun { row, cause } => write!(f, "{row}: not run: {cause}"),
            Self::NoMarkers => write!(f, "the page needs `{BEGIN_MARKER}`, then `{END_MARKER}`"),
        }
    }
}

impl std::error::Error for Error {}
