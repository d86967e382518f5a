//! Awkward element types. None owns heap memory, so a test may leak them.

use std::cell::{Cell, RefCell};
use std::cmp::Ordering;
use std::fmt::Debug;

thread_local! {
    /// Whether each `Counted` ever made on this thread is alive.
    static ALIVE: RefCell<Vec<bool>> = const { RefCell::new(Vec::new()) };
    static LIVE: Cell<usize> = const { Cell::new(0) };
    static FUSE: Cell<Option<usize>> = const { Cell::new(None) };
}

/// How many `Counted` and `CountedUnit` values are alive on this thread.
pub fn live() -> usize {
    LIVE.get()
}

/// Makes the `nth` `new`, `clone`, `eq`, `cmp` or `drop` of a counted value from now panic, counting
/// from 0. Returns what was left of the last fuse: `None` if it went off.
pub fn fuse(nth: Option<usize>) -> Option<usize> {
    FUSE.replace(nth)
}

fn burn_fuse() {
    if let Some(left) = FUSE.get() {
        FUSE.set(left.checked_sub(1));
        if left == 0 {
            // Skips the panic hook, which would print.
            std::panic::resume_unwind(Box::new("fuse"));
        }
    }
}

pub trait Element: Clone + Debug + PartialEq {
    fn new(key: u8) -> Self;

    /// The key it was made with, or 0 if it has no room for one.
    fn key(&self) -> u8;
}

impl Element for u8 {
    fn new(key: u8) -> Self {
        key
    }

    fn key(&self) -> u8 {
        *self
    }
}

#[derive(Clone, Debug, PartialEq)]
#[repr(align(256))]
pub struct OverAligned(u8);

impl Element for OverAligned {
    fn new(key: u8) -> Self {
        Self(key)
    }

    fn key(&self) -> u8 {
        assert!(std::hint::black_box(std::ptr::from_ref(self)).is_aligned());
        self.0
    }
}

/// A zero-sized value that is counted, and obeys the [`fuse`].
#[derive(Debug)]
pub struct CountedUnit(());

impl Element for CountedUnit {
    fn new(_: u8) -> Self {
        burn_fuse();
        LIVE.set(live() + 1);
        Self(())
    }

    fn key(&self) -> u8 {
        0
    }
}

impl Clone for CountedUnit {
    fn clone(&self) -> Self {
        Self::new(0)
    }
}

impl PartialEq for CountedUnit {
    fn eq(&self, _: &Self) -> bool {
        burn_fuse();
        true
    }
}

impl Drop for CountedUnit {
    fn drop(&mut self) {
        LIVE.set(live().checked_sub(1).expect("more values dropped than made"));
        burn_fuse();
    }
}

/// A counted value that also panics if it is read or dropped after its drop.
#[derive(Debug)]
pub struct Counted {
    unit: CountedUnit,
    id: usize,
    key: u8,
}

impl Element for Counted {
    fn new(key: u8) -> Self {
        let unit = CountedUnit::new(key);
        ALIVE.with_borrow_mut(|alive| {
            alive.push(true);
            Self { unit, id: alive.len() - 1, key }
        })
    }

    fn key(&self) -> u8 {
        assert!(ALIVE.with_borrow(|alive| alive[self.id]), "read after its drop");
        self.key
    }
}

impl Clone for Counted {
    fn clone(&self) -> Self {
        Self::new(self.key())
    }
}

impl PartialEq for Counted {
    fn eq(&self, other: &Self) -> bool {
        self.unit == other.unit && self.key() == other.key()
    }
}

impl Eq for Counted {}

impl Ord for Counted {
    fn cmp(&self, other: &Self) -> Ordering {
        burn_fuse();
        self.key().cmp(&other.key())
    }
}

impl PartialOrd for Counted {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        let was_alive = ALIVE.with_borrow_mut(|alive| std::mem::take(&mut alive[self.id]));
        assert!(was_alive, "dropped twice");
    }
}
