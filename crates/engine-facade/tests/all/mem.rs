//! `Mem` and `Level`.

use std::alloc::Layout;
use std::ptr::NonNull;
use std::thread;

use engine_facade::collections::{Array, HashMap, List, TreeMap};
use engine_facade::mem_alloc::api::{Allocator, Box};
use engine_facade::{Level, Mem, Tag};
use proptest::prelude::*;

const ROUNDS: u32 = if cfg!(miri) { 10 } else { 2000 };

#[test]
fn unloading_names_every_holder_and_changes_nothing() {
    let mut level = Level::with_capacity(4096);
    let walls = Array::from_elem_in(7u8, 100, level.mem("Terrain"));
    let (idle_clone, _) = (level.mem("Audio"), level.mem("Gone").name());
    let error = level.unload().unwrap_err();
    assert_eq!(
        error.to_string(),
        "the level cannot unload: its memory is still held by Terrain, Audio"
    );
    let _next = Array::from_elem_in(0u8, 100, idle_clone);
    assert_eq!(walls, [7; 100]);
}

#[test]
fn an_unloaded_level_has_all_its_room_again() {
    let mut level = Level::with_capacity(1000);
    for _ in 0..3 {
        let first = Array::<u8, _>::with_capacity_in(504, level.mem("Terrain"));
        let second = Array::<u8, _>::with_capacity_in(496, level.mem("Terrain"));
        assert!(Array::<u8, _>::try_with_capacity_in(1, level.mem("Terrain")).is_err());
        assert_eq!(level.mem("Terrain").usage().live, 1000);
        drop((first, second));
        level.unload().unwrap();
    }
}

#[test]
fn a_hash_table_that_never_allocated_lets_its_level_unload() {
    let mut level = Level::with_capacity(4096);
    let map = || HashMap::<u8, u8, _, _>::new_in(level.mem("Names"));
    let set = || engine_facade::collections::HashSet::<u8, _, _>::new_in(level.mem("Seen"));
    drop((map(), map().into_iter(), map().into_keys(), map().into_values()));
    drop((set(), set().into_iter()));
    level.unload().unwrap();
}

#[test]
fn lists_share_nodes_only_within_one_account() {
    let (mine, other) = (Mem::new("same"), Mem::new("same"));
    let [mut list, mut sibling, mut stranger] = [mine.clone(), mine, other].map(List::new_in);
    sibling.push_back(1);
    stranger.push_back(2);
    list.append(&mut sibling);
    assert!(list.try_append(&mut stranger).is_err());
    assert_eq!((list.front(), list.len(), stranger.len()), (Some(&1), 1, 1));
}

#[test]
fn debug_shows_the_name_and_the_usage() {
    let mem = Mem::new("shown");
    let _block = Box::new_in(0u32, mem.clone());
    assert_eq!(format!("{mem:?}"), format!(r#"Mem {{ name: "shown", usage: {:?} }}"#, mem.usage()));
}

#[test]
fn memory_outlives_its_level() {
    let level = Level::with_capacity(1 << 16);
    let mut names = HashMap::new_in(level.mem("Names"));
    names.insert(1, "ant");
    drop(level);
    names.extend((2..100).map(|key| (key, "bee")));
    assert_eq!((names[&1], names[&99]), ("ant", "bee"));
}

#[test]
fn a_block_that_outlives_its_mem_keeps_the_level_loaded() {
    let mut level = Level::with_capacity(4096);
    let (block, _) = Box::into_raw_with_allocator(Box::new_in(5u64, level.mem("Leaky")));
    assert_eq!(level.unload().unwrap_err().holders(), ["Leaky"]);
    // SAFETY: the block is from this account and is freed once.
    assert_eq!(*unsafe { Box::from_raw_in(block, level.mem("Leaky")) }, 5);
    level.unload().unwrap();
}

#[test]
fn churning_lists_maps_and_small_arrays_do_not_use_a_level_up() {
    let level = Level::with_capacity(1 << 16);
    let mem = level.mem("Turns");
    let (mut queue, mut by_time) = (List::new_in(mem.clone()), TreeMap::new_in(mem.clone()));
    let mut path = Array::new_in(mem.clone());
    for turn in 0..if cfg!(miri) { 16 } else { 20 * ROUNDS } {
        queue.push_back(turn);
        by_time.insert(turn, ());
        let mut next = Array::new_in(mem.clone());
        (0..40).for_each(|step| next.push(turn + step));
        next.truncate(5);
        next.shrink_to_fit();
        assert!(turn == 0 || path.iter().copied().eq(turn - 1..turn + 4));
        path = next;
        if let Some(oldest) = turn.checked_sub(12) {
            assert_eq!((queue.pop_front(), by_time.remove(&oldest)), (Some(oldest), Some(())));
        }
    }
}

#[test]
fn rolling_snapshots_do_not_use_a_level_up() {
    const BYTES: usize = 5000;
    let level = Level::with_capacity(10 * BYTES);
    let state = Array::from_elem_in(1u8, BYTES, level.mem("World"));
    let mut snapshots = [const { None }; 8];
    (0..ROUNDS as usize).for_each(|tick| snapshots[tick % 8] = Some(state.clone()));
    assert!(snapshots.iter().flatten().all(|snapshot| *snapshot == state));
    drop(snapshots);
    assert_eq!(level.stats().used, BYTES);
}

#[test]
fn a_freed_block_serves_only_a_request_that_it_is_aligned_for() {
    #[repr(align(64))]
    struct Line(#[expect(dead_code)] [u8; 64]);

    let level = Level::with_capacity(4096);
    let mem = level.mem("Mixed");
    let (_first, loose) = (Box::new_in(0u8, mem.clone()), Box::new_in([0u8; 64], mem.clone()));
    let (_last, address) = (Box::new_in(0u8, mem.clone()), loose.as_ptr().addr());
    drop(loose);
    let line = Box::new_in(Line([0; 64]), mem.clone());
    assert!((&raw const *line).is_aligned());
    let reused = Box::new_in([0u8; 57], mem);
    assert_eq!(reused.as_ptr().addr(), address);
}

#[test]
fn churning_blocks_of_one_size_and_two_alignments_do_not_use_a_level_up() {
    #[repr(align(16))]
    struct Vector(#[expect(dead_code)] [u64; 2]);

    let level = Level::with_capacity(4096);
    let mem = level.mem("Mixed");
    let (_first, loose) = (Box::new_in(0u8, mem.clone()), Box::new_in([0u64; 2], mem.clone()));
    let vector = || Box::new_in(Vector([0; 2]), mem.clone());
    let mut queue = std::collections::VecDeque::from([vector(), vector()]);
    drop(loose);
    for _ in 0..ROUNDS {
        let loose = Box::new_in([0u64; 2], mem.clone());
        drop((queue.pop_front(), loose));
        queue.push_back(vector());
    }
}

#[test]
fn a_full_level_of_an_odd_size_refuses_without_a_panic() {
    let level = Level::with_capacity(4099);
    let _all = Array::<u8, _>::with_capacity_in(4099, level.mem("Odd"));
    assert!(Array::<u8, _>::try_with_capacity_in(1, level.mem("Odd")).is_err());
}

#[test]
#[cfg_attr(target_family = "wasm", ignore = "needs threads")]
fn a_scope_holds_while_the_threads_locals_are_destroyed() {
    struct Late(std::sync::mpsc::Sender<&'static str>);

    impl Drop for Late {
        fn drop(&mut self) {
            self.0.send(Mem::new("late").scope(Mem::default).name()).unwrap();
        }
    }

    thread_local!(static LATE: std::cell::Cell<Option<Late>> = const { std::cell::Cell::new(None) });
    let (send, names) = std::sync::mpsc::channel();
    thread::spawn(move || {
        LATE.set(Some(Late(send)));
        Mem::new("early").scope(|| ());
    })
    .join()
    .unwrap();
    assert_eq!(names.recv(), Ok("late"));
}

#[test]
fn the_default_is_the_innermost_scope_and_ends_with_it() {
    let (mut level, outer) = (Level::with_capacity(64), Mem::new("outer"));
    let name = || Mem::default().name();
    let names = outer.scope(|| [level.mem("inner").scope(name), name()]);
    assert_eq!((names, Tag::new("tagged").scope(name)), (["inner", "outer"], "tagged"));
    assert_eq!(Mem::default().tag(), Tag::UNTAGGED);
    level.unload().unwrap();
}

fn share_between_threads(mem: &Mem) {
    let workers = [1, 2].map(|step| {
        let mut values = Array::new_in(mem.clone());
        thread::spawn(move || {
            (0..ROUNDS).for_each(|index| values.push(index * step));
            values
        })
    });
    for (worker, step) in workers.into_iter().zip([1, 2]) {
        assert!(worker.join().unwrap().into_iter().eq((0..ROUNDS).map(|index| index * step)));
    }
    assert_eq!(mem.usage().live, 0);
}

#[test]
#[cfg_attr(target_family = "wasm", ignore = "needs threads")]
fn threads_share_a_mem_and_free_each_others_blocks() {
    share_between_threads(&Mem::new("heap"));
}

#[test]
#[cfg_attr(target_family = "wasm", ignore = "needs threads")]
fn threads_share_a_level_through_a_contended_mutex() {
    share_between_threads(&Level::new().mem("level"));
}

/// Tiny ones, so that they meet, and those around the largest that a level keeps on lists.
fn sizes() -> impl Strategy<Value = usize> {
    prop_oneof![3 => 0..40usize, 2 => 4080..4200usize]
}

proptest! {
    #![proptest_config(test_support::config(64))]

    #[test]
    fn a_levels_blocks_keep_their_bytes_through_any_change_of_layout(
        steps in prop::collection::vec((0..6usize, sizes(), 0..14u32, 0..4u8), if cfg!(miri) { 20..21 } else { 0..80 }),
        capacity in prop_oneof![15 => Just(1 << 20), 1 => Just(20_001)],
    ) {
        let mut level = Level::with_capacity(capacity);
        let mem = level.mem("layouts");
        let mut blocks: [Option<(NonNull<u8>, Layout)>; 6] = [None; 6];
        for (which, size, log, action) in steps {
            let (new, fill) = (Layout::from_size_align(size, 1 << log).unwrap(), which as u8 + 1);
            let held = blocks[which].map_or(0, |(_, old)| old.size());
            // SAFETY: each block is live with its layout, and has been filled.
            unsafe {
                let result = match blocks[which] {
                    None => mem.allocate_zeroed(new),
                    Some((block, old)) if action == 0 => {
                        mem.deallocate(block, old);
                        blocks[which] = None;
                        continue;
                    }
                    Some((block, old)) if size < held => mem.shrink(block, old, new),
                    Some((block, old)) => mem.grow_zeroed(block, old, new),
                };
                if let Ok(mut block) = result {
                    prop_assert!(block.addr().get().is_multiple_of(new.align()));
                    let (kept, added) = block.as_mut().split_at_mut(held.min(size));
                    prop_assert!(*kept == vec![fill; kept.len()]);
                    prop_assert!(*added == vec![0; added.len()]);
                    added.fill(fill);
                    blocks[which] = Some((block.cast(), new));
                }
            }
        }
        for (block, layout) in blocks.into_iter().flatten() {
            // SAFETY: the block is live with this layout.
            unsafe { mem.deallocate(block, layout) };
        }
        drop(mem);
        level.unload().unwrap();
    }

    #[test]
    fn usage_and_contents_match_a_model(
        on_level: bool,
        resizes in prop::collection::vec((0..4usize, 0..200usize), if cfg!(miri) { 6..7 } else { 0..40 }),
    ) {
        let level = Level::new();
        let mem = if on_level { level.mem("model") } else { Mem::new("model") };
        let mut arrays = [(); 4].map(|()| (Array::new_in(mem.clone()), Vec::new()));
        let mut peak = 0;
        for (step, (which, len)) in resizes.into_iter().enumerate() {
            let (array, model) = &mut arrays[which];
            array.reserve_exact(len.saturating_sub(array.len()));
            array.resize(len, step as u32);
            array.shrink_to_fit();
            model.resize(len, step as u32);
            let live: usize = arrays.iter().map(|(_, model)| model.len() * 4).sum();
            peak = live.max(peak);
            prop_assert_eq!((mem.usage().live, mem.usage().peak), (live, peak));
            prop_assert!(arrays.iter().all(|(array, model)| array[..] == model[..]));
        }
    }
}
