//! Boxes of trait objects, closures and slices, on every allocator.
#![forbid(unsafe_code)]

use std::alloc::Layout;
use std::any::Any;
use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};

use engine_facade::collections::Array;
use engine_facade::mem_alloc::api::{Allocator, Box, Global};
use engine_facade::mem_alloc::{
    Aligned, ArenaBox, BlockPool, DoubleStack, FrameRing, Stack, SyncPool, Tlsf, scratch,
};
use engine_facade::{Level, Mem, Tag, Tagged, unsize};

trait Named {
    fn name(&self) -> &str;
}

trait Enemy: Named {
    fn hit(&mut self) -> u32;
}

#[repr(align(64))]
struct Bat<'a> {
    health: u32,
    drops: &'a Cell<u32>,
}

impl Named for Bat<'_> {
    fn name(&self) -> &str {
        "bat"
    }
}

impl Enemy for Bat<'_> {
    fn hit(&mut self) -> u32 {
        self.health -= 1;
        self.health
    }
}

impl Drop for Bat<'_> {
    fn drop(&mut self) {
        self.drops.set(self.drops.get() + 1);
    }
}

/// It has no bytes, so its box has no block.
#[repr(align(32))]
struct Ghost;

impl Named for Ghost {
    fn name(&self) -> &str {
        "ghost"
    }
}

impl Enemy for Ghost {
    fn hit(&mut self) -> u32 {
        u32::MAX
    }
}

/// `$boxed` makes a box of `$value`, and `$kind` is that box's type for a `T`.
macro_rules! check {
    ($kind:ident, |$value:ident| $boxed:expr) => {{
        macro_rules! boxed {
            ($inner:expr) => {{
                let $value = $inner;
                unsize!($boxed)
            }};
        }
        let drops = Cell::new(0);
        let bat = |health| Bat { health, drops: &drops };

        let mut enemies: Array<$kind!(dyn Enemy)> = Array::new();
        enemies.push(boxed!(bat(3)));
        enemies.push(boxed!(Ghost));
        enemies.push(boxed!(bat(9)));
        assert!(enemies.iter_mut().map(|enemy| enemy.hit()).eq([2, u32::MAX, 8]));
        let named: $kind!(dyn Named) = unsize!(enemies.remove(0));
        assert_eq!((named.name(), drops.get()), ("bat", 0));
        assert_eq!((&raw const *named).addr() % 64, 0);
        drop((named, enemies));
        assert_eq!(drops.take(), 2);

        let mut prey = bat(5);
        let mut attack: $kind!(dyn FnMut() -> u32) = boxed!(move || Enemy::hit(&mut prey));
        let double: $kind!(dyn Fn(u32) -> u32) = boxed!(|n: u32| 2 * n);
        assert_eq!([attack(), double(attack())], [4, 6]);
        drop((attack, double));
        assert_eq!(drops.take(), 1);

        let swarm: $kind!([Bat<'_>]) = boxed!([bat(1), bat(2)]);
        let none: $kind!([Bat<'_>]) = boxed!([0; 0].map(bat));
        assert_eq!((swarm.len(), swarm[1].health, none.len()), (2, 2, 0));
        let unwound = catch_unwind(AssertUnwindSafe(move || {
            let _held = (swarm, none);
            if cfg!(panic = "unwind") {
                std::panic::resume_unwind(std::boxed::Box::new(()));
            }
        }));
        assert_eq!((unwound.is_err(), drops.take()), (cfg!(panic = "unwind"), 2));

        let any: $kind!(dyn Any) = boxed!(String::from("loot"));
        assert_eq!(any.downcast_ref::<String>().unwrap(), "loot");
    }};
}

macro_rules! in_box {
    ($type:ty) => { Box<$type, _> };
}

macro_rules! in_arena {
    ($type:ty) => { ArenaBox<'_, $type> };
}

fn check_allocator(allocator: &dyn Allocator) {
    check!(in_box, |value| Box::new_in(value, allocator));
}

#[test]
fn an_arenas_own_box_holds_any_unsized_value() {
    let (mut stack, mut double, ring) = (Stack::new(), DoubleStack::new(), FrameRing::<2>::new());
    check!(in_arena, |value| stack.alloc_box(value));
    stack.scope(|scope| check!(in_arena, |value| scope.alloc_box(value)));
    let (_, top) = double.split();
    check!(in_arena, |value| top.alloc_box(value));
    check!(in_arena, |value| ring.alloc_box(value));
    check!(in_arena, |value| ring.lanes().lane().alloc_box(value));
}

#[test]
fn a_box_on_any_arena_holds_any_unsized_value() {
    let (mut stack, mut double, ring) = (Stack::new(), DoubleStack::new(), FrameRing::<2>::new());
    check_allocator(&&stack);
    stack.scope(|scope| check_allocator(&&*scope));
    let (bottom, top) = double.split();
    check_allocator(&&bottom);
    check_allocator(&&top);
    check_allocator(&&*scratch());
    check_allocator(&&ring);
    check_allocator(&&ring.lanes().lane());
}

#[test]
fn every_block_goes_back_to_an_allocator_that_frees() {
    let block = Layout::new::<[Bat<'_>; 2]>();
    let (blocks, shared) = (BlockPool::with_capacity(block, 4), SyncPool::with_capacity(block, 4));
    let heap = Tlsf::with_capacity(1 << 16);
    let unused = heap.stats().used;
    check!(in_box, |value| blocks.alloc_box(value));
    check!(in_box, |value| heap.alloc_box(value));
    check_allocator(&&blocks);
    check_allocator(&&shared);
    check_allocator(&&heap);
    check_allocator(&Aligned::new(&heap, 8));
    check_allocator(&Tagged::new(Tag::new("unsized boxes"), &heap));
    check_allocator(&Global);
    assert_eq!((blocks.len(), shared.len(), heap.stats().used), (0, 0, unused));
}

#[test]
fn a_mem_counts_the_whole_value_and_a_level_waits_for_its_box() {
    let mut level = Level::with_capacity(1 << 16);
    for mem in [Mem::new("unsized in a mem"), level.mem("unsized in a level")] {
        check!(in_box, |value| Box::new_in(value, mem.clone()));
        assert_eq!(mem.usage().live, 0);
        let kept: Box<dyn Any, Mem> = unsize!(Box::new_in([0u8; 100], mem.clone()));
        assert_eq!(mem.usage().live, size_of_val(&*kept));
    }
    let kept: Box<dyn Enemy, Mem> = unsize!(Box::new_in(Ghost, level.mem("unsized in a level")));
    assert!(level.unload().is_err());
    drop(kept);
    level.unload().unwrap();
}
