//! `Mem` and `Level`.

use std::thread;

use engine_facade::collections::{Array, HashMap, List, TreeMap};
use engine_facade::mem_alloc::api::Box;
use engine_facade::{Level, Mem, Tag};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

test_heap::install!();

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
    let block = Box::into_raw(Box::new_in(5u64, level.mem("Leaky")));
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
    for turn in 0..20 * ROUNDS {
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
    assert_eq!(Box::new_in([0u8; 57], mem).as_ptr().addr(), address);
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

proptest! {
    #![proptest_config(Config {
        cases: if cfg!(miri) { 2 } else { 64 },
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn usage_and_contents_match_a_model(
        on_level: bool,
        resizes in prop::collection::vec((0..4usize, 0..200usize), 0..40),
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
