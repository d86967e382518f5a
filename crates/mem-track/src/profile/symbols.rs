//! Naming a site's stack.

use std::fmt;

use super::snapshot::SiteId;
use crate::current::as_tools;
use crate::sites::store::store;
use crate::sites::{CodeLine, Lines};

/// Turns [sites](crate::Site) into functions, files and lines, and remembers what it has looked up.
///
/// The first look-up in a process reads the debug info, in time that grows with its size.
#[derive(Default)]
pub struct Symbols(Lines);

impl Symbols {
    /// What to tell a user whose [`CodeLine`]s have no line.
    pub const NO_DEBUG_INFO: &str = CodeLine::NO_DEBUG_INFO;

    /// One that has looked nothing up yet.
    #[must_use]
    pub fn new() -> Self {
        Self::default()
    }

    /// One that has looked these sites up together, which is faster than one by one.
    pub(crate) fn of(sites: impl IntoIterator<Item = SiteId>) -> Self {
        let entries = sites.into_iter().filter_map(|site| store().entry(site.0));
        as_tools(|| Self(Lines::of(entries.map(|entry| &entry.addresses[..]))))
    }

    /// The site's stack from the program's own code outwards. Inlined functions have their own lines.
    ///
    /// The stack starts at the innermost line that is not std's, Keel's or a downloaded crate's. If
    /// it has none, it starts in the downloaded crate.
    pub fn stack(&mut self, site: SiteId) -> Vec<CodeLine> {
        let addresses = store().entry(site.0).map_or(&[][..], |entry| &entry.addresses);
        as_tools(|| self.0.stack(addresses))
    }

    /// Whether the stack's first line allocates itself, and not by calling a downloaded crate.
    pub(crate) fn is_direct(&mut self, site: SiteId) -> bool {
        let addresses = store().entry(site.0).map_or(&[][..], |entry| &entry.addresses);
        as_tools(|| self.0.is_direct(addresses))
    }

    /// Whether any function of the whole stack has such a name, even inside the program's own code.
    pub(crate) fn passes_through(&mut self, site: SiteId, is_it: impl Fn(&str) -> bool) -> bool {
        let addresses = store().entry(site.0).map_or(&[][..], |entry| &entry.addresses);
        as_tools(|| {
            self.0.places(addresses).iter().flat_map(|it| it.function.as_deref()).any(is_it)
        })
    }

    /// The first line of the [stack](Self::stack), which is empty if nothing is known.
    pub fn line(&mut self, site: SiteId) -> CodeLine {
        as_tools(|| self.stack(site).into_iter().next().unwrap_or_default())
    }
}

impl fmt::Debug for Symbols {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Symbols").finish_non_exhaustive()
    }
}
