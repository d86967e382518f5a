//! Statics that are one for the whole process.
//!
//! Invariants:
//! 1. The anchor's `values` is a chain of `Entry`.
//! 2. An entry's `value` is of the type that its `id` was made from, and is never freed once the
//!    entry is on the chain.
//! 3. `found` is null or such a value, of type `T`.

use core::any::type_name;
use core::ptr::{self, NonNull};
use core::sync::atomic::AtomicPtr;
use core::sync::atomic::Ordering::{Acquire, Release};
use std::alloc::{Layout, handle_alloc_error};
use std::hash::{DefaultHasher, Hash, Hasher};

use super::anchor::Anchor;
use crate::api::{Box, try_box_with};
use crate::os::system::System;

struct Entry {
    #[cfg_attr(loom, expect(dead_code, reason = "a model looks up no entry"))]
    id: u64,
    value: NonNull<()>,
}

// SAFETY: only a `ProcessWide<T>` reaches the value (2), and it asks for `T: Sync`.
unsafe impl Sync for Entry {}

/// A static whose value is the same in every copy of Keel in the process, and outlasts them all.
///
/// The value is made at its first use, in the system allocator's memory, so a global allocator may
/// use this. Threads that race may each make one; all but one of those are dropped unused.
#[derive(Debug)]
pub struct ProcessWide<T> {
    name: &'static str,
    make: fn() -> T,
    found: AtomicPtr<T>,
}

impl<T: Send + Sync + 'static> ProcessWide<T> {
    /// # Safety
    ///
    /// No other type with the same path, size and alignment is used with this `name`. The value
    /// never points at code or constants that can be unloaded before it is next used.
    pub const unsafe fn new(name: &'static str, make: fn() -> T) -> Self {
        Self { name, make, found: AtomicPtr::new(ptr::null_mut()) }
    }

    /// The value. Once this copy has found it, that is one load.
    #[inline]
    pub fn get(&self) -> &'static T {
        // SAFETY: invariant 3.
        unsafe { self.found.load(Acquire).as_ref() }.unwrap_or_else(|| self.find())
    }

    #[cold]
    #[inline(never)]
    fn find(&self) -> &'static T {
        let id = id_of(self.name, type_name::<T>(), Layout::new::<T>());
        let mut made = None;
        let mut make = || {
            let value = try_box_with(self.make, System)?;
            made = NonNull::new(Box::into_raw_with_allocator(value).0);
            Some(Entry { id, value: made?.cast() })
        };
        let entry = find_or_push(id, &mut make);
        let value = entry.unwrap_or_else(|| handle_alloc_error(Layout::new::<T>())).value.cast();
        self.found.store(value.as_ptr(), Release);
        // SAFETY: a value whose entry lost the race was never shared. The other is a `T` (2).
        unsafe {
            if let Some(unused) = made.filter(|&made| made != value) {
                drop(Box::from_raw_in(unused.as_ptr(), System));
            }
            value.as_ref()
        }
    }
}

/// A `TypeId` would differ between copies that were built with other features or flags.
#[inline(never)]
fn id_of(name: &str, type_name: &str, layout: Layout) -> u64 {
    let mut hasher = DefaultHasher::new();
    (name, type_name, layout).hash(&mut hasher);
    hasher.finish()
}

/// It is not generic, so a program has one copy of it however many values there are.
#[inline(never)]
fn find_or_push(id: u64, make: &mut dyn FnMut() -> Option<Entry>) -> Option<&'static Entry> {
    cfg_select! {
        // loom's atomics last for one run of a model, so no anchor can hold them.
        loom => {
            let _ = (id, make, &Anchor::get().values);
            unreachable!("a model has no process-wide values")
        }
        _ => {
            // SAFETY: invariant 1.
            let entries = unsafe { super::chain::Chain::at(&Anchor::get().values) };
            let entry = entries.find_or_push(|entry: &Entry| entry.id == id, make);
            // A leak checker searches statics but not the anchor's page, so a static repeats its
            // first link. Threads that race to write it each look again whether they wrote the newest.
            #[used]
            static FIRST: AtomicPtr<()> = AtomicPtr::new(ptr::null_mut());
            loop {
                let first = Anchor::get().values.load(Acquire);
                if FIRST.swap(first, core::sync::atomic::Ordering::AcqRel) == first {
                    return entry;
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    use super::*;

    fn counter(name: &'static str) -> ProcessWide<AtomicUsize> {
        // SAFETY: the type is std's, and points at nothing.
        unsafe { ProcessWide::new(name, AtomicUsize::default) }
    }

    #[test]
    fn statics_of_one_name_and_type_share_a_value() {
        counter("ants").get().store(7, Relaxed);
        assert_eq!([counter("ants"), counter("bees")].map(|one| one.get().load(Relaxed)), [7, 0]);
        // SAFETY: as above.
        assert_eq!(*unsafe { ProcessWide::new("ants", || 3usize) }.get(), 3);
    }

    #[test]
    fn a_value_that_loses_the_race_is_dropped() {
        static DROPS: AtomicUsize = AtomicUsize::new(0);
        struct Racer(&'static str);

        impl Drop for Racer {
            fn drop(&mut self) {
                DROPS.fetch_add(1, Relaxed);
            }
        }

        fn racer(make: fn() -> Racer) -> &'static Racer {
            // SAFETY: the name is this test's, whose constants are never unloaded.
            unsafe { ProcessWide::new("racer", make) }.get()
        }

        let overtaken = racer(|| {
            racer(|| Racer("winner"));
            Racer("loser")
        });
        assert_eq!((overtaken.0, DROPS.load(Relaxed)), ("winner", 1));
    }
}
