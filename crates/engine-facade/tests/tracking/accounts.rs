//! Keel's own allocators under tags and budgets, and the table that adds everything up.

use engine_facade::collections::{Array, VirtualVec};
use engine_facade::mem_alloc::{
    BlockPool, DoubleStack, FrameRing, Pool, Stack, SyncPool, Tlsf, Virtual, scratch,
};
use engine_facade::mem_defrag::{Heap, SharedHeap};
use engine_facade::{Breakdown, Engine, Level, Limit, Tag, Tagged, end_frame};

use crate::own_the_frames;

type Chunk = [u8; 4096];
const CHUNK: Chunk = [1; 4096];
const MIB: usize = 1 << 20;

/// Adds a chunk to an allocator that it owns, and says whether there was room.
type Grow = Box<dyn FnMut() -> bool>;

fn growing<A: 'static>(mut allocator: A, grow: fn(&mut A) -> bool) -> Grow {
    Box::new(move || grow(&mut allocator))
}

fn granted<A: engine_facade::mem_alloc::api::Allocator>(allocator: A) -> bool {
    allocator.allocate(std::alloc::Layout::new::<Chunk>()).is_ok()
}

type Make = fn() -> Grow;

const ALLOCATORS: [(&str, Make); 10] = [
    ("pool", || growing(Pool::new(), |pool| pool.try_insert(CHUNK).is_ok())),
    ("stack", || growing(Stack::new(), |stack| granted(&*stack))),
    ("top", || growing(DoubleStack::new(), |stack| granted(&stack.split().1))),
    ("ring", || growing(<FrameRing>::new(), |ring| granted(&*ring))),
    ("tlsf", || growing(Tlsf::new(), |tlsf| granted(&*tlsf))),
    ("blocks", || growing(BlockPool::new(std::alloc::Layout::new::<Chunk>()), |it| granted(&*it))),
    ("sync", || growing(SyncPool::new(std::alloc::Layout::new::<Chunk>()), |it| granted(&*it))),
    ("vector", || growing(VirtualVec::new(), |vector| vector.try_push(CHUNK).is_ok())),
    ("heap", || growing(Heap::new(), |heap| heap.try_alloc_bytes(4096, 16).is_ok())),
    ("shared", || {
        growing((SharedHeap::new(), Vec::with_capacity(1024)), |(heap, boxes)| {
            heap.try_alloc_bytes(4096, 16).map(|block| boxes.push(block)).is_ok()
        })
    }),
];

#[test]
#[cfg_attr(any(miri, target_family = "wasm"), ignore = "too slow, or has no virtual memory")]
fn every_allocator_gets_nearly_all_of_a_strict_budget_whatever_its_size() {
    let _frames = own_the_frames();
    for (name, make) in ALLOCATORS {
        let tag = Tag::new(format!("budgeted {name}"));
        for budget in (128 << 10..MIB).step_by(36 << 10) {
            tag.set_budget(Some(Limit::Fail(budget)));
            let mut grow = tag.scope(make);
            let bytes = (0..MIB).take_while(|_| grow()).count() * size_of::<Chunk>();
            // A heap's tables take about 70 KiB from the start, and a shared pool's lists 128 KiB.
            let slack = if name == "sync" { 144 << 10 } else { 96 << 10 };
            assert!(bytes + slack >= budget, "{name}: {bytes} of {budget}");
        }
    }
    end_frame(|_| ());
}

#[test]
#[cfg_attr(any(miri, target_family = "wasm"), ignore = "too slow, or has no virtual memory")]
fn every_allocator_counts_under_the_tag_that_made_it_and_stops_at_its_budget() {
    let _frames = own_the_frames();
    for (name, make) in ALLOCATORS {
        let tag = Tag::new(format!("paged {name}"));
        let mut grow = tag.scope(make);
        let calls = tag.usage().calls;
        assert!((0..256).all(|_| grow()), "{name}");
        // A burst may have taken the rest of a huge page.
        assert!((MIB..5 * MIB / 2).contains(&tag.usage().live), "{name}: {}", tag.usage());

        tag.set_budget(Some(Limit::Fail(3 * MIB)));
        let chunks = 256 + (0..1024).take_while(|_| grow()).count();
        let usage = tag.usage();
        assert!((512..=768).contains(&chunks), "{name}: {chunks}");
        assert!(usage.peak <= 3 * MIB && usage.calls == calls, "{name}: {usage}");

        tag.set_budget(None);
        assert!(grow(), "{name}");
        drop(grow);
        assert_eq!(tag.usage().live, 0, "{name}");
    }
    end_frame(|_| ());
}

#[test]
#[cfg_attr(any(miri, target_family = "wasm"), ignore = "too slow, or has no virtual memory")]
fn a_burst_takes_no_more_of_a_strict_budget_than_slow_growth_does() {
    let _frames = own_the_frames();
    // Each is kept, or the next would get its pages warm and want no huge page.
    let _kept = ALLOCATORS.map(|(name, make)| {
        let tag = Tag::new(format!("bursting {name}"));
        tag.set_budget(Some(Limit::Fail(3 * MIB)));
        let mut grow = tag.scope(make);
        assert!((0..272).all(|_| grow()), "{name}");
        assert!(tag.usage().peak < 2 * MIB, "{name}: {}", tag.usage());
        grow
    });
}

#[test]
#[cfg_attr(any(miri, target_family = "wasm"), ignore = "too slow, or has no virtual memory")]
fn what_one_frame_or_end_has_freed_leaves_the_others_all_of_a_strict_budget() {
    let (_frames, tag) = (own_the_frames(), Tag::new("taking turns"));
    let bytes = |len| std::alloc::Layout::array::<u8>(len).unwrap();
    tag.set_budget(Some(Limit::Fail(16 * MIB)));
    let mut ring = tag.scope(<FrameRing>::new);
    for mib in [1, 1, 11, 1, 6, 6, 6, 9, 6, 0, 15, 0, 0, 15] {
        assert!((0..mib * 256).all(|_| granted(&ring.lanes().lane())), "{mib}");
        ring.flip();
    }
    drop(ring);

    let mut both = tag.scope(DoubleStack::new);
    for _ in 0..2 {
        let (mut bottom, mut top) = both.split();
        assert!(top.try_alloc_layout(bytes(15 * MIB)).is_ok());
        assert!(bottom.try_alloc_layout(bytes(2 * MIB)).is_err());
        top.reset();
        assert!(bottom.try_alloc_layout(bytes(15 * MIB)).is_ok());
        bottom.reset();
    }
    end_frame(|_| ());
}

#[test]
#[cfg_attr(any(miri, target_family = "wasm"), ignore = "too slow, or has no virtual memory")]
fn pages_that_are_given_back_leave_their_tag_and_room_to_grow_breaks_no_budget() {
    let (_frames, tag) = (own_the_frames(), Tag::new("shrinking"));
    tag.set_budget(Some(Limit::Fail(MIB + (128 << 10))));
    let mut bytes = tag.scope(VirtualVec::new);
    (1..=272).for_each(|chunks| bytes.resize(chunks, CHUNK));
    end_frame(|warning| assert!(!warning.to_string().contains("shrinking"), "{warning}"));
    bytes.clear();
    bytes.shrink_to_fit();
    assert_eq!(tag.usage().live, 0);
}

#[test]
#[cfg_attr(any(miri, target_family = "wasm"), ignore = "too slow, or has no virtual memory")]
fn blocks_that_are_counted_one_by_one_are_not_counted_again_as_pages() {
    let tag = Tag::new("once");
    let (tlsf, level) = tag.scope(|| (Tlsf::new(), Level::new()));
    let (mem, before) = (level.mem("once"), tag.usage().live);
    let _arrays = (
        Array::from_elem_in(0u8, MIB, Tagged::new(tag, &tlsf)),
        Array::from_elem_in(0u8, MIB, mem),
    );
    tag.scope(|| _ = scratch().alloc(CHUNK));
    assert!((MIB * 3 / 2..=before + 2 * MIB).contains(&tag.usage().live), "{}", tag.usage());
}

#[test]
#[cfg_attr(any(miri, target_family = "wasm"), ignore = "too slow, or has no virtual memory")]
fn the_engines_heap_counts_each_block_under_the_tag_that_allocated_it() {
    let [early, meshes, sounds] = ["early", "boxed meshes", "boxed sounds"].map(Tag::new);
    let (_frames, heap) = (own_the_frames(), early.scope(SharedHeap::new));
    let old = heap.alloc_bytes(MIB, 16);
    let engine = Engine::builder().heap(heap.clone()).start().unwrap();
    let mut mesh = meshes.scope(|| heap.alloc_bytes(4096, 16));
    sounds.set_budget(Some(Limit::Fail(1000)));
    assert!(sounds.scope(|| heap.try_alloc_bytes(4096, 16)).is_err());
    assert_eq!([meshes, sounds].map(|tag| tag.usage().live), [4096, 0]);
    assert_eq!(heap.stats().used, MIB + 4096);

    meshes.set_budget(Some(Limit::Fail(8192)));
    for (len, is_granted, live) in [(8000, true, 8000), (9000, false, 8000), (10, true, 16)] {
        let resized = sounds.scope(|| mesh.try_resize(len, 0));
        assert_eq!((resized.is_ok(), meshes.usage().live), (is_granted, live));
    }
    meshes.set_budget(None);
    assert!(mesh.try_resize(isize::MAX as usize / 2 + 1, 0).is_err() && meshes.usage().live == 16);

    let with_old = early.usage().live;
    sounds.scope(|| drop((old, mesh)));
    assert!(with_old - early.usage().live >= MIB && meshes.usage().live == 0);
    drop((engine, heap));
    assert_eq!(early.usage().live, 0);
    end_frame(|_| ());
}

#[test]
fn a_block_that_only_weak_pointers_name_counts_under_no_tag() {
    let (_frames, tag) = (own_the_frames(), Tag::new("weak meshes"));
    let heap = SharedHeap::with_capacity(8192);
    let _engine = Engine::builder().heap(heap.clone()).start().unwrap();
    let mesh = tag.scope(|| heap.alloc_bytes(1024, 16)).into_shared();
    assert_eq!(tag.usage().live, 1024);
    let weak = mesh.downgrade();
    drop(mesh);
    assert_eq!(tag.usage().live, 0);
    drop(weak);
    assert_eq!(tag.usage().live, 0);
    end_frame(|_| ());
}

#[test]
#[cfg_attr(miri, ignore = "too slow")]
fn the_breakdown_adds_up_to_the_resident_size() {
    let tag = Tag::new("broken down");
    let _data = tag.scope(|| (vec![1u8; MIB], VirtualVec::from_iter([CHUNK; 1])));
    let all = Breakdown::now();
    let held = all.tags.iter().find(|held| held.0 == tag).unwrap().1;
    assert!(held > MIB && (held < 2 * MIB || !Virtual::IS_PAGED), "{all}");
    assert!(all.resident.is_some() || !cfg!(any(target_os = "linux", windows)));
    let parts = all.live() + all.free + all.idle + all.tables + all.files + all.other - all.absent;
    assert_eq!(all.resident.unwrap_or(parts), parts, "{all}");
    assert!(all.to_string().contains(" MiB    held under tags\n"), "{all}");
}
