//! Blocks pass both ways, and a library takes none with it.

use engine_facade::mem_alloc::{Scratch, scratch, trim_scratch};

use crate::HEAP;
use crate::support::{Plugin, alone, assert_reloads_leave_nothing};

#[test]
#[cfg_attr(target_vendor = "apple", ignore = "macOS never unloads a library with thread locals")]
fn every_load_runs_afresh_and_nothing_piles_up() {
    let _alone = alone();
    assert_reloads_leave_nothing();
}

#[test]
fn blocks_of_every_size_are_resized_and_freed_by_another_copy_than_made_them() {
    let _alone = alone();
    let lens = || (0..3000).chain([32 << 10, 100_000, 20 << 20]);
    let mut blocks = Vec::from_iter(lens().map(|len| vec![7; len]));
    for byte in 1..=3 {
        Plugin::load().function::<fn(&mut [Vec<u8>], u8)>("append_to_each")(&mut blocks, byte);
    }
    for (block, len) in blocks.into_iter().zip(lens()) {
        assert!(block[..len] == vec![7; len] && block[len..] == [1, 2, 3], "{len} bytes");
    }
}

#[test]
fn what_the_libraries_cached_on_threads_that_have_ended_comes_back() {
    const THREADS: usize = 8;
    /// About half of what the threads cache, at the least.
    const CACHED: usize = THREADS << 18;
    let _alone = alone();
    let plugin = Plugin::load();
    let fill_cache = plugin.function::<extern "C" fn()>("fill_cache");
    let used_after_threads = || {
        let all_cached = std::sync::Barrier::new(THREADS);
        std::thread::scope(|threads| {
            let spawn = |_| threads.spawn(|| (fill_cache(), all_cached.wait()));
            Vec::from_iter((0..THREADS).map(spawn)).into_iter().for_each(|one| _ = one.join());
        });
        HEAP.stats().used
    };
    // The caches themselves stay for later threads, so they are made before the first reading.
    used_after_threads();
    HEAP.trim(0);
    let at_rest = HEAP.stats().used;

    let by_upkeep = || (0..1000).for_each(|_| _ = HEAP.trim_idle(0));
    for give_back in [&by_upkeep as &dyn Fn(), &|| _ = HEAP.trim(0)] {
        // On a busy machine a thread may wait long enough for upkeep to empty its cache.
        assert!((0..10).any(|_| used_after_threads() > at_rest + CACHED), "nothing was cached");
        give_back();
        assert!(HEAP.stats().used < at_rest + CACHED / 2, "{at_rest}, then {}", HEAP.stats());
    }
}

#[test]
fn a_scratch_goes_home_whichever_copy_drops_it() {
    let _alone = alone();
    let capacity = scratch().stats().capacity;
    for _ in 0..100 {
        let theirs = Plugin::load().function::<fn(Scratch) -> Scratch>("swap_scratch")(scratch());
        let error = theirs.try_alloc_iter(std::iter::repeat_n(0u8, capacity + 1)).unwrap_err();
        assert_eq!(error.name(), "scratch");
        assert_eq!([theirs.stats().capacity, scratch().stats().capacity], [capacity; 2]);
    }
}

#[test]
#[cfg_attr(target_vendor = "apple", ignore = "macOS never unloads a library with thread locals")]
fn the_scratch_of_an_ended_thread_is_given_back_by_a_trim_and_by_an_unload() {
    const BYTES: usize = 8 << 20;
    let _alone = alone();
    for unloads in [false, true] {
        let plugin = Plugin::load();
        let fill = plugin.function::<extern "C" fn(usize) -> usize>("fill_scratch");
        assert!(std::thread::spawn(move || fill(BYTES)).join().unwrap() >= BYTES);
        let _still_loaded = (!unloads).then_some(plugin);
        assert_eq!(trim_scratch(usize::MAX) >= BYTES, !unloads);
    }
}

#[test]
fn a_guard_that_the_host_holds_lets_a_library_read_past_a_waiting_writer() {
    use engine_facade::mem_defrag::{HeapArc, SharedHeap};

    let _alone = alone();
    let (plugin, block) = (Plugin::load(), SharedHeap::new().alloc(0u32).into_shared());
    let can_read = plugin.function::<fn(&HeapArc<u32>) -> bool>("can_read");
    std::thread::scope(|threads| {
        let _guard = block.read();
        threads.spawn(|| *block.write() = 1);
        let is_shut_to_others = || threads.spawn(|| block.try_read().is_err()).join().unwrap();
        while !is_shut_to_others() {}
        assert!(can_read(&block));
    });
}

#[test]
#[cfg(target_os = "linux")]
fn a_child_allocates_though_a_library_was_inside_the_heap_at_the_fork() {
    use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

    let _alone = alone();
    Plugin::load().work();
    let (plugin, stop) = (Plugin::load(), AtomicBool::new(false));
    let used_bytes = plugin.function::<extern "C" fn() -> usize>("used_bytes");
    let statuses = std::thread::scope(|threads| {
        threads.spawn(|| {
            while !stop.load(Relaxed) {
                used_bytes();
            }
        });
        // SAFETY: the child uses only the heap, and leaves without running the parent's clean-up.
        let statuses = [(); 20].map(|()| unsafe {
            let (child, mut status) = (libc::fork(), -1);
            if child == 0 {
                libc::alarm(20);
                libc::_exit((used_bytes() < HEAP.stats().used).into());
            }
            libc::waitpid(child, &raw mut status, 0);
            status
        });
        stop.store(true, Relaxed);
        statuses
    });
    assert_eq!(statuses, [0; 20]);
}
