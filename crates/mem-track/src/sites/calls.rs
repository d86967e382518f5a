//! Lines of code, and what a guard found at them.

use std::cmp::Reverse;
use std::collections::BTreeMap;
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
    /// The bytes that the allocations and resizes asked for.
    pub bytes: usize,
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
        let Self { allocations, resizes, frees, sites, .. } = self;
        let (total, plural) = (self.total(), if self.total() == 1 { "" } else { "s" });
        write!(
            f,
            "{total} heap call{plural} ({allocations} to allocate, {resizes} to resize, {frees} to free)"
        )?;
        sites.iter().try_for_each(|site| write!(f, "\n{:>8}  {site}", site.calls))?;
        if sites.iter().any(|site| site.line.is_none()) {
            write!(f, "\n{}", CodeLine::NO_DEBUG_INFO)?;
        }
        Ok(())
    }
}

/// The innermost place in the program's own code from which heap calls came.
///
/// Without debug info there is no file or line, and without symbols no function.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct CallSite {
    /// How many calls came from here.
    pub calls: usize,
    /// The bytes that they asked for.
    pub bytes: usize,
    /// The source file.
    pub file: Option<PathBuf>,
    /// The line in that file.
    pub line: Option<u32>,
    /// The function's name.
    pub function: Option<String>,
}

impl CallSite {
    /// One for each line, the busiest first.
    pub(crate) fn merge(calls: impl Iterator<Item = (CodeLine, usize, usize)>) -> Vec<Self> {
        let mut sites = BTreeMap::new();
        for (CodeLine { file, line, function }, calls, bytes) in calls {
            let key = (file.clone(), line, function.clone().filter(|_| line.is_none()));
            let site =
                sites.entry(key).or_insert(Self { calls: 0, bytes: 0, file, line, function });
            (site.calls, site.bytes) = (site.calls + calls, site.bytes.saturating_add(bytes));
        }
        let mut sites = Vec::from_iter(sites.into_values());
        sites.sort_by_key(|site| Reverse(site.calls));
        sites
    }
}

impl fmt::Display for CallSite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { file, line, function, .. } = self.clone();
        CodeLine { file, line, function }.fmt(f)
    }
}

/// One frame of a call stack.
///
/// Without debug info there is no file or line, and without symbols no function.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct CodeLine {
    /// The source file.
    pub file: Option<PathBuf>,
    /// The line in that file.
    pub line: Option<u32>,
    /// The function's name.
    pub function: Option<String>,
}

impl CodeLine {
    pub(crate) const NO_DEBUG_INFO: &str =
        "lines need debug info: set `debug = \"line-tables-only\"` in the profile";
}

impl fmt::Display for CodeLine {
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
