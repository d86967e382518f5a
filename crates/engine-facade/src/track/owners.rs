//! Which tag each block belongs to: one byte for each, in a table for each region of addresses. A
//! table is made when it is first needed, and only the pages of it that are written cost memory.
//!
//! A header would change the size of every block, would cost a cache miss at each free, and would
//! lie outside what the freed pointer may reach.
//!
//! Blocks of at least `2^n` bytes start at least that far apart, so their addresses need only be
//! known to that many bits. Each band of sizes has its own part of a table, at its own scale,
//! which keeps the entries dense enough to stay in the cache.
//!
//! Invariants:
//! 1. Every link is null or leads to a table that lasts for good.
//! 2. Every block is aligned to [`GRANULE`], so no two live ones share an entry, unless their
//!    addresses differ only beyond [`ADDRESS_BITS`]. The allocator orders one owner's use of an
//!    entry before the next one's.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU8, AtomicU32};

use super::tallies::zeroed;
use super::{Tag, stderr};

pub(super) const GRANULE: usize = 16;
/// Larger addresses are given only to a program that asks, and their top bits may be the
/// hardware's own tags.
const ADDRESS_BITS: u32 = if usize::BITS >= 64 { 48 } else { usize::BITS };
/// A table is an eighth of its region. With 64-bit pointers that is large enough for the system to
/// map it afresh and not clear it. Elsewhere address space is scarce, or there are no pages.
const REGION_BITS: u32 = if usize::BITS >= 64 { 28 } else { 18 };
const REGION: usize = 1 << REGION_BITS;
const REGIONS: usize = 1 << (ADDRESS_BITS - REGION_BITS);
/// A band spans this factor of sizes.
const BAND: usize = 4;
const LARGEST_SCALE: usize = 4096;
/// A refusal takes several system calls, so this many blocks go without before the next try.
const BLOCKS_PER_TRY: u32 = 1024;

/// The logarithm of the bytes to an entry, for a block that takes up this many granules.
const fn scale_of(granules: usize) -> u32 {
    GRANULE.ilog2() + granules.ilog2() / BAND.ilog2() * BAND.ilog2()
}

/// The scales of the commonest sizes, by their last granule. A table is quicker than `ilog2`.
const SCALES: [u8; 64] = {
    let (mut scales, mut last) = ([0; _], 0);
    while last < scales.len() {
        scales[last] = scale_of(last + 1) as u8;
        last += 1;
    }
    scales
};

type Table = [AtomicU8; 2 * REGION / GRANULE];

static TABLES: [AtomicPtr<Table>; REGIONS] = [const { AtomicPtr::new(ptr::null_mut()) }; REGIONS];

/// The block's region, and its entry in that region's table.
#[inline(always)]
fn place(block: *mut u8, size: usize) -> (usize, usize) {
    let scale = SCALES.get(size.wrapping_sub(1) / GRANULE).copied().unwrap_or_else(|| {
        std::hint::cold_path();
        scale_of((size.min(LARGEST_SCALE) / GRANULE).max(1)) as u8
    });
    // The leading 1 ends up in another place for each band.
    (block.addr() / REGION % REGIONS, ((block.addr() % REGION) | REGION) >> scale)
}

#[inline(always)]
fn entry(block: *mut u8, size: usize) -> Option<&'static AtomicU8> {
    let (region, index) = place(block, size);
    let table = NonNull::new(TABLES[region].load(Acquire))?;
    // SAFETY: invariant 1, and no scale is less than a granule, so the index is in the table.
    Some(unsafe { table.cast().add(index).as_ref() })
}

/// The owner of a live block.
#[inline(always)]
pub(super) fn get(block: *mut u8, size: usize) -> Tag {
    entry(block, size).map_or(Tag::UNTAGGED, |entry| Tag(entry.load(Relaxed)))
}

/// False if there is no memory for the entry. The block then reads as untagged.
#[inline(always)]
pub(super) fn set(block: *mut u8, size: usize, owner: Tag) -> bool {
    entry(block, size)
        .or_else(|| make_entry(block, size))
        .map(|entry| entry.store(owner.0, Relaxed))
        .is_some()
}

#[cold]
fn make_entry(block: *mut u8, size: usize) -> Option<&'static AtomicU8> {
    let (link, table) = (&TABLES[place(block, size).0], new_table()?.as_ptr());
    if link.compare_exchange(ptr::null_mut(), table, AcqRel, Acquire).is_err() {
        // SAFETY: another thread's table came first, so nothing has seen ours.
        unsafe { System.dealloc(table.cast(), Layout::new::<Table>()) };
    }
    entry(block, size)
}

fn new_table() -> Option<NonNull<Table>> {
    static TO_SKIP: AtomicU32 = AtomicU32::new(0);
    static HAS_WARNED: AtomicBool = AtomicBool::new(false);
    if TO_SKIP.try_update(Relaxed, Relaxed, |left| left.checked_sub(1)).is_ok() {
        return None;
    }
    zeroed().or_else(|| {
        TO_SKIP.store(BLOCKS_PER_TRY, Relaxed);
        if !HAS_WARNED.swap(true, Relaxed) {
            stderr::print(format_args!(
                "warning: tracking was refused {} bytes for a table of owners: some blocks will \
                 count as untagged, and against no budget of their own\n",
                size_of::<Table>()
            ));
        }
        None
    })
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    #[cfg(target_pointer_width = "64")]
    fn the_top_bits_of_an_address_are_ignored() {
        let at = |address| place(ptr::without_provenance_mut(address), 100);
        assert_eq!(at(0xb4ff_7fff_1234_5670), at(0x7fff_1234_5670));
    }

    #[test]
    fn neighbours_of_one_size_have_entries_less_than_a_band_apart() {
        for size in (GRANULE..BAND * LARGEST_SCALE).step_by(GRANULE) {
            let at = |address| place(ptr::without_provenance_mut(address), size).1;
            assert!((1..BAND).contains(&(at(REGION + size) - at(REGION))), "{size}");
        }
    }

    #[test]
    fn blocks_that_do_not_overlap_never_share_an_entry() {
        let sizes = [1, 16, 17, 48, 49, 64, 240, 241, 1008, 1009, 1025, 4095, 4096, 4097, 1 << 16];
        for start in [GRANULE, REGION - 4096, 3 * REGION] {
            let (mut seen, mut address) = (HashSet::new(), start);
            for size in sizes.into_iter().flat_map(|size| [size; 9]).cycle().take(400) {
                let place = place(ptr::without_provenance_mut(address), size);
                assert!(seen.insert(place) && place.1 < size_of::<Table>(), "{size}");
                address += size.next_multiple_of(GRANULE);
            }
        }
    }
}
