//! Uses the library's pointers as C does, but from Rust, so that Miri can follow them. The programs
//! in `tests/` check the rest of its behaviour.

use std::ffi::{CStr, c_char, c_void};
use std::mem::{self, MaybeUninit};
use std::{ptr, slice, thread};

use crate::keel_status::*;
use crate::*;

const EVERYTHING: keel_budget = keel_budget { bytes: usize::MAX, moves: 0, nanoseconds: 0 };

fn name(text: &'static CStr) -> keel_name {
    // SAFETY: a name is a pointer to such text.
    unsafe { mem::transmute(text.as_ptr()) }
}

/// The result of a call that must succeed.
#[track_caller]
fn made<T>(call: impl FnOnce(Option<&mut MaybeUninit<T>>) -> keel_status) -> T {
    let mut out = MaybeUninit::uninit();
    assert_eq!(call(Some(&mut out)), KEEL_OK);
    // SAFETY: a call that succeeds writes its result.
    unsafe { out.assume_init() }
}

/// Bytes that the library gave out. Each test uses them only while the header says that they last.
#[derive(Clone, Copy)]
struct Block(*mut c_void, usize);

impl Block {
    fn fill(self, byte: u8) -> Self {
        assert!(!self.0.is_null());
        // SAFETY: the block lasts.
        unsafe { self.0.cast::<u8>().write_bytes(byte, self.1) };
        self
    }

    fn holds(self, byte: u8) -> bool {
        // SAFETY: the block lasts, and was filled.
        unsafe { slice::from_raw_parts(self.0.cast::<u8>(), self.1) == vec![byte; self.1] }
    }
}

/// Takes 16 bytes from the room that an arena has lent, as `keel_bump` in the header does.
fn bump<Arena>(arena: Arena) -> Block {
    #[repr(C)]
    struct Room(u64, *mut u8, *mut u8);
    #[repr(C)]
    struct Id(*mut Room, u64);

    // SAFETY: these are the layouts of a stack's or a ring's handle and of its slot's two rooms.
    unsafe {
        let Id(up, serial) = mem::transmute_copy(&arena);
        let room = if (*up).0 == serial { up } else { up.add(1) };
        assert!((*room).0 == serial && (*room).2.addr() - (*room).1.addr() >= 16);
        if room == up {
            (*room).1 = (*room).1.add(16);
            Block((*room).1.sub(16).cast(), 16)
        } else {
            (*room).2 = (*room).2.sub(16);
            Block((*room).2.cast(), 16)
        }
    }
}

#[test]
fn bumped_blocks_outlast_later_calls_on_their_stack() {
    let single = made(|out| keel_stack_create(name(c"single"), 4096, out));
    let both = made(|out| keel_double_stack_create(name(c"double"), 4096, out));
    let kept = [single, both.bottom, both.top].map(|stack| {
        let first = Block(keel_stack_alloc_slow(stack, 16, 8), 16).fill(1);
        let second = bump(stack).fill(2);
        let marker = made(|out| keel_stack_mark(stack, out));
        bump(stack).fill(3);
        assert_eq!(keel_stack_rewind(stack, marker), KEEL_OK);
        let third = bump(stack).fill(4);
        assert_eq!(made(|out| keel_stack_stats(stack, out)).used, 48);
        [first, second, third]
    });
    assert!(kept.iter().all(|[a, b, c]| a.holds(1) && b.holds(2) && c.holds(4)));
    assert_eq!([keel_stack_destroy(single), keel_double_stack_destroy(both)], [KEEL_OK; 2]);
    assert_eq!(keel_stack_reset(single), KEEL_ERROR_STALE);
}

#[test]
fn a_rings_blocks_outlast_a_flip() {
    let ring = made(|out| keel_ring_create(name(c"ring"), 2, 4096, out));
    let mut last: Option<[Block; 2]> = None;
    for frame in 0..4 {
        let blocks = [Block(keel_ring_alloc_slow(ring, 16, 8), 16), bump(ring)];
        let before = last.replace(blocks.map(|block| block.fill(frame)));
        assert!(before.into_iter().flatten().all(|block| block.holds(frame - 1)));
        assert_eq!(keel_ring_flip(ring), KEEL_OK);
    }
    assert_eq!(keel_ring_destroy(ring), KEEL_OK);
}

#[test]
fn every_pointer_to_a_pools_block_can_write_it() {
    let pool = made(|out| keel_pool_create(name(c"pool"), 24, 8, 4, out));
    let [first, second] = [1, 2].map(|byte| Block(keel_pool_alloc(pool), 24).fill(byte));
    let key = made(|out| keel_pool_key(pool, second.0, out));
    assert_eq!(keel_pool_free(pool, first.0), KEEL_OK);
    let by_key = Block(keel_pool_get(pool, key), 24).fill(3);
    let by_walk = Block(made(|out| keel_pool_next(pool, ptr::null(), out)), 24).fill(4);
    assert!(second.holds(4) && by_key.fill(5).holds(5) && by_walk.holds(5));
    assert_eq!(keel_pool_free(pool, by_key.0), KEEL_OK);
    assert_eq!(keel_pool_free(pool, second.0), KEEL_ERROR_STALE);
    assert_eq!(keel_pool_destroy(pool), KEEL_OK);
}

#[test]
fn a_pointer_to_a_heaps_block_outlasts_later_ones() {
    let heap = made(|out| keel_heap_create(name(c"heap"), 4096, out));
    let handle = made(|out| keel_heap_alloc(heap, 32, 16, out));
    let get = || Block(keel_heap_get(heap, handle, None), 32);
    let first = get().fill(1);
    let read = Block(keel_heap_read(heap, handle, None).cast_mut(), 32);
    let pinned = Block(keel_heap_pin(heap, handle), 32).fill(2);
    let second = get().fill(3);
    assert!(first.holds(3) && first.fill(4).holds(4));
    assert!(read.holds(4) && pinned.holds(4) && second.holds(4));
    assert_eq!(keel_heap_destroy(heap), KEEL_OK);
}

#[test]
fn a_block_without_a_handle_is_freed_by_its_address_once() {
    let heap = made(|out| keel_heap_create(name(c"heap"), 4096, out));
    for align in [1, 64] {
        let block = Block(keel_heap_alloc_pinned(heap, 32, align), 32).fill(1);
        let frees = [(); 2].map(|()| keel_heap_free_pinned(heap, block.0));
        assert_eq!((block.0.addr() % align, frees), (0, [KEEL_OK, KEEL_ERROR_STALE]));
    }
    assert_eq!(keel_heap_destroy(heap), KEEL_OK);
}

#[test]
fn a_callback_can_use_the_block_that_moved_but_not_its_heap() {
    extern "C" fn on_move(user: *mut c_void, moved: &keel_heap_move) {
        // SAFETY: the test passes this pair, and does not use it meanwhile.
        let (heap, seen) = unsafe { &mut *user.cast::<(keel_heap, Vec<_>)>() };
        let block = Block(moved.to, moved.size);
        seen.push((block.holds(7), keel_heap_destroy(*heap)));
        block.fill(8);
    }

    let heap = made(|out| keel_heap_create(name(c"heap"), 96, out));
    let [low, middle, high] = [(); 3].map(|()| made(|out| keel_heap_alloc(heap, 32, 16, out)));
    Block(keel_heap_get(heap, middle, None), 32).fill(7);
    assert_eq!([low, high].map(|handle| keel_heap_free(heap, handle)), [KEEL_OK; 2]);
    let mut user = (heap, Vec::<(bool, keel_status)>::new());
    assert_eq!(keel_heap_make_room(heap, 64, 16, Some(on_move), (&raw mut user).cast()), KEEL_OK);
    assert_eq!(user.1, [(true, KEEL_ERROR_BUSY)]);
    assert!(Block(keel_heap_get(heap, middle, None), 32).holds(8));
    assert_eq!(keel_heap_destroy(heap), KEEL_OK);
}

#[test]
fn a_copy_of_a_pending_move_confirms_it_once() {
    extern "C" fn start(user: *mut c_void, planned: &keel_range_move) {
        // SAFETY: the test passes this list, and does not use it meanwhile.
        unsafe { &mut *user.cast::<Vec<keel_range_move>>() }.push(*planned);
    }

    let ranges = made(|out| keel_ranges_create(name(c"ranges"), 128, 8, 0, out));
    let [low, high] = [(); 2].map(|()| made(|out| keel_ranges_alloc(ranges, 64, 1, out)));
    assert_eq!(keel_ranges_free(ranges, low), KEEL_OK);
    let mut moves = Vec::<keel_range_move>::new();
    made(|out| {
        keel_ranges_begin_moves(ranges, EVERYTHING, Some(start), (&raw mut moves).cast(), out)
    });
    let outcome = made(|out| keel_ranges_confirm(ranges, moves[0], out));
    assert_eq!(outcome, keel_move_outcome::KEEL_MOVED);
    assert_eq!(keel_ranges_confirm(ranges, moves[0], None), KEEL_ERROR_STALE);
    assert_eq!(made(|out| keel_ranges_get(ranges, high, out)).offset, 0);
    assert_eq!(keel_ranges_destroy(ranges), KEEL_OK);
}

#[test]
fn a_stale_handle_is_refused_while_other_threads_take_its_slot() {
    let work = || {
        for _ in 0..3 {
            let pool = made(|out| keel_pool_create(name(c"pool"), 8, 8, 1, out));
            assert_eq!(keel_pool_destroy(pool), KEEL_OK);
            thread::yield_now();
            assert!(keel_pool_alloc(pool).is_null());
            let message = keel_last_message();
            assert_eq!(keel_last_status(), KEEL_ERROR_STALE);
            // SAFETY: no call has failed on this thread since.
            assert_eq!(unsafe { CStr::from_ptr(message) }, c"the pool was destroyed");
        }
    };
    thread::scope(|scope| {
        scope.spawn(work);
        work();
    });
}

#[test]
fn a_warning_can_be_read_during_its_call() {
    extern "C" fn on_warning(user: *mut c_void, _: keel_tag, message: *const c_char) {
        // SAFETY: the test passes this string, and the message lasts for the call.
        unsafe { *user.cast::<String>() += &CStr::from_ptr(message).to_string_lossy() };
    }

    let tag = made(|out| keel_tag_named(name(c"Ants"), out));
    assert_eq!([keel_tag_warn_above(tag, 8), keel_tag_enter(tag)], [KEEL_OK; 2]);
    let stack = made(|out| keel_stack_create(name(c"stack"), 4096, out));
    assert_eq!(keel_tag_leave(tag), KEEL_OK);
    Block(keel_stack_alloc_slow(stack, 64, 8), 64).fill(1);
    let mut heard = String::new();
    assert_eq!(keel_end_frame(Some(on_warning), (&raw mut heard).cast()), KEEL_OK);
    assert!(heard.contains("Ants"), "{heard}");
    assert_eq!(keel_stack_destroy(stack), KEEL_OK);
}
