//! What Rust's aliasing rules let a program do with Keel's pointers and references. These tests
//! check values anywhere, but only Miri sees the faults that they are written for.

use std::alloc::{GlobalAlloc, Layout};
use std::ptr::{self, NonNull};

use engine_facade::collections::{
    Array, ChainedMap, FixedMap, List, SinglyList, TreeMap, VirtualVec,
};
use engine_facade::mem_alloc::api::{Allocator, Box, Global, Refused};
use engine_facade::mem_alloc::{
    Aligned, BlockPool, DoubleStack, FrameRing, GlobalHeap, Pool, Stack, StaticBuffer, StaticHeap,
    SyncPool, Tlsf,
};
use engine_facade::mem_defrag::{Budget, Heap, SharedHeap};
use engine_facade::{Level, Mem};

/// Runs `$test` on every allocator that takes blocks of `$bytes`, aligned to 64.
macro_rules! on_every_allocator {
    ($bytes:expr, $test:ident) => {{
        static BYTES: StaticBuffer<{ 4 * $bytes + 1024 }> = StaticBuffer::new();
        let (room, block) = (8 * $bytes + 1024, Layout::from_size_align($bytes, 64).unwrap());
        $test(&Stack::with_capacity(room));
        Stack::with_capacity(room).scope(|scope| $test(&*scope));
        $test(&DoubleStack::with_capacity(room).split().0);
        $test(&DoubleStack::with_capacity(room).split().1);
        $test(&FrameRing::<1>::with_capacity(room));
        $test(&FrameRing::<1>::with_capacity(room).lanes().lane());
        $test(&BlockPool::with_capacity(block, 3));
        $test(&SyncPool::with_capacity(block, 3));
        $test(&Tlsf::with_capacity(room));
        $test(&Aligned::new(Global, 1));
        $test(&ByName(StaticHeap::new(&BYTES)));
        $test(&ByName(GlobalHeap::new()));
        $test(&Mem::new("aliasing"));
        $test(&Level::with_capacity(room).mem("aliasing"));
    }};
}

/// A global allocator that is called directly. No test asks it for 0 bytes or a new alignment.
struct ByName<H>(H);

fn block_at(start: *mut u8, layout: Layout) -> Result<NonNull<[u8]>, Refused> {
    NonNull::new(ptr::slice_from_raw_parts_mut(start, layout.size())).ok_or(Refused)
}

// SAFETY: every call goes to the heap, whose blocks lie outside it.
unsafe impl<H: GlobalAlloc> Allocator for ByName<H> {
    fn allocate(&self, layout: Layout) -> Result<NonNull<[u8]>, Refused> {
        assert_ne!(layout.size(), 0);
        // SAFETY: the size is not 0.
        block_at(unsafe { self.0.alloc(layout) }, layout)
    }

    unsafe fn deallocate(&self, block: NonNull<u8>, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { self.0.dealloc(block.as_ptr(), layout) }
    }

    unsafe fn grow(
        &self,
        block: NonNull<u8>,
        old: Layout,
        new: Layout,
    ) -> Result<NonNull<[u8]>, Refused> {
        assert!(new.size() != 0 && new.align() == old.align());
        // SAFETY: the caller's promise, and `new` is a layout that `realloc` can give.
        block_at(unsafe { self.0.realloc(block.as_ptr(), old, new.size()) }, new)
    }

    unsafe fn shrink(
        &self,
        block: NonNull<u8>,
        old: Layout,
        new: Layout,
    ) -> Result<NonNull<[u8]>, Refused> {
        // SAFETY: the caller's promise, and our `grow` takes any size.
        unsafe { self.grow(block, old, new) }
    }
}

/// Takes a block through `sizes`. Each call gets a pointer that was made from a reference, as one
/// from `Box::leak` is, and so reaches no byte beyond the size that was asked for.
fn resize_through_references(allocator: &impl Allocator, sizes: &[usize], align: usize) {
    let mut old = Layout::from_size_align(sizes[0], align).unwrap();
    let mut block = allocator.allocate(old).unwrap().cast::<u8>();
    for (&size, fill) in sizes[1..].iter().chain(&[0]).zip(1..) {
        let new = Layout::from_size_align(size, align).unwrap();
        // SAFETY: the block is live with the old layout, and is written before it is read.
        unsafe {
            block.write_bytes(fill, old.size());
            let narrow = NonNull::from(NonNull::slice_from_raw_parts(block, old.size()).as_mut());
            block = match size {
                0 => return allocator.deallocate(narrow.cast(), old),
                _ if size < old.size() => allocator.shrink(narrow.cast(), old, new).unwrap().cast(),
                _ => allocator.grow(narrow.cast(), old, new).unwrap().cast(),
            };
            assert_eq!([block.read(), block.add(size.min(old.size()) - 1).read()], [fill; 2]);
        }
        old = new;
    }
}

#[test]
fn small_block_is_resized_freed_and_used_again_through_a_pointer_to_itself_alone() {
    fn check(allocator: impl Allocator) {
        for align in [1, 64] {
            resize_through_references(&allocator, &[1, 3, 100, 9, 1], align);
            resize_through_references(&allocator, &[15, 128], align);
        }
    }
    on_every_allocator!(128, check);
}

#[test]
fn large_block_is_resized_freed_and_used_again_through_a_pointer_to_itself_alone() {
    fn check(allocator: impl Allocator) {
        resize_through_references(&allocator, &[40_000, 90_000, 50_000], 8);
        resize_through_references(&allocator, &[90_000], 8);
    }
    on_every_allocator!(90_000, check);
}

/// A reference that is an argument, or a field of one, must stay valid until the call returns.
#[test]
fn block_is_used_again_within_the_call_that_was_given_its_owner() {
    fn replace<T>(owner: T, make: impl FnOnce() -> T) -> T {
        drop(owner);
        make()
    }

    fn check(allocator: impl Allocator) {
        let allocator = &allocator;
        let boxed = |value: u64| Box::new_in(value, allocator);
        assert_eq!(*replace(boxed(1), || boxed(2)), 2);
        let values = |value: u64| Array::from_slice_in(&[value], allocator).into_iter();
        assert!(replace(values(1), || values(2)).eq([2]));
    }
    on_every_allocator!(128, check);

    let heap = SharedHeap::with_capacity(64);
    assert_eq!(*replace(heap.alloc(1u64), || heap.alloc(2)).read(), 2);
    let shared = heap.alloc(1u64).into_shared();
    let write_and_read = || {
        *shared.write() += 1;
        shared.read()
    };
    assert_eq!(*replace(shared.read(), write_and_read), 2);
    assert_eq!(*replace(shared.write(), || shared.write()), 2);
}

/// Enough for a tree of several nodes.
const LEN: u32 = 70;

/// Holds all the references at once, and writes through them after the iterator has gone.
fn double_all<'a>(values: impl Iterator<Item = &'a mut u32>) {
    Vec::from_iter(values).into_iter().for_each(|value| *value *= 2);
}

#[test]
fn references_from_an_iterator_stay_valid_as_it_goes_on() {
    const DOUBLED: u32 = LEN * (LEN - 1);
    macro_rules! check {
        ($container:expr, $values_mut:ident, $values:ident) => {{
            let mut container = $container;
            double_all(container.$values_mut());
            assert_eq!(container.$values().sum::<u32>(), DOUBLED);
        }};
    }
    let pairs = || (0..LEN).map(|number| (number, number));
    check!(List::from_iter(0..LEN), iter_mut, iter);
    check!(SinglyList::from_iter(0..LEN), iter_mut, iter);
    check!(FixedMap::<_, _>::from_iter(pairs()), values_mut, values);
    check!(ChainedMap::<_, _>::from_iter(pairs()), values_mut, values);
    let mut pool = Pool::with_capacity(LEN as usize);
    (0..LEN).for_each(|number| _ = pool.insert(number));
    check!(pool, values_mut, values);

    // The two ends meet within one node, and a range searches among keys whose values are lent.
    let mut tree = TreeMap::<_, _>::from_iter(pairs());
    let mut range = tree.range_mut(0..LEN);
    let from_both_ends = |turn| if turn % 2 == 0 { range.next() } else { range.next_back() };
    double_all((0..).map_while(from_both_ends).map(|(_, value)| value));
    assert_eq!(tree.values().sum::<u32>(), DOUBLED);
    check!(TreeMap::<_, _>::from_iter(pairs()), values_mut, values);
}

#[test]
fn pointer_to_a_value_that_never_moves_outlasts_changes_to_its_neighbours() {
    let (mut map, mut pool) = (ChainedMap::new(), Pool::with_capacity(32));
    let (mut list, mut vector) = (List::from([0u32]), VirtualVec::from([0u32]));
    let first = pool.insert(0u32);
    let pointers = [
        ptr::from_mut(map.entry(0).or_insert(0u32)),
        ptr::from_mut(&mut pool[first]),
        ptr::from_mut(list.front_mut().unwrap()),
        vector.as_mut_ptr(),
    ];
    for number in 1..=20 {
        map.insert(number, number);
        let key = pool.insert(number);
        list.push_front(number);
        list.push_back(number);
        vector.push(number);
        if number % 2 == 0 {
            map.remove(&number);
            pool.remove(key);
            list.pop_back();
            vector.pop();
        }
        // SAFETY: the values are live, have not moved, and are not borrowed.
        pointers.into_iter().for_each(|value| unsafe { *value += 1 });
    }
    assert_eq!([map[&0], pool[first], *list.iter().nth(20).unwrap(), vector[0]], [20; 4]);
}

#[test]
fn pointer_to_a_pinned_block_outlasts_borrows_of_it_and_steps_around_it() {
    let mut heap = Heap::with_capacity(256);
    let [hole, pinned, _] = [0u32; 3].map(|value| heap.alloc(value));
    heap.pin(pinned).unwrap();
    let value = heap.address(pinned).unwrap();
    heap.free(hole).unwrap();
    heap[pinned] += 1;
    assert_eq!(heap.defragment(Budget::UNLIMITED).moves, 1);
    // SAFETY: the block is pinned, and is not borrowed.
    unsafe { *value.as_ptr() += 1 };
    assert_eq!(heap[pinned], 2);

    let heap = SharedHeap::with_capacity(256);
    let [hole, mut pinned, _mover] = [0u32; 3].map(|value| heap.alloc(value));
    let value = pinned.pin();
    drop(hole);
    *pinned.write() += 1;
    assert_eq!(heap.defragment(Budget::UNLIMITED).moves, 1);
    // SAFETY: the block is pinned, and has no guard.
    unsafe { *value.as_ptr() += 1 };
    assert_eq!(*pinned.read(), 2);
}
