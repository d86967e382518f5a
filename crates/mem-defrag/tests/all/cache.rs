//! `AssetCache` keeps to its budget, and evicts the least recently used assets that no one holds.

use std::cmp::Ordering;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use mem_alloc::AllocErrorKind;
use mem_defrag::{AssetCache, Budget, SharedHeap};

use crate::support::for_seeds;

/// A heap and a cache of `count` assets of 16 bytes, which are both full.
fn full(count: u8) -> (SharedHeap, AssetCache<u8>) {
    let bytes = usize::from(count) * 16;
    let (heap, cache) = (SharedHeap::with_capacity(bytes), AssetCache::new(bytes));
    for key in 0..count {
        cache.reserve(16, |_, _| panic!("there is room")).insert(key, heap.alloc_slice(&[key; 16]));
    }
    (heap, cache)
}

#[test]
fn evictions_match_a_list_in_the_order_of_use() {
    const BUDGET: usize = 1024;
    for_seeds(8, |random| {
        let heap = SharedHeap::with_capacity(BUDGET).making_room();
        let cache = AssetCache::<u8>::new(BUDGET);
        // From the oldest on: key, bytes, and the pointer that holds it.
        let mut model: Vec<(u8, usize, Option<_>)> = Vec::new();
        let used = |model: &[(_, usize, _)]| model.iter().map(|entry| entry.1).sum::<usize>();
        for _ in 0..if cfg!(miri) { 40 } else { 400 } {
            let (key, len) = (random.below(24) as u8, random.below(300));
            if let Some(at) = model.iter().position(|entry| entry.0 == key) {
                let bytes = model.remove(at).1;
                if random.one_in(5) {
                    assert!(cache.remove(&key).is_some() && !cache.contains(&key));
                } else {
                    let asset = cache.get(&key).unwrap();
                    model.push((key, bytes, random.one_in(3).then_some(asset)));
                }
                continue;
            }
            let (bytes, mut expected, mut held) = (len.max(1).next_multiple_of(16), vec![], 0);
            while used(&model) + bytes > BUDGET && held < model.len() {
                if model[0].2.is_some() {
                    model.rotate_left(1);
                    held += 1;
                } else {
                    expected.push(model.remove(0).0);
                    held = 0;
                }
            }
            let mut gone = Vec::new();
            let room = cache.try_reserve(len, |key, bytes| {
                assert!(bytes.iter().all(|&byte| byte == key));
                gone.push(key);
            });
            assert_eq!((gone, room.is_ok()), (expected, used(&model) + bytes <= BUDGET));
            if let Ok(room) = room {
                room.insert(key, heap.alloc_slice(&vec![key; len]));
                model.push((key, bytes, None));
            }
            let stats = cache.stats();
            assert_eq!((stats.assets, stats.used, stats.reserved), (model.len(), used(&model), 0));
            heap.defragment(Budget::bytes(128));
        }
    });
}

#[test]
fn step_looks_at_no_more_assets_than_it_may_and_gets_past_the_held_ones() {
    let (heap, cache) = full(12);
    let held = Vec::from_iter((0..12).map(|key| cache.get(&key).filter(|_| key < 6)));
    cache.set_budget(0);
    let mut gone = Vec::new();
    let mut step = |visits| {
        let step = cache.evict(0, visits, |key, _| gone.push(key));
        (step.visits, step.assets, step.bytes, step.has_room)
    };
    assert_eq!([0, 4, 4, 4].map(&mut step).map(|step| step.1), [0, 0, 2, 4]);
    assert_eq!(step(usize::MAX), (6, 0, 0, false));
    drop(held);
    assert_eq!(step(100), (6, 6, 96, true));
    assert_eq!(gone, [6, 7, 8, 9, 10, 11, 0, 1, 2, 3, 4, 5]);
    assert_eq!((cache.stats().evictions, heap.defrag_stats().blocks), (12, 0));
}

#[test]
fn weak_pointer_does_not_hold_an_asset_and_is_dead_by_the_time_it_is_reported() {
    let (_, cache) = full(1);
    let weak = cache.get(&0).unwrap().downgrade();
    let step = cache.evict(16, 1, |_, _| assert!(weak.upgrade().is_none() && !cache.contains(&0)));
    assert_eq!((step.assets, step.has_room), (1, true));
}

#[test]
fn room_counts_against_the_budget_until_it_is_dropped() {
    let (_, cache) = full(2);
    for too_large in [33, usize::MAX] {
        assert!(cache.try_reserve(too_large, |_, _| panic!("nothing is gained")).is_err());
    }
    let room = cache.reserve(32, |_, _| ());
    let error = cache.try_reserve(0, |_, _| ()).unwrap_err();
    assert_eq!(error.kind(), AllocErrorKind::Full);
    assert!(error.to_string().starts_with("asset cache is full"), "{error}");
    drop(room);
    assert_eq!(cache.stats().reserved, 0);
}

#[test]
fn second_load_of_a_key_gives_the_first() {
    let (heap, cache) = (SharedHeap::with_capacity(64), AssetCache::<String, str>::new(64));
    let rooms = ["first", "second"].map(|text| (cache.reserve(16, |_, _| ()), text));
    let [first, second] = rooms.map(|(room, text)| room.insert("key".into(), heap.alloc_str(text)));
    assert!(first.ptr_eq(&second) && &*cache.get("key").unwrap().read() == "first");
    let stats = cache.stats();
    assert_eq!((stats.used, stats.reserved, heap.stats().used), (16, 0, 16));
}

#[test]
fn lookup_does_not_call_the_global_allocator() {
    let (_heap, cache) = full(100);
    let before = test_support::heap_calls();
    assert_eq!((0..200).filter_map(|key| cache.get(&key)).count(), 100);
    assert_eq!(test_support::heap_calls(), before);
}

#[test]
#[cfg_attr(panic = "abort", ignore = "needs unwinding")]
fn panic_in_a_report_or_a_comparison_leaves_the_cache_in_order() {
    #[derive(Clone, PartialEq, Eq)]
    struct Key(u8);

    impl Ord for Key {
        fn cmp(&self, other: &Self) -> Ordering {
            assert_ne!(self.0, 13, "a comparison panics");
            self.0.cmp(&other.0)
        }
    }

    impl PartialOrd for Key {
        fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
            Some(self.cmp(other))
        }
    }

    let (heap, cache) = (SharedHeap::with_capacity(64), AssetCache::<Key, u8>::new(32));
    let load = |key| drop(cache.reserve(16, |_, _| ()).insert(Key(key), heap.alloc(key)));
    let panics = |run: &dyn Fn()| assert!(catch_unwind(AssertUnwindSafe(run)).is_err());
    load(0);
    load(1);
    panics(&|| drop(cache.reserve(16, |_, _| panic!("a report panics"))));
    panics(&|| load(13));
    load(2);
    let stats = cache.stats();
    assert_eq!((stats.assets, stats.used, stats.reserved, heap.stats().used), (2, 32, 0, 32));
    assert_eq!([0, 1, 2].map(|key| cache.contains(&Key(key))), [false, true, true]);
}

#[test]
#[cfg(not(any(miri, target_family = "wasm")))]
fn file_gets_room_by_moves_and_then_by_further_evictions() {
    let file = crate::support::TempFile::new("cached", &[9; 32]);
    for (pinned, expected) in [(false, &[0, 2][..]), (true, &[0, 2, 3])] {
        let (heap, cache) = full(4);
        [0, 2, 3, 1].iter().for_each(|key| drop(cache.get(key)));
        for key in [3, 1].into_iter().filter(|_| pinned) {
            cache.get(&key).unwrap().pin();
        }
        let mut gone = Vec::new();
        let asset = cache.load_file(&heap, 9, &file, |key, _| gone.push(key)).unwrap();
        assert_eq!((&*asset.read(), &gone[..]), (&[9; 32][..], expected));

        let load = |key| cache.load_file(&heap, key, "no-such-file", |_, _| panic!("no gain"));
        assert!(load(9).unwrap().ptr_eq(&asset) && load(10).is_err());
        assert_eq!(cache.stats().reserved, 0);
    }
}

#[test]
#[cfg(not(any(miri, target_family = "wasm")))]
fn steps_leave_holes_to_loads_until_those_pause_or_another_request_comes_or_memory_is_wasted() {
    let file = crate::support::TempFile::new("rests", &[9; 16]);
    let with_holes = |every| {
        let (heap, cache) = (SharedHeap::with_capacity(512), AssetCache::new(512));
        (0..32).for_each(|key| drop(cache.load_file(&heap, key, &file, |_, _| ()).unwrap()));
        (0..32).step_by(every).for_each(|key| drop(cache.remove(&key)));
        (heap, cache)
    };
    let idle_steps = |heap: &SharedHeap, budget| {
        (0..1000).position(|_| heap.defragment(budget).moves != 0).expect("a step moves a block")
    };
    let (step, few, many) = (Budget::bytes(1024), 8, 2);
    assert_eq!(idle_steps(&with_holes(few).0, step), 64);
    assert_eq!(idle_steps(&with_holes(few).0, Budget::UNLIMITED), 0);
    assert_eq!(idle_steps(&with_holes(many).0, step), 0);
    let (heap, _cache) = with_holes(few);
    let _other = heap.alloc(0u8);
    assert_eq!(idle_steps(&heap, step), 0);
}

#[test]
fn report_may_reserve_and_is_refused_if_only_its_own_asset_is_left() {
    let (heap, cache) = full(2);
    let mut gone = Vec::new();
    let room = cache.reserve(16, |key, _| {
        gone.push(key);
        let room = cache.reserve(16, |key, _| {
            gone.push(key);
            assert!(cache.try_reserve(16, |_, _| ()).is_err());
        });
        room.insert(7, heap.alloc_bytes(16, 16));
    });
    drop(room);
    assert_eq!((gone, cache.contains(&7), cache.stats().reserved), (vec![0, 1], true, 0));
}

/// Runs a function when it is dropped.
#[derive(Clone)]
struct OnDrop(Arc<dyn Fn() + Send + Sync>);

impl Drop for OnDrop {
    fn drop(&mut self) {
        self.0();
    }
}

#[test]
fn destructor_of_an_asset_may_reserve() {
    let (heap, cache) = (SharedHeap::with_capacity(64), AssetCache::<u8, OnDrop>::new(32));
    let other = cache.clone();
    let reserves = OnDrop(Arc::new(move || drop(other.reserve(16, |_, _| ()))));
    cache.reserve(16, |_, _| ()).insert(0, heap.alloc(reserves));
    cache.reserve(16, |_, _| ()).insert(1, heap.alloc(OnDrop(Arc::new(|| ()))));
    assert_eq!(cache.evict(16, 1, |_, _| ()).assets, 1);
    assert_eq!((cache.stats().evictions, cache.stats().reserved, heap.stats().used), (2, 0, 0));
}

#[test]
#[cfg_attr(target_family = "wasm", ignore = "needs threads")]
fn report_may_wait_for_a_thread_that_reserves() {
    let (_heap, cache) = full(2);
    let reserve_elsewhere = |bytes| {
        let reserve = || cache.try_reserve(bytes, |_, _| ()).is_ok();
        std::thread::scope(|threads| threads.spawn(reserve).join().unwrap())
    };
    let step = cache.evict(16, 1, |_, _| {
        assert!(reserve_elsewhere(16));
        // This one needs the room of the asset that is being reported, and gives up on it.
        assert!(cfg!(miri) || !reserve_elsewhere(32));
    });
    assert_eq!((step.assets, cache.stats().evictions, cache.stats().reserved), (1, 2, 0));
}

/// A key that runs one function when it is compared, and another when it is dropped.
#[derive(Clone)]
struct BusyKey {
    number: u8,
    on_compare: Arc<dyn Fn() + Send + Sync>,
    _on_drop: OnDrop,
}

impl Ord for BusyKey {
    fn cmp(&self, other: &Self) -> Ordering {
        (self.on_compare)();
        self.number.cmp(&other.number)
    }
}

impl PartialOrd for BusyKey {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for BusyKey {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for BusyKey {}

#[test]
#[cfg_attr(panic = "abort", ignore = "needs unwinding")]
fn destructor_of_a_key_may_use_the_cache_and_a_comparison_that_does_panics() {
    let (heap, cache) = (SharedHeap::with_capacity(64), AssetCache::<BusyKey, OnDrop>::new(64));
    let (other, reenters) = (cache.clone(), Arc::new(AtomicBool::new(false)));
    let uses_cache = Arc::new(move || assert_eq!(other.stats().budget, 64));
    let key = |number| {
        let (uses, reenters) = (uses_cache.clone(), reenters.clone());
        let on_compare = Arc::new(move || reenters.load(Relaxed).then(&*uses).unwrap_or(()));
        BusyKey { number, on_compare, _on_drop: OnDrop(uses_cache.clone()) }
    };
    let load = |number| {
        let asset = heap.alloc(OnDrop(uses_cache.clone()));
        drop(cache.reserve(16, |_, _| ()).insert(key(number), asset));
    };
    [0, 1, 1, 2].into_iter().for_each(load);
    assert!(cache.remove(&key(0)).is_some());
    assert_eq!(cache.evict(64, 1, |_, _| ()).assets, 1);

    reenters.store(true, Relaxed);
    let calls: [&dyn Fn(); 2] =
        [&|| drop(cache.get(&key(2))), &|| _ = cache.evict(64, 1, |_, _| ())];
    for call in calls {
        let panic = catch_unwind(AssertUnwindSafe(call)).unwrap_err();
        assert!(panic.downcast_ref::<&str>().unwrap().contains("used the asset cache"));
    }
    reenters.store(false, Relaxed);
    load(2);
    assert!(cache.remove(&key(2)).is_some());
    assert_eq!((cache.stats().assets, cache.stats().reserved, heap.stats().used), (0, 0, 0));
}

#[test]
fn step_ends_though_each_report_puts_its_asset_back() {
    let (heap, cache) = (SharedHeap::with_capacity(64), AssetCache::<u8, u8>::new(32));
    let load = |key| drop(cache.reserve(16, |_, _| ()).insert(key, heap.alloc(key)));
    load(0);
    let step = cache.evict(32, usize::MAX, |key, _| load(key));
    assert_eq!((step.assets, step.has_room, cache.contains(&0)), (1, false, true));
}

#[test]
fn request_that_other_rooms_rule_out_evicts_nothing() {
    let (_heap, cache) = full(4);
    let _room = cache.reserve(32, |_, _| ());
    assert!(cache.try_reserve(48, |_, _| panic!("nothing is gained")).is_err());
}

#[test]
#[cfg(not(any(miri, target_family = "wasm")))]
fn file_that_other_blocks_rule_out_evicts_nothing() {
    let file = crate::support::TempFile::new("ruled-out", &[9; 48]);
    let (heap, cache) = full(4);
    let _others = [0, 1].map(|key| cache.remove(&key));
    cache.set_budget(1024);
    let error = cache.load_file(&heap, 9, &file, |_, _| panic!("nothing is gained")).unwrap_err();
    assert_eq!(error.kind(), std::io::ErrorKind::OutOfMemory);
}

#[test]
#[cfg(not(any(miri, target_family = "wasm")))]
fn file_that_a_pin_or_a_guard_rules_out_evicts_nothing_and_one_that_fits_beside_it_loads() {
    let [long, short] = [80, 64]
        .map(|len| crate::support::TempFile::new(&format!("beside-a-pin-{len}"), &vec![9; len]));
    for is_pinned in [true, false] {
        let (heap, cache) = full(8);
        cache.set_budget(1024);
        let held = cache.get(&3).unwrap();
        let _guard = if is_pinned { (held.pin(), None).1 } else { Some(held.read()) };
        assert!(cache.load_file(&heap, 9, &long, |_, _| panic!("nothing is gained")).is_err());
        assert_eq!(*cache.load_file(&heap, 9, &short, |_, _| ()).unwrap().read(), [9; 64]);
    }
}

#[test]
#[cfg(not(any(miri, target_family = "wasm")))]
fn load_waits_for_a_pinned_asset_that_another_thread_is_evicting() {
    let file = crate::support::TempFile::new("beside-an-eviction", &[9; 32]);
    let (heap, cache) = full(3);
    [1, 0, 2].iter().for_each(|key| _ = cache.get(key).unwrap().pin());
    cache.set_budget(1024);
    std::thread::scope(|threads| {
        let mut loader = None;
        cache.evict(1024, 1, |_, _| {
            loader = Some(threads.spawn(|| cache.load_file(&heap, 9, &file, |_, _| ())));
            std::thread::sleep(std::time::Duration::from_millis(20));
        });
        assert_eq!(*loader.unwrap().join().unwrap().unwrap().read(), [9; 32]);
    });
}

#[test]
#[cfg(not(any(miri, target_family = "wasm")))]
fn load_ends_though_each_report_puts_its_asset_back() {
    let file = crate::support::TempFile::new("put-back", &[9; 32]);
    let (heap, cache) = full(2);
    cache.set_budget(1024);
    let elsewhere = SharedHeap::with_capacity(64);
    let _held = cache.get(&1);
    let put_back = |key, bytes: &[u8]| {
        cache.reserve(16, |_, _| ()).insert(key, elsewhere.alloc_slice(bytes));
    };
    assert!(cache.load_file(&heap, 9, &file, put_back).is_err());
    assert_eq!((cache.stats().assets, cache.stats().reserved), (2, 0));
}
