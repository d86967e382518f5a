use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::{MutexGuard, PoisonError};
use std::thread;

use collections::Array;
use mem_alloc::Stack;
use mem_alloc::api::{Allocator, Global};
use mem_defrag::Budget;

use super::checker::Capture;
use super::*;
use crate::{Tagged, Tracked, observers};

/// There is one sink, so tests take turns.
struct Viewer {
    _turn: MutexGuard<'static, ()>,
}

impl Viewer {
    fn new() -> Self {
        static TURN: Mutex<()> = Mutex::new(());
        let viewer = Self { _turn: TURN.lock().unwrap_or_else(PoisonError::into_inner) };
        viewer.reconnect();
        viewer
    }

    fn reconnect(&self) {
        for capture in [None, Some(Capture::default())] {
            let is_connected = capture.is_some();
            feed::send(|sink| *sink.capture() = capture);
            while follow_viewer() != is_connected {}
        }
    }

    fn capture(&self) -> Capture {
        let mut capture = None;
        feed::send(|sink| capture.clone_from(&sink.capture()));
        capture.unwrap()
    }

    /// The addresses and sizes in a pool, if no rule has been broken.
    fn blocks(&self, pool: &str) -> Vec<(usize, usize)> {
        let Capture { live, faults, .. } = self.capture();
        assert_eq!(faults, [""; 0]);
        let ours = live.iter().filter(|(key, _)| key.0 == pool);
        ours.map(|(key, block)| (key.1, *block)).collect()
    }

    fn sizes(&self, pool: &str) -> Vec<usize> {
        self.blocks(pool).into_iter().map(|(_, size)| size).collect()
    }
}

#[test]
fn a_broken_rule_is_caught() {
    let (viewer, pool) = (Viewer::new(), Pool::Frames);
    (0..2).for_each(|_| feed::send(|sink| sink.allocate(pool, 64, 8)));
    (0..2).for_each(|_| feed::send(|sink| sink.free(pool, 64)));
    let faults = ["0x40 is live twice in engine: frames", "0x40 is not live in engine: frames"];
    assert_eq!(viewer.capture().faults, faults);
}

#[test]
fn a_global_block_follows_its_resizes_and_one_that_was_freed_unseen_gives_way() {
    static HEAP: Tracked<System> = Tracked::new(System);
    let (viewer, tag) = (Viewer::new(), Tag::new("audio"));
    let [old, new] = [8, 2400].map(|size| Layout::from_size_align(size, 8).unwrap());
    // This program has no `Tracked` for its allocator, so the watch does not begin by itself.
    assert!(observers::attach(watch::hear) && !observers::attach(watch::hear));
    // SAFETY: the block is live with these layouts, and is freed once.
    unsafe {
        let block = HEAP.realloc(tag.scope(|| HEAP.alloc(old)), old, new.size());
        assert_eq!(viewer.blocks("global: audio"), [(block.addr(), 2400)]);
        observers::resize(block, new, 9000, tag, || None);
        assert_eq!(viewer.blocks("global: audio"), [(block.addr(), 2400)]);
        observers::allocated(block, old, false, Tag::new("video"));
        assert_eq!(["global: audio", "global: video"].map(|it| viewer.sizes(it)), [&[][..], &[8]]);
        HEAP.dealloc(block, new);
    }
    observers::detach();
    assert_eq!(viewer.blocks("global: video"), []);
}

#[test]
#[cfg_attr(target_family = "wasm", ignore = "needs threads")]
fn threads_that_take_each_others_addresses_lose_no_block_at_the_contended_mutex() {
    let viewer = Viewer::new();
    fn churn<A: Allocator + Clone>(allocator: A) -> Vec<Array<u8, A>> {
        let block = |size| {
            let mut block = Array::with_capacity_in(size, allocator.clone());
            block.reserve_exact(size + 100);
            block.shrink_to(7);
            block
        };
        (8..if cfg!(miri) { 10 } else { 808 }).map(block).step_by(4).collect()
    }
    let work = || ["churn", "walls"].map(|name| churn(Tagged::new(Tag::new(name), Global)));
    let kept =
        thread::scope(|scope| [(); 4].map(|()| scope.spawn(work)).map(|t| t.join().unwrap()));
    let pools = ["allocator: churn", "allocator: walls"];
    assert_eq!(
        pools.map(|pool| viewer.sizes(pool)),
        [(); 2].map(|()| vec![7; 4 * kept[0][0].len()])
    );
    drop(kept);
    assert_eq!(pools.map(|pool| viewer.sizes(pool).len()), [0, 0]);
}

#[test]
fn resets_nesting_empty_blocks_and_refusals_keep_the_rules() {
    let (viewer, tag, mut stack) = (Viewer::new(), Tag::new("arena"), Stack::with_capacity(256));
    for size in [8, 16] {
        Tagged::new(tag, &stack).allocate(Layout::array::<u8>(size).unwrap()).unwrap();
        assert_eq!(viewer.sizes("allocator: arena"), [size]);
        stack.reset();
    }
    let nested = Tagged::new(tag, Tagged::new(tag, &stack));
    nested.allocate(Layout::new::<()>()).unwrap();
    let mut block = Array::<u8, _>::with_capacity_in(32, nested);
    assert!(block.try_reserve(1000).is_err());
    assert_eq!(viewer.blocks("allocator: arena"), [(block.as_ptr().addr(), 32)]);
    drop(block);
    assert_eq!(viewer.blocks("allocator: arena"), []);
}

#[test]
fn a_new_viewer_hears_of_no_older_block_until_it_is_resized() {
    let (viewer, tagged) = (Viewer::new(), Tagged::new(Tag::new("old"), Global));
    let [freed, mut grown] = [(); 2].map(|()| Array::<u8, _>::with_capacity_in(8, tagged));
    viewer.reconnect();
    drop(freed);
    grown.reserve_exact(100);
    assert_eq!(viewer.sizes("allocator: old"), [100]);
}

#[test]
fn the_engines_heap_is_shown_where_its_blocks_have_moved() {
    let (viewer, heap) = (Viewer::new(), SharedHeap::with_capacity(1 << 16));
    let pools = EnginePools::new(&heap);
    // The last block takes several steps to move.
    let sizes = [4096, 0, 16, 64, 256, 48, 160, 32, 16, 2048];
    let blocks = sizes.map(|size| heap.alloc_bytes(size, 16));
    let mut kept: Vec<_> = blocks.into_iter().skip(1).step_by(2).collect();
    let places = |kept: &[mem_defrag::HeapBox<[u8]>]| {
        let place = |bytes: &[u8]| (bytes.as_ptr().addr(), bytes.len());
        let mut places: Vec<_> = kept[1..].iter().map(|block| place(&block.read())).collect();
        places.sort_unstable();
        places
    };
    let before = places(&kept);
    for frame in 1..=20 {
        pools.show_frame(frame, 0, heap.defragment(Budget::bytes(512)).bytes);
        end_frame();
        assert_eq!(viewer.blocks("engine: heap"), places(&kept));
    }
    assert!(before.iter().all(|place| !places(&kept).contains(place)));
    assert!(viewer.capture().moved >= 2048 && viewer.capture().frames >= 20);
    kept.clear();
    assert_eq!(viewer.blocks("engine: heap"), []);
}

#[test]
fn a_frames_memory_is_shown_for_two_frames() {
    let (viewer, pools) = (Viewer::new(), EnginePools::new(&SharedHeap::with_capacity(64)));
    (1..=3).for_each(|frame| pools.show_frame(frame, 128 * frame as usize, 0));
    assert_eq!(viewer.sizes("engine: frames"), [256, 384]);
    drop(pools);
    assert_eq!(viewer.blocks("engine: frames"), []);
}
