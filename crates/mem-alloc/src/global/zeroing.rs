//! Zeroing a large block that has been used before.
//!
//! Writing the zeroes is fastest if the pages are in memory. If the last owner hardly touched them,
//! it would make them all resident, so the OS is asked for fresh ones instead.

use core::ops::Range;
use core::ptr::NonNull;

use super::clear::clear;
use super::runs::Runs;
use crate::lock::Lock;
use crate::os::PageRange;
use crate::{align_down, debug_checks, os};

/// Writing this much takes about as long as the system calls that would avoid it.
const LEAST_TO_ASK: usize = 256 << 10;
/// In a larger block, a shorter piece is asked about too if it is this share of the block. Chunks cut
/// such pieces off its ends.
const LEAST_SHARE: usize = 16;
/// A block that is zeroed in a loop must come to cost no system call. So after its chunk has been
/// asked about this often, it is written. That is not so for a block above `MOST_TO_SETTLE`, where
/// the calls are nothing beside the writing.
const MOST_ASKS: u8 = 8;
const MOST_TO_SETTLE: usize = 32 << 20;
/// The count of a chunk that was found to be in memory.
const RESIDENT: u8 = u8::MAX;

/// On an error, the OS has taken the pages of that part of the block and will not give them again.
///
/// # Safety
///
/// `block` is a new block of `size` bytes, from `runs` or with a fresh mapping of its own.
pub(super) unsafe fn zero(
    runs: &Lock<Runs>,
    block: NonNull<u8>,
    size: usize,
) -> Result<(), Range<usize>> {
    // SAFETY: each part lies in the block, which nothing else uses yet.
    let write = |part: Range<usize>| unsafe { clear(block.add(part.start), part.len()) };
    if debug_checks::ENABLED {
        write(0..size);
        return Ok(());
    }
    let least_to_ask = match size {
        ..LEAST_TO_ASK => LEAST_TO_ASK,
        _ => LEAST_TO_ASK.min(size / LEAST_SHARE).max(2 * os::page_size()),
    };
    let mut done = 0;
    while done < size
        && let Some((dirty, asks)) = runs.with(|runs| runs.first_dirty(block, size, done))
    {
        done = dirty.end;
        let is_settled = asks == RESIDENT || asks >= MOST_ASKS && size <= MOST_TO_SETTLE;
        if dirty.len() < least_to_ask || is_settled {
            write(dirty);
            continue;
        }
        let (base, page) = (block.addr().get(), os::page_size());
        let start = (base + dirty.start).next_multiple_of(page) - base;
        let pages = start..align_down(base + dirty.end, page) - base;
        // SAFETY: these are whole pages of the block, in which nothing is live yet.
        let dead = unsafe { PageRange::new(block.add(start), pages.len()).dead() };
        let is_resident = os::resident_bytes(*dead).map(|bytes| bytes >= dead.len() / 2);
        let asks = if is_resident == Some(true) { RESIDENT } else { MOST_ASKS.min(asks + 1) };
        runs.with(|runs| runs.set_zeroings(dead.start(), asks));
        if is_resident.unwrap_or(size <= MOST_TO_SETTLE) || !os::purge(dead) {
            write(pages.clone());
        } else if os::PURGE_DECOMMITS && !os::commit(*dead) {
            return Err(pages);
        }
        [dirty.start..pages.start, pages.end..dirty.end].into_iter().for_each(write);
    }
    Ok(())
}
