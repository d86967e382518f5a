//! Keeps the tracker's files and threads out of the way of a program that knows nothing of them.
//!
//! Invariant:
//! 1. A signal set is all integers, for which zeroes are valid, and the calls only read and fill it.

use std::fs::File;
use std::{iter, mem, ptr};

/// A shell, or a program that is handed descriptors by number, replaces low ones without asking.
const FIRST_DESCRIPTOR: usize = 500;
/// What is left for the files under a low limit on descriptors.
const NEEDED: usize = 8;

/// Runs `open`. Its files get high descriptors, and its threads take none of the program's signals.
pub(crate) fn out_of_the_way(open: impl FnOnce()) {
    let filler = || File::open("/").ok();
    let mut fillers = Vec::from_iter(iter::from_fn(filler).take(FIRST_DESCRIPTOR + NEEDED));
    fillers.truncate(fillers.len().saturating_sub(NEEDED));
    // SAFETY: invariant 1.
    unsafe {
        let (mut all, mut before) = (mem::zeroed(), mem::zeroed());
        libc::sigfillset(&raw mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &raw const all, &raw mut before);
        open();
        libc::pthread_sigmask(libc::SIG_SETMASK, &raw const before, ptr::null_mut());
    }
}
