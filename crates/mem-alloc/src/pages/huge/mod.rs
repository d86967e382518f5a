//! Where huge pages are worth their memory.
//!
//! A huge page is faster to fault in than its 512 small ones and spares the TLB, but all of it is
//! resident from its first touch. So Keel asks for one only where it knows that memory is *dense*,
//! which means written nearly throughout: under `prefault`, and in a heap or a table that grows
//! densely.
#![forbid(unsafe_code)]

use core::sync::atomic::Ordering::Relaxed;

use crate::os::{self, HUGE_PAGE, PageRange};
use crate::process::huge_page_switch;

const UNSET: u8 = 0;
const OFF: u8 = 1;
const ON: u8 = 2;

/// Says whether Keel may use huge pages for the memory that it takes from now on, in the whole
/// process. It may by default, unless the environment has `KEEL_HUGE_PAGES=0`.
///
/// Only Linux gives them. Keel asks for them where memory is written throughout, as
/// [`GlobalHeap`](crate::GlobalHeap) and each `prefault` describe. Turn them off if no fault may
/// ever wait for the kernel to find 2 MiB in one piece.
///
/// ```
/// mem_alloc::set_huge_pages(false);
/// ```
pub fn set_huge_pages(allowed: bool) {
    huge_page_switch().store(if allowed { ON } else { OFF }, Relaxed);
}

pub(crate) fn are_allowed() -> bool {
    let switch = huge_page_switch();
    if switch.load(Relaxed) == UNSET {
        let state = if os::is_turned_off(c"KEEL_HUGE_PAGES") { OFF } else { ON };
        let _ = switch.compare_exchange(UNSET, state, Relaxed, Relaxed);
    }
    os::HAS_HUGE_PAGES && switch.load(Relaxed) == ON
}

/// Keeps a system that gives huge pages unasked from doing so, if they are turned off. The range
/// lies in a reservation of `reserved` bytes.
#[cfg(feature = "std")]
pub(crate) fn apply_switch(pages: PageRange<'_>, reserved: usize) {
    if reserved >= HUGE_PAGE && !are_allowed() {
        os::allow_huge_pages(pages, false);
    }
}

/// Runs `touch`, whose first touches of the range may take huge pages. Afterwards they stay, but
/// neither a later fault nor the kernel's merging makes a new one of pages that were given back.
pub(crate) fn while_touching(pages: PageRange<'_>, touch: impl FnOnce()) {
    if pages.len() < HUGE_PAGE || !are_allowed() {
        return touch();
    }
    os::allow_huge_pages(pages, true);
    touch();
    os::allow_huge_pages(pages, false);
}

#[cfg(feature = "std")]
mod cost;
#[cfg(feature = "std")]
mod ending;
#[cfg(feature = "std")]
mod growth;
#[cfg(feature = "std")]
mod rest;
#[cfg(feature = "std")]
pub(crate) use cost::Cost;
#[cfg(feature = "std")]
pub(crate) use ending::{Ending, Reach};
#[cfg(feature = "std")]
pub(crate) use growth::{Density, Growth, Opening, Writes, Writing};
#[cfg(feature = "std")]
pub(crate) use rest::Rest;

cfg_select! {
    page_layer => {
        mod table;
        pub(crate) use table::TablePace;
    }
    _ => {
        /// Without the page layer there is no clock, so a table keeps its small pages.
        #[derive(Debug, Default)]
        pub(crate) struct TablePace {}
    }
}
