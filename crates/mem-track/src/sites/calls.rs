//! What a guard found.

use std::fmt;
use std::path::PathBuf;

/// The heap calls that were made under a [`NoAlloc`](crate::NoAlloc) guard.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct HeapCalls {
    /// How many blocks were asked for.
    pub allocations: usize,
    /// How many times a block was asked to grow or shrink.
    pub resizes: usize,
    /// How many blocks were freed.
    pub frees: usize,
    /// Where they came from, the busiest first. Empty unless the guard was asked for call sites.
    pub sites: Vec<CallSite>,
}

impl HeapCalls {
    /// The calls of all three kinds.
    #[must_use]
    pub fn total(&self) -> usize {
        self.allocations + self.resizes + self.frees
    }
}

impl fmt::Display for HeapCalls {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { allocations, resizes, frees, sites } = self;
        let (total, plural) = (self.total(), if self.total() == 1 { "" } else { "s" });
        write!(
            f,
            "{total} heap call{plural} ({allocations} to allocate, {resizes} to resize, {frees} to free)"
        )?;
        sites.iter().try_for_each(|site| write!(f, "\n{:>8}  {site}", site.calls))?;
        if sites.iter().any(|site| site.line.is_none()) {
            f.write_str(
                "\nlines need debug info: set `debug = \"line-tables-only\"` in the profile",
            )?;
        }
        Ok(())
    }
}

/// The innermost place outside std and Keel from which heap calls came.
///
/// Without debug info there is no file or line, and without symbols no function.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct CallSite {
    /// How many calls came from here.
    pub calls: usize,
    /// The source file.
    pub file: Option<PathBuf>,
    /// The line in that file.
    pub line: Option<u32>,
    /// The function's name.
    pub function: Option<String>,
}

impl fmt::Display for CallSite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.file, self.line) {
            (Some(file), Some(line)) => write!(f, "{}:{line}", file.display())?,
            (Some(file), None) => write!(f, "{}", file.display())?,
            (None, _) => f.write_str("an unknown line")?,
        }
        // Without debug info, a function that was inlined cannot be told from its caller.
        let within = if self.file.is_some() { "in" } else { "in or under" };
        self.function.iter().try_for_each(|function| write!(f, " {within} {function}"))
    }
}
