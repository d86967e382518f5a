//! Gives one of hashbrown's tables a new seed, which hashbrown has no call for.
//!
//! The entries wait in a block from the table's own allocator meanwhile, so the table need not
//! grow.
//!
//! Invariants:
//! 1. A `Waiting`'s block has its `layout`, and came from its table's allocator.
//! 2. A table's hasher is replaced only if it is a `DefaultHashBuilder` that lies within the table,
//!    and the table is borrowed exclusively. hashbrown is safe with hashes that change.

use core::hash::{BuildHasher, Hash};
use core::ptr::{self, NonNull};

use mem_alloc::api::{Allocator, Layout};

use super::hasher::DefaultHashBuilder;
use crate::elements::Unread;

/// What hashbrown's map and set have in common.
pub(super) trait Table {
    type Entry;
    type Hasher;

    fn len(&self) -> usize;
    fn hasher(&self) -> &Self::Hasher;
    fn allocator(&self) -> &impl Allocator;
    fn drain(&mut self) -> impl Iterator<Item = Self::Entry>;
    fn put(&mut self, entry: Self::Entry);
    /// Does nothing if the allocator refuses.
    fn ask_for_room(&mut self, additional: usize);
}

macro_rules! impl_tables {
    ($($table:ident<$($param:ident),*>, $entry:ty, $insert:expr;)*) => {$(
        impl<$($param,)* S: BuildHasher, A: Allocator> Table for hashbrown::$table<$($param,)* S, A>
        where
            K: Eq + Hash,
        {
            type Entry = $entry;
            type Hasher = S;

            fn len(&self) -> usize {
                self.len()
            }

            fn hasher(&self) -> &S {
                self.hasher()
            }

            fn allocator(&self) -> &impl Allocator {
                self.allocator()
            }

            fn drain(&mut self) -> impl Iterator<Item = $entry> {
                self.drain()
            }

            fn put(&mut self, entry: $entry) {
                $insert(self, entry);
            }

            fn ask_for_room(&mut self, additional: usize) {
                _ = self.try_reserve(additional);
            }
        }
    )*};
}

impl_tables! {
    HashMap<K, V>, (K, V), |map: &mut Self, (key, value)| map.insert(key, value);
    HashSet<K>, K, Self::insert;
}

/// Whether a hasher of this type can be given a new seed. The compiler knows the answer.
#[inline(always)]
pub(super) fn has_seed<S>() -> bool {
    typeid::of::<S>() == typeid::of::<DefaultHashBuilder>()
}

/// Frees the block that the entries waited in, even if a key's `Hash` panics.
struct Waiting<'a, T: Table> {
    table: &'a mut T,
    block: NonNull<T::Entry>,
    layout: Layout,
}

impl<T: Table> Drop for Waiting<'_, T> {
    fn drop(&mut self) {
        // SAFETY: (1).
        unsafe { self.table.allocator().deallocate(self.block.cast(), self.layout) }
    }
}

/// Rehashes every entry with `seed`, and grows the table if it has less than `room`. Does nothing if
/// the hasher has no seed or the allocator refuses. If a key's `Hash` or `Eq` panics, the entries
/// that are not yet back are dropped, as when hashbrown rehashes in place.
pub(super) fn reseed<T: Table>(table: &mut T, seed: u64, room: usize) {
    let len = table.len();
    let (Some(offset), Ok(layout)) = (seed_offset(table), Layout::array::<T::Entry>(len)) else {
        return;
    };
    let Ok(block) = table.allocator().allocate(layout) else { return };
    let waiting = Waiting { table, block: block.cast(), layout };
    let mut moved = 0;
    for entry in waiting.table.drain().take(len) {
        // SAFETY: the block has room for `len` entries (1).
        unsafe { waiting.block.add(moved).write(entry) };
        moved += 1;
    }
    // SAFETY: so many entries were just moved to the block, which is freed after them (1). The
    // offset is that of a `DefaultHashBuilder` in the table (2).
    let mut entries = unsafe {
        let hasher = ptr::from_mut(waiting.table).byte_add(offset).cast::<DefaultHashBuilder>();
        hasher.write(DefaultHashBuilder::with_seed(seed));
        Unread::new(waiting.block, moved)
    };
    waiting.table.ask_for_room(room);
    while let Some(entry) = entries.pop_front() {
        waiting.table.put(entry);
    }
}

/// Where in the table its hasher lies, if it meets invariant 2.
fn seed_offset<T: Table>(table: &T) -> Option<usize> {
    let offset = ptr::from_ref(table.hasher()).addr().checked_sub(ptr::from_ref(table).addr())?;
    let is_within = offset + size_of::<T::Hasher>() <= size_of::<T>();
    (has_seed::<T::Hasher>() && is_within).then_some(offset)
}
