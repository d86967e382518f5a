//! What can go wrong on the scoreboard.

use std::fmt;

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
    /// A row gave no figures. That is neither a hit nor a miss.
    NotRun {
        /// The row's name.
        row: &'static str,
        /// Why.
        cause: Stop,
    },
    /// A docs page has no place marked for the table.
    NoMarkers {
        /// The lines that the table goes between.
        wanted: [&'static str; 2],
    },
}

/// Why a row gave no figures.
#[derive(Clone, Debug, PartialEq)]
pub enum Stop {
    /// This machine lacks something that the row needs. The command still succeeds.
    Lacks(String),
    /// An input is bad, or a run failed. The command fails once the other rows are done.
    Failed(String),
}

impl From<String> for Stop {
    fn from(why: String) -> Self {
        Self::Failed(why)
    }
}

impl fmt::Display for Stop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Lacks(why) | Self::Failed(why)) = self;
        f.write_str(why)
    }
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
            Self::NoMarkers { wanted: [begin, end] } => {
                write!(f, "the page needs `{begin}`, then `{end}`")
            }
        }
    }
}

impl std::error::Error for Error {}
