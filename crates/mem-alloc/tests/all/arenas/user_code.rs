//! Initialisers, iterators, `Display` and `Drop` that fail, lie or use the same arena.

use std::cell::Cell;
use std::error::Error;
use std::fmt;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

use mem_alloc::{AllocError, AllocErrorKind, ArenaBox};

use super::every::{every_arena, every_upward_arena};

#[track_caller]
fn panic_of<R>(body: impl FnOnce() -> R) -> String {
    let payload = catch_unwind(AssertUnwindSafe(body)).err().expect("it did not panic");
    let literal = payload.downcast_ref::<&str>().map(|text| text.to_string());
    literal.or(payload.downcast_ref().cloned()).unwrap()
}

/// Counts its drops in `DROPS`.
struct Counted {
    panics: bool,
}

thread_local!(static DROPS: Cell<usize> = const { Cell::new(0) });

impl Drop for Counted {
    fn drop(&mut self) {
        DROPS.set(DROPS.get() + 1);
        assert!(!self.panics, "in drop");
    }
}

fn counted(_: usize) -> Counted {
    Counted { panics: false }
}

/// An iterator whose `len` is the second field, whatever it yields.
struct Lying(Range<usize>, usize);

impl Iterator for Lying {
    type Item = Counted;

    fn next(&mut self) -> Option<Counted> {
        self.0.next().map(counted)
    }
}

impl ExactSizeIterator for Lying {
    fn len(&self) -> usize {
        self.1
    }
}

#[test]
#[cfg_attr(panic = "abort", ignore = "needs unwinding")]
fn initialiser_that_fails_36_times_takes_no_memory() {
    every_arena!(4096, |arena| {
        for _ in 0..if cfg!(miri) { 5 } else { 36 } {
            let failed = arena.try_alloc_with::<[u8; 999], Box<dyn Error>>(|| Err("no".into()));
            assert_eq!(failed.unwrap_err().to_string(), "no");
        }
        assert_eq!(panic_of(|| arena.alloc_with::<u64>(|| panic!("no"))), "no");
        assert_eq!((arena.stats().used, arena.stats().peak), (0, 1000));
    });
}

#[test]
fn initialiser_may_allocate_and_its_blocks_outlive_its_failure() {
    every_arena!(256, |arena| {
        let mut inner = Vec::new();
        let outer = arena.alloc_with(|| {
            inner.push(arena.alloc(1u64));
            2u64
        });
        let failed = arena.try_alloc_with::<u64, AllocError>(|| {
            inner.push(arena.alloc(3u64));
            Err(arena.try_alloc([0u8; 300]).unwrap_err().without_value())
        });
        assert_eq!(failed.unwrap_err().kind(), AllocErrorKind::Full);
        arena.alloc([u64::MAX; 4]);
        assert_eq!((*inner[0], *outer, *inner[1]), (1, 2, 3));
    });
}

#[test]
fn iterator_may_allocate() {
    every_arena!(256, |arena| {
        let values = arena.alloc_iter((0..5u32).map(|number| &*arena.alloc(number)));
        assert_eq!(values, [&0, &1, &2, &3, &4]);
    });
}

#[test]
fn display_may_allocate_and_wastes_linear_room() {
    const PIECES: usize = if cfg!(miri) { 4 } else { 100 };
    every_arena!(4096, |arena| {
        let inner = std::cell::RefCell::new(Vec::new());
        let shown = fmt::from_fn(|f| {
            (0..PIECES).try_for_each(|number| {
                let piece = &*arena.alloc_fmt(format_args!("é{number:02}"));
                inner.borrow_mut().push(piece);
                f.write_str(piece)
            })
        });
        let text = arena.alloc_fmt(format_args!("{shown}"));
        let expected: Vec<_> = (0..PIECES).map(|number| format!("é{number:02}")).collect();
        assert_eq!(*inner.borrow(), expected);
        assert_eq!(*text, expected.concat());
    });
}

#[test]
#[cfg_attr(panic = "abort", ignore = "needs unwinding")]
fn display_that_fails_or_hides_a_refusal_leaves_no_text() {
    every_arena!(16, |arena| {
        let hiding = fmt::from_fn(|f| f.write_str("longer than the arena").or(f.write_str("b")));
        assert_eq!(arena.try_alloc_fmt(format_args!("a{hiding}")).unwrap_err().size(), 22);
        let failing = fmt::from_fn(|_| Err(fmt::Error));
        assert!(panic_of(|| arena.alloc_fmt(format_args!("a{failing}"))).contains("of its own"));
        let panicking = fmt::from_fn(|_| panic!("no"));
        assert_eq!(panic_of(|| arena.alloc_fmt(format_args!("a{panicking}"))), "no");
        assert_eq!(arena.stats().used, 0);
    });
}

#[test]
#[cfg_attr(panic = "abort", ignore = "needs unwinding")]
fn panic_halfway_through_a_slice_drops_only_built_values_once() {
    every_arena!(64, |arena| {
        let values = (0..10).map(|index| if index < 4 { counted(index) } else { panic!("no") });
        assert_eq!(panic_of(|| arena.alloc_box_iter(values)), "no");
        assert_eq!((DROPS.take(), arena.stats().used), (4, 0));
    });
}

#[test]
#[cfg_attr(panic = "abort", ignore = "needs unwinding")]
fn iterator_with_a_wrong_length_neither_overruns_nor_leaves_a_gap() {
    every_arena!(64, |arena| {
        assert!(panic_of(|| arena.alloc_box_iter(Lying(0..20, 8))).contains("longer than"));
        assert_eq!((DROPS.take(), arena.stats().used), (9, 0));
        assert_eq!(arena.alloc_box_iter(Lying(0..3, 50)).len(), 3);
        assert_eq!(DROPS.take(), 3);
    });
    every_upward_arena!(64, |arena| {
        drop(arena.alloc_box_iter(Lying(0..3, 50)));
        assert_eq!((DROPS.take(), arena.stats().used), (3, 8));
        drop(arena.alloc_box_iter(Lying(0..3, 7).map(|_| 7u64)));
        assert_eq!((DROPS.take(), arena.stats().used), (3, 32));
    });
}

#[test]
#[cfg_attr(panic = "abort", ignore = "needs unwinding")]
fn panic_in_the_iterators_drop_still_drops_the_values() {
    every_arena!(64, |arena| {
        let captured = Counted { panics: true };
        let values = (0..3).map(move |index| {
            let _ = &captured;
            counted(index)
        });
        assert_eq!(panic_of(|| arena.alloc_box_iter(values)), "in drop");
        assert_eq!((DROPS.take(), arena.stats().used), (4, 0));
    });
}

#[test]
#[cfg_attr(panic = "abort", ignore = "needs unwinding")]
fn box_drops_its_values_once_unless_moved_out_or_forgotten() {
    every_arena!(64, |arena| {
        let moved = ArenaBox::into_inner(arena.alloc_box(counted(0)));
        std::mem::forget(arena.alloc_box(counted(0)));
        assert_eq!(DROPS.take(), 0);
        drop((moved, arena.alloc_box(counted(0))));
        assert_eq!(DROPS.take(), 2);
        let values = arena.alloc_box_iter([false, true, false].map(|panics| Counted { panics }));
        assert_eq!((panic_of(|| drop(values)).as_str(), DROPS.take()), ("in drop", 3));
    });
}

#[test]
fn zero_sized_values_are_each_dropped_once() {
    struct Unit;
    impl Drop for Unit {
        fn drop(&mut self) {
            DROPS.set(DROPS.get() + 1);
        }
    }
    every_arena!(0, |arena| {
        drop((arena.alloc_box(Unit), arena.alloc_box_iter((0..5).map(|_| Unit))));
        assert_eq!(DROPS.take(), 6);
    });
}

#[test]
#[cfg_attr(panic = "abort", ignore = "needs unwinding")]
fn plain_form_panics_with_the_error_of_its_try_form() {
    every_arena!(8, |arena| {
        let message = arena.try_alloc([0u8; 9]).unwrap_err().to_string();
        assert!(message.contains("is full: asked for 9 bytes aligned to 1, 8 of 8 left"));
        assert_eq!(panic_of(|| arena.alloc([0u8; 9])), message);
        assert_eq!(panic_of(|| arena.alloc_with(|| [0u8; 9])), message);
        assert_eq!(panic_of(|| arena.alloc_str("123456789")), message);
        assert_eq!(panic_of(|| arena.alloc_box_iter((0..9).map(counted))), message);
        assert_eq!(DROPS.take(), 0);
    });
}
