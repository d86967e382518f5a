//! Who is credited with what.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::RefCell;
use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;

use engine_facade::collections::Array;
use engine_facade::mem_alloc::Tlsf;
use engine_facade::{GlobalHeap, Level, Mem, Tag, Tagged, Tracked, Usage, end_frame};
use proptest::prelude::*;

use crate::{block, own_the_frames};

fn figures(usage: Usage) -> [usize; 3] {
    [usage.live, usage.peak, usage.calls]
}

#[test]
#[cfg_attr(target_family = "wasm", ignore = "needs threads")]
fn equal_names_give_one_tag_on_every_thread() {
    let make = || [Tag::new("twin a"), Tag::new("twin b")];
    let threads = [(); 4].map(|()| thread::spawn(make));
    assert!(threads.into_iter().all(|thread| thread.join().unwrap() == make()));
    assert_eq!(make().map(Tag::name), ["twin a", "twin b"]);
    assert_eq!(Tag::all().filter(|tag| tag.name() == "twin a").count(), 1);
}

#[test]
#[cfg_attr(panic = "abort", ignore = "needs unwinding")]
fn scopes_nest_and_a_panic_leaves_them() {
    let (outer, inner) = (Tag::new("outer"), Tag::new("inner"));
    outer.scope(|| {
        let unwind = || inner.scope(|| std::panic::resume_unwind(Box::new(Tag::current())));
        let seen = std::panic::catch_unwind(unwind).unwrap_err();
        assert_eq!((seen.downcast_ref(), Tag::current()), (Some(&inner), outer));
    });
    assert_eq!(Tag::current(), Tag::UNTAGGED);
}

#[test]
#[cfg_attr(target_family = "wasm", ignore = "needs threads")]
fn a_block_stays_its_owners_under_another_tag_and_on_another_thread() {
    let (owner, other) = (Tag::new("owner"), Tag::new("borrower"));
    let mut bytes = owner.scope(|| block(10));
    other.scope(|| bytes.reserve_exact(100_000));
    assert_eq!(figures(owner.usage()), [100_000, 100_000, 2]);
    let shrink = move || {
        other.scope(|| bytes.shrink_to(7));
        bytes
    };
    let bytes = thread::spawn(shrink).join().unwrap();
    assert_eq!(owner.usage().live, 7);
    thread::spawn(move || other.scope(|| drop(bytes))).join().unwrap();
    assert_eq!([owner, other].map(|tag| figures(tag.usage())), [[0, 100_000, 3], [0; 3]]);
}

#[test]
fn blocks_that_an_allocator_would_pack_tightly_keep_their_own_owners() {
    struct Tight(RefCell<usize>, *mut u8);

    // SAFETY: the test asks for less than the buffer holds, and no byte is handed out twice.
    unsafe impl GlobalAlloc for Tight {
        unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
            let free = self.1.wrapping_add(*self.0.borrow());
            let padding = free.addr().wrapping_neg() % layout.align();
            *self.0.borrow_mut() += padding + layout.size();
            free.wrapping_add(padding)
        }

        unsafe fn dealloc(&self, _: *mut u8, _: Layout) {}
    }

    let mut buffer = [MaybeUninit::<u8>::uninit(); 64];
    let heap = Tracked::new(Tight(RefCell::new(0), buffer.as_mut_ptr().cast()));
    let (tags, byte) = ([Tag::new("tight a"), Tag::new("tight b")], Layout::new::<u8>());
    // SAFETY: the size is not 0, and the block that is freed is live.
    unsafe {
        let blocks = tags.map(|tag| tag.scope(|| heap.alloc(byte)));
        heap.dealloc(blocks[0], byte);
    }
    assert_eq!(tags.map(|tag| tag.usage().live), [0, 1]);
}

#[test]
#[cfg_attr(miri, ignore = "Miri ends the program when it runs out of memory")]
#[cfg_attr(target_pointer_width = "32", ignore = "even the largest size may be granted")]
fn a_request_that_fails_holds_nothing() {
    let tag = Tag::new("impossible");
    let mut bytes = tag.scope(|| block(5));
    for size in [isize::MAX as usize, isize::MAX as usize - 4096] {
        assert!(tag.scope(|| block(0).try_reserve_exact(size)).is_err());
        assert!(bytes.try_reserve_exact(size).is_err());
    }
    assert_eq!(figures(tag.usage()), [5, 5, 1]);
}

#[test]
fn a_small_request_that_a_full_heap_refuses_is_not_counted() {
    struct Full;

    // SAFETY: it hands out nothing.
    unsafe impl GlobalAlloc for Full {
        unsafe fn alloc(&self, _: Layout) -> *mut u8 {
            std::ptr::null_mut()
        }

        unsafe fn dealloc(&self, _: *mut u8, _: Layout) {}
    }

    let (tag, heap) = (Tag::new("full heap"), Tracked::new(Full));
    // SAFETY: the size is not 0.
    assert!(tag.scope(|| unsafe { heap.alloc(Layout::new::<u64>()) }).is_null());
    assert_eq!(figures(tag.usage()), [0; 3]);
}

/// With std linked dynamically, some of a program's heap calls go straight to the system.
#[test]
#[cfg_attr(
    all(windows, target_pointer_width = "32"),
    ignore = "the system's blocks are less aligned"
)]
fn calls_that_go_past_the_tracker_make_no_count_wrap() {
    let (heap, tag) = (Tracked::new(System), Tag::new("bypassed"));
    let layout = |size| Layout::from_size_align(size, 16).unwrap();
    let _scope = tag.enter();
    // SAFETY: no size is 0, and each block is live and has the layout that both allocators use.
    unsafe {
        let kept = heap.alloc(layout(100));
        for size in [100, 5000] {
            // The system is likely to hand out the address that was just freed.
            heap.dealloc(heap.alloc(layout(size)), layout(size));
            heap.dealloc(System.alloc(layout(size)), layout(size));
            assert_eq!(tag.usage().live, 100);
            let adopted = heap.realloc(System.alloc(layout(size)), layout(size), 50);
            assert_eq!(tag.usage().live, 150);
            heap.dealloc(adopted, layout(50));
        }
        heap.dealloc(kept, layout(100));

        // It grows unseen, and is then freed as larger than it was counted.
        let grown = System.realloc(heap.alloc(layout(5000)), layout(5000), 5008);
        heap.dealloc(grown, layout(5008));
    }
    assert!([0, 5000].contains(&tag.usage().live) && tag.usage().peak == 5100);
}

#[test]
fn scopes_that_end_out_of_order_leave_no_tag_entered() {
    let [first, second, third] = ["first", "second", "third"].map(Tag::new);
    drop([first.enter(), second.enter(), third.enter()]);
    assert_eq!(Tag::current(), Tag::UNTAGGED);
    drop(first.scope(|| second.enter()));
    assert_eq!(Tag::current(), Tag::UNTAGGED);
}

#[test]
fn a_tag_that_has_rested_for_any_number_of_frames_shows_its_next_call_and_free_at_once() {
    let (_frames, tag) = (own_the_frames(), Tag::new("rested"));
    let rest = |frames| (0..frames).for_each(|_| end_frame(|_| ()));
    for frames in if cfg!(miri) { &[1][..] } else { &[1, 70, 130, 200] } {
        let kept = tag.scope(|| block(10));
        rest(1);
        assert_eq!(figures(tag.last_frame()), [10, 10, 1]);
        rest(*frames);
        drop(kept);
        rest(1);
        assert_eq!(figures(tag.last_frame()), [0, 10, 0]);
        rest(*frames);
    }
}

#[test]
fn a_tag_that_has_rested_shows_the_free_of_one_block_among_several() {
    let (_frames, tag) = (own_the_frames(), Tag::new("rested with several"));
    let [freed, _kept] = tag.scope(|| [10, 30].map(block));
    (0..if cfg!(miri) { 1 } else { 200 }).for_each(|_| end_frame(|_| ()));
    drop(freed);
    end_frame(|_| ());
    assert_eq!(figures(tag.last_frame()), [30, 40, 0]);
}

#[test]
fn a_frame_has_its_own_peak_and_calls() {
    let (_frames, tag) = (own_the_frames(), Tag::new("by frame"));
    let _kept = tag.scope(|| block(10));
    for spike in [500, 200_000, 30, 0] {
        end_frame(|_| ());
        tag.scope(|| drop(block(spike)));
        end_frame(|_| ());
        assert_eq!(figures(tag.last_frame()), [10, 10 + spike, spike.min(1)]);
    }
    assert_eq!(figures(tag.usage()), [10, 200_010, 4]);
}

#[test]
#[cfg_attr(target_family = "wasm", ignore = "needs threads")]
fn threads_that_end_and_their_late_frees_are_counted() {
    thread_local!(static LATE: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) });
    let (tag, rounds) = (Tag::new("short-lived"), if cfg!(miri) { 1 } else { 25 });
    let work = move || {
        // Registered first, so it is destroyed after the tracker's own.
        LATE.with_borrow_mut(|late| *late = tag.scope(|| block(999)));
        tag.scope(|| block(100))
    };
    let round = |_| [(); 4].map(|()| thread::spawn(work)).map(|thread| thread.join().unwrap());
    let kept = Vec::from_iter((0..rounds).flat_map(round));
    assert_eq!((tag.usage().live, tag.usage().calls), (100 * kept.len(), 2 * kept.len()));
    drop(kept);
    assert_eq!(tag.usage().live, 0);
}

#[test]
fn a_mem_a_level_and_any_allocator_count_under_their_own_tags() {
    let (level, tlsf) = (Level::with_capacity(4096), Tlsf::with_capacity(8192));
    let tags = ["a mem", "a level", "a tlsf", "bystander"].map(Tag::new);
    let mems = (Mem::new("a mem"), level.mem("a level"), Tagged::new(tags[2], &tlsf));
    let mut arrays = tags[3].scope(|| {
        let (mem, level, tagged) = mems;
        (
            Array::from_elem_in(0u8, 1, mem),
            Array::from_elem_in(0u8, 2, level),
            Array::from_elem_in(0u8, 3, tagged),
        )
    });
    arrays.2.reserve_exact(97);
    assert_eq!(tags.map(|tag| tag.usage().live), [1, 2, 100, 0]);
    drop(arrays);
    assert_eq!(tags.map(|tag| tag.usage().live), [0; 4]);
}

proptest! {
    #![proptest_config(test_support::config(40))]

    #[test]
    fn one_threads_figures_are_those_of_a_plain_count(
        steps in prop::collection::vec((0..20usize, 0..2usize, 0..18u32, any::<usize>(), any::<bool>()), if cfg!(miri) { 30..31 } else { 0..200 }),
    ) {
        static HEAP: Tracked<GlobalHeap> = Tracked::new(GlobalHeap::new());
        let (_frames, tags) = (own_the_frames(), ["model a", "model b"].map(Tag::new));
        let layout = |size| Layout::from_size_align(size, 4).unwrap();
        let (mut slots, mut model) = ([None; 20], [[0; 3]; 2]);
        // Under Miri the heap's first use makes a heap call of its own.
        _ = GlobalHeap::new().stats();
        end_frame(|_| ());
        for (slot, entered, size_log, bits, resizes) in steps {
            let (size, _scope) = (1 + bits % (1 << size_log), tags[entered].enter());
            let (owner, old) = slots[slot].map_or((entered, 0), |(_, owner, old)| (owner, old));
            // SAFETY: no size is 0, and a full slot holds a live block of its size.
            let block = unsafe {
                match slots[slot] {
                    None => Some(HEAP.alloc_zeroed(layout(size))),
                    Some((block, ..)) if resizes => Some(HEAP.realloc(block, layout(old), size)),
                    Some((block, ..)) => {
                        HEAP.dealloc(block, layout(old));
                        None
                    }
                }
            };
            slots[slot] = block.map(|block| (block, owner, size));
            let [live, peak, calls] = model[owner];
            let live = live - old + block.map_or(0, |_| size);
            model[owner] = [live, peak.max(live), calls + usize::from(block.is_some())];
            assert_eq!(tags[owner].usage().live, live);
        }
        end_frame(|_| ());
        for (block, _, size) in slots.into_iter().flatten() {
            // SAFETY: as above.
            unsafe { HEAP.dealloc(block, layout(size)) };
        }
        prop_assert_eq!(tags.map(|tag| figures(tag.last_frame())), model);
    }
}

#[test]
#[cfg_attr(target_family = "wasm", ignore = "needs threads")]
fn a_thread_that_ends_does_not_bring_back_what_it_freed() {
    let tag = Tag::new("freed before the end");
    for _ in 0..if cfg!(miri) { 1 } else { 40 } {
        let (freed, is_freed) = (tag.scope(|| block(512)), AtomicBool::new(false));
        thread::scope(|scope| {
            let work = || {
                drop(freed);
                is_freed.store(true, SeqCst);
            };
            // Only a join waits for a thread's very end.
            let joining = scope.spawn(|| scope.spawn(work).join().unwrap());
            while !joining.is_finished() {
                assert!(!is_freed.load(SeqCst) || tag.usage().live == 0);
            }
            joining.join().unwrap();
        });
    }
}

#[test]
fn a_list_on_a_tagged_allocator_splits_and_joins_only_one_of_the_same_tag() {
    use engine_facade::collections::{List, SameAllocator};
    use engine_facade::{Tagged, mem_alloc::api::Global};

    let [odd, even] = ["odd nodes", "even nodes"].map(|name| Tagged::new(Tag::new(name), Global));
    let mut list = List::new_in(odd);
    list.extend([1, 3, 5]);
    assert!(list.split_off(1).into_iter().eq([3, 5]));
    drop(list);
    assert_eq!((odd.tag().usage().live, odd.is_same(&odd), odd.is_same(&even)), (0, true, false));
}
