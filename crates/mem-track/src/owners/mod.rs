//! Which tag each block belongs to: its slot, in a table for each region of addresses. A table is
//! made when it is first needed, and only the pages of it that are written cost memory.
//!
//! The *index* finds a region's table. It is a hash table from which nothing is removed, and a
//! region's first place in it, its *home*, is the low bits of its number. Neighbours therefore never
//! compete, and the fast path looks only there.
//!
//! A header would change the size of every block, would cost a cache miss at each free, and would
//! lie outside what the freed pointer may reach.
//!
//! Blocks of at least `2^n` bytes start at least that far apart, so their addresses need only be
//! known to that many bits. Each band of sizes has its own part of a table, at its own scale,
//! which keeps the entries dense enough to stay in the cache.
//!
//! An entry is one byte, which holds one of the first [`NARROW_SLOTS`] slots. For a later slot it
//! holds the high bits, and the low ones are in a second, *wide* table. So a program with few tags
//! has the smallest table that can be, in memory and in the cache.
//!
//! An entry is cleared when its block is freed. So a block that `Tracked` never handed out has no
//! owner, and its free is not counted. `sweeper` gives back the parts that have become empty.
//!
//! Invariants:
//! 1. No scale is less than a granule's, so any offset in a region has an entry inside a table.
//! 2. Every block is aligned to [`GRANULE`], so no two live ones share an entry, unless their
//!    addresses differ only beyond [`ADDRESS_BITS`]. The allocator orders one owner's use of an
//!    entry before the next one's.

mod sweeper;

use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU16, AtomicU32, AtomicUsize};

use mem_alloc::Virtual;
use mem_alloc::api::try_box;
use mem_alloc::internal::System;
use mem_alloc::internal::{Column, Owner, ProcessWide, Sweeps};
pub(crate) use sweeper::Sweeper;

use crate::base::arrays::{LazyZeroes, Zeroable, Zeroes};
use crate::base::{Shelf, process_wide, stderr};
use crate::tag::Slot;

/// Whether the tables are on the page layer. Elsewhere they are small, or there are no pages, and
/// they come from the system's allocator.
const IS_PAGED: bool = Virtual::IS_PAGED && usize::BITS >= 64 && !cfg!(miri);

/// From here on, a byte has one value for each value of a slot's high bits.
const WIDE: u32 = (1 << u8::BITS) - (1 << (Slot::BITS - u16::BITS));
/// The entry of a sampled block, whose sample knows its owner.
const SAMPLED: u32 = WIDE - 1;
const NARROW_SLOTS: u32 = SAMPLED;

/// Whether `slot` fits an entry by itself.
#[inline(always)]
pub(crate) fn is_narrow(slot: Slot) -> bool {
    slot.0 < NARROW_SLOTS
}

pub(crate) const GRANULE: usize = 16;
/// Nearly all blocks are *fine*: of at most this size. They have a fast path of their own.
pub(crate) const LARGEST_FINE: usize = 1024;
/// Larger addresses are given only to a program that asks, and their top bits may be the
/// hardware's own tags.
const ADDRESS_BITS: u32 = if usize::BITS >= 64 { 48 } else { usize::BITS };
const ADDRESS: usize = usize::MAX >> (usize::BITS - ADDRESS_BITS);
/// A table is an eighth of its region, and is committed whole. With 32-bit pointers address space is
/// scarce.
const REGION_BITS: u32 = if usize::BITS >= 64 { 24 } else { 19 };
const REGION: usize = 1 << REGION_BITS;
/// The places in the index. With 64-bit pointers they cover 512 GiB, and otherwise all addresses.
const REGIONS: usize = if usize::BITS >= 64 { 1 << 15 } else { 1 << (ADDRESS_BITS - REGION_BITS) };
/// From one place that a region may have to its next. It is odd, so every place has its turn, and it
/// is long, so that it leaves a run of neighbours at once.
const PROBE_STEP: usize = (REGIONS * 3 / 8) | 1;
/// A band spans this factor of sizes.
const BAND: usize = 4;
const LARGEST_SCALE: usize = 4096;
/// A refusal takes several system calls, so this many blocks go without before the next try.
const BLOCKS_PER_TRY: u32 = 1024;

/// The logarithm of the bytes to an entry, for a block that takes up this many granules.
const fn scale_of(granules: usize) -> u32 {
    GRANULE.ilog2() + granules.ilog2() / BAND.ilog2() * BAND.ilog2()
}

/// The scales of fine blocks, by their last granule. A table is quicker than `ilog2`.
const SCALES: [u8; LARGEST_FINE / GRANULE] = {
    let (mut scales, mut last) = ([0; _], 0);
    while last < scales.len() {
        scales[last] = scale_of(last + 1) as u8;
        last += 1;
    }
    scales
};

/// A table is swept in parts of this many entries, which are whole pages where it is
/// [paged](IS_PAGED). No block has an entry in the first.
const PART: usize = if usize::BITS >= 64 { 64 << 10 } else { 128 };
const ENTRIES: usize = PART + 2 * REGION / GRANULE;
const PARTS: usize = ENTRIES / PART;
const _: () = assert!(PARTS <= Sweeps::PARTS);

/// What the index has for one region.
pub(crate) struct Region {
    /// What [`place`] gives for the region, or 0 while there is none. It is set once, before the table.
    key: AtomicUsize,
    table: LazyZeroes<AtomicU8, ENTRIES>,
    /// For its wide table too.
    sweeps: Sweeps,
}

// SAFETY: zeroes are no key, a null pointer, which leads to no table, and a word that has seen no sweep.
unsafe impl Zeroable for Region {}

/// The index of tables.
pub(crate) type Regions = Zeroes<Region, REGIONS>;
pub(crate) type LazyRegions = LazyZeroes<Region, REGIONS>;

/// What a reservation holds. The number is a region's place in the index.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Contents {
    Index,
    Table(usize),
    WideTable(usize),
}

struct Reservation {
    contents: Contents,
    pages: Column<u8>,
}

/// The key of the block's region, and the block's entry in that region's table. A key is the address
/// at which the region starts, plus 1 so that it is never 0.
#[inline(always)]
fn place(block: *mut u8, size: usize) -> (usize, usize) {
    let address = block.addr() & ADDRESS;
    (address - address % REGION + 1, entry_at(address % REGION, size))
}

/// The entry of a block that starts `offset` bytes into its region.
#[inline(always)]
fn entry_at(offset: usize, size: usize) -> usize {
    let scale = SCALES.get(size.wrapping_sub(1) / GRANULE).copied().unwrap_or_else(|| {
        std::hint::cold_path();
        scale_of((size.min(LARGEST_SCALE) / GRANULE).max(1)) as u8
    });
    // The leading 1 ends up in another place for each band.
    PART + ((offset | REGION) >> scale)
}

/// The place in the index that has `key`. If none has, it `may_add` it, unless the index is full.
#[inline]
fn locate(regions: Regions, key: usize, may_add: bool) -> Option<usize> {
    for at in (0..REGIONS).map(|turn| (key / REGION + turn * PROBE_STEP) % REGIONS) {
        let place = &regions.at(at).key;
        let found = match place.load(Relaxed) {
            0 if may_add => place.compare_exchange(0, key, Relaxed, Relaxed).err().unwrap_or(key),
            0 => return None,
            found => found,
        };
        if found == key {
            return Some(at);
        }
    }
    None
}

/// The byte in which one block's owner is kept.
#[derive(Clone, Copy)]
pub(crate) struct Entry(&'static AtomicU8, &'static Sweeps);

impl Entry {
    /// `None` if the block's region has no table, or is not at its home. [`Owners`] looks further.
    #[inline(always)]
    pub(crate) fn find(regions: Regions, block: *mut u8, size: usize) -> Option<Self> {
        // Only Arm's addresses commonly carry tags. Any other that does is found the slow way.
        let address = block.addr() & if cfg!(target_arch = "aarch64") { ADDRESS } else { !0 };
        let home = regions.at(address / REGION % REGIONS);
        let table = home.table.get()?;
        // One instruction both compares the region and leaves the offset. No scale sees the key's 1.
        let offset = Some(address ^ home.key.load(Relaxed)).filter(|&offset| offset < REGION)?;
        // SAFETY: invariant 1.
        Some(Self(unsafe { table.at_unchecked(entry_at(offset, size)) }, &home.sweeps))
    }

    /// False if that takes [`Owners::set`]: for an owner in the wide table, or during a sweep.
    #[inline(always)]
    pub(crate) fn try_set(self, owner: Slot) -> bool {
        is_narrow(owner) && self.try_set_narrow(owner)
    }

    /// As [`try_set`](Self::try_set), for an owner that [is narrow](is_narrow).
    #[inline(always)]
    pub(crate) fn try_set_narrow(self, owner: Slot) -> bool {
        self.1.try_write(|| self.0.store(owner.0 as u8, Relaxed))
    }

    /// `None` if the owner is in the wide table.
    #[inline(always)]
    pub(crate) fn get(self) -> Option<Slot> {
        Some(Slot(self.0.load(Relaxed).into())).filter(|&owner| is_narrow(owner))
    }

    /// Sends the block's free down the slow path. It must have an owner, which keeps sweeps away.
    pub(crate) fn mark_sampled(self) {
        self.0.store(SAMPLED as u8, Relaxed);
    }

    #[inline]
    pub(crate) fn is_sampled(self) -> bool {
        u32::from(self.0.load(Relaxed)) == SAMPLED
    }

    /// Call this before the block is freed or resized, when the entry is still its own (2).
    #[inline(always)]
    pub(crate) fn clear(self) {
        self.0.store(0, Relaxed);
    }
}

pub(crate) struct Owners {
    regions: LazyRegions,
    wide: LazyZeroes<LazyZeroes<AtomicU16, ENTRIES>, REGIONS>,
    /// Those of the page layer, which last for good.
    reservations: Shelf<Reservation, 0>,
    /// How many frames have ended.
    frames: AtomicUsize,
    /// How many steps of upkeep have come since then.
    unframed_steps: AtomicUsize,
    pub(crate) sweeper: Mutex<Sweeper>,
    /// How many more blocks go without a table before one is asked for again.
    to_skip: AtomicU32,
    has_warned: AtomicBool,
}

#[inline]
pub(crate) fn owners() -> &'static Owners {
    static OWNERS: ProcessWide<Owners> = process_wide(Owners::new);
    OWNERS.get()
}

impl Owners {
    fn new() -> Self {
        let (regions, wide, frames, sweeper, to_skip, has_warned) = Default::default();
        let (reservations, unframed_steps) = (Shelf::new(), AtomicUsize::new(0));
        Self { regions, wide, reservations, frames, unframed_steps, sweeper, to_skip, has_warned }
    }

    pub(crate) fn regions(&self) -> Option<Regions> {
        self.regions.get()
    }

    /// How much of the tables is in memory, in time that grows with their size.
    pub(crate) fn resident_bytes(&self) -> usize {
        self.reservations.iter_from(0).map(|(_, it)| it.pages.resident_bytes()).sum()
    }

    /// A live block's entry, and its owner, which may be no one. `None` if it has no entry.
    /// The owner means nothing if the entry [is sampled](Entry::is_sampled).
    #[inline]
    pub(crate) fn find(&self, block: *mut u8, size: usize) -> Option<(Entry, Slot)> {
        let (regions, (key, index)) = (self.regions()?, place(block, size));
        let region = locate(regions, key, false)?;
        let Region { table, sweeps, .. } = regions.at(region);
        let entry = Entry(table.get()?.at(index), sweeps);
        let byte = u32::from(entry.0.load(Relaxed));
        let Some(high) = byte.checked_sub(WIDE) else { return Some((entry, Slot(byte))) };
        let low = self.wide.get()?.at(region).get()?.at(index).load(Relaxed);
        Some((entry, Slot(high << u16::BITS | u32::from(low))))
    }

    /// Records a live block's owner. `None` if there is no memory for its table.
    #[inline]
    pub(crate) fn set(&'static self, block: *mut u8, size: usize, owner: Slot) -> Option<()> {
        let (key, index) = place(block, size);
        let regions = self.get_or_make(&self.regions, Contents::Index)?;
        let Some(number) = locate(regions, key, true) else {
            self.warn(format_args!("has no room for more than {REGIONS} tables of owners"));
            return None;
        };
        let region = regions.at(number);
        let table = self.get_or_make(&region.table, Contents::Table(number))?;
        let (byte, wide) = if is_narrow(owner) {
            (owner.0, None)
        } else {
            let wide = self.get_or_make(&self.wide, Contents::Index)?.at(number);
            let wide = self.get_or_make(wide, Contents::WideTable(number))?;
            (WIDE + (owner.0 >> u16::BITS), Some(wide))
        };
        region.sweeps.write(index / PART, || {
            wide.inspect(|wide| wide.at(index).store(owner.0 as u16, Relaxed));
            table.at(index).store(byte as u8, Relaxed);
        });
        self.note_use(table, index / PART);
        Some(())
    }

    #[inline]
    fn get_or_make<T: Zeroable, const N: usize>(
        &'static self,
        link: &LazyZeroes<T, N>,
        contents: Contents,
    ) -> Option<Zeroes<T, N>> {
        link.get().or_else(|| self.make(link, contents))
    }

    /// This waits for no lock. `None` if the system refuses.
    fn reserve<T: Zeroable, const N: usize>(
        &'static self,
        link: &LazyZeroes<T, N>,
        contents: Contents,
    ) -> Option<Zeroes<T, N>> {
        let bytes = LazyZeroes::<T, N>::LAYOUT.size();
        let mut pages = Column::try_new(bytes, Owner::TRACKER).ok()?;
        pages.grow_zeroed(bytes).then(Sweeps::prepare)?;
        let reservation = try_box(Reservation { contents, pages }, System).ok()?;
        // SAFETY: these are new zeroes that start on a page, and the shelf is never dropped.
        if unsafe { link.try_put(reservation.pages.as_ptr()) } {
            self.reservations.push(reservation);
        }
        link.get()
    }

    #[cold]
    fn make<T: Zeroable, const N: usize>(
        &'static self,
        link: &LazyZeroes<T, N>,
        contents: Contents,
    ) -> Option<Zeroes<T, N>> {
        let make = || if IS_PAGED { self.reserve(link, contents) } else { link.make() };
        let skips =
            || self.to_skip.try_update(Relaxed, Relaxed, |left| left.checked_sub(1)).is_ok();
        if !skips() && make().is_none() {
            self.to_skip.store(BLOCKS_PER_TRY, Relaxed);
            let bytes = LazyZeroes::<T, N>::LAYOUT.size();
            self.warn(format_args!("was refused {bytes} bytes for a table of owners"));
        }
        link.get()
    }

    #[cold]
    fn warn(&self, cause: std::fmt::Arguments<'_>) {
        if !self.has_warned.swap(true, Relaxed) {
            stderr::print(format_args!(
                "warning: tracking {cause}: some blocks will count under no tag, and against no \
                 budget\n"
            ));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;
    use std::ptr;

    use super::*;

    #[test]
    #[cfg(target_pointer_width = "64")]
    fn the_top_bits_of_an_address_are_ignored() {
        let at = |address| place(ptr::without_provenance_mut(address), 100);
        assert_eq!(at(0xb4ff_7fff_1234_5670), at(0x7fff_1234_5670));
    }

    #[test]
    #[cfg(target_pointer_width = "64")]
    fn regions_with_one_home_keep_their_own_owners_and_take_tables_as_they_come() {
        static OWNERS: std::sync::LazyLock<Owners> = std::sync::LazyLock::new(Owners::new);
        let blocks = [0, 1, 2].map(|lap| ptr::without_provenance_mut(lap * REGIONS * REGION + 64));
        for (block, owner) in blocks.into_iter().zip([3, 1000, 5].map(Slot)) {
            assert!(OWNERS.find(block, 1).is_none());
            OWNERS.set(block, 1, owner).unwrap();
            let committed = OWNERS.reservations.iter_from(0).map(|it| it.1.pages.committed_bytes());
            assert!(owner != Slot(3) || committed.sum::<usize>() < 3 << 20);
        }
        assert_eq!(blocks.map(|block| OWNERS.find(block, 1).unwrap().1.0), [3, 1000, 5]);
        let is_at_home = |block| Entry::find(OWNERS.regions().unwrap(), block, 1).is_some();
        assert_eq!(blocks.map(is_at_home), [true, false, false]);
    }

    #[test]
    #[cfg(target_pointer_width = "64")]
    #[cfg_attr(miri, ignore = "too slow")]
    fn a_full_index_refuses_a_new_region_and_still_finds_the_others() {
        static INDEX: LazyRegions = LazyRegions::new();
        let regions = INDEX.make().unwrap();
        let locate = |number: usize, may_add| locate(regions, number * REGION + 1, may_add);
        assert!((1..REGIONS).all(|number| locate(number, true) == Some(number)));
        assert_eq!([1, 2].map(|beyond| locate(REGIONS + beyond, true)), [Some(0), None]);
        assert_eq!(locate(REGIONS + 1, false), Some(0));
    }

    #[test]
    fn every_kind_of_slot_reads_back_and_leaves_no_trace() {
        // Only a real allocation of the test's own is sure to share its entry with no other block.
        let mut bytes = Box::new([0u128; 4]);
        let (block, size) = (bytes.as_mut_ptr().cast(), size_of_val(&*bytes));
        let owner = || owners().find(block, size).unwrap().1;
        for slot in [1, NARROW_SLOTS - 1, NARROW_SLOTS, 255, 65_535, 65_536, (1 << Slot::BITS) - 1]
        {
            owners().set(block, size, Slot(slot)).unwrap();
            let (entry, _) = owners().find(block, size).unwrap();
            assert_eq!((owner(), entry.get().is_some()), (Slot(slot), slot < NARROW_SLOTS));
            entry.clear();
            assert_eq!(owner(), Slot::NONE);
        }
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
            let count = if cfg!(miri) { 30 } else { 400 };
            for size in sizes.into_iter().flat_map(|size| [size; 9]).cycle().take(count) {
                let place = place(ptr::without_provenance_mut(address), size);
                assert!(seen.insert(place) && place.1 < ENTRIES, "{size}");
                address += size.next_multiple_of(GRANULE);
            }
        }
    }
}
