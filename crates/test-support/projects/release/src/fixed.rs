//! Saves of the containers that keep their capacity and their order, in JSON, RON and postcard.
//! `stored/fixed.*` has version 1 of those shapes. The release wrote them in std's.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, Hasher, RandomState};
use std::iter;

use collections::growth::Never;
use collections::priority_queue::Handle;
use collections::{Array, Deque, Fill, FixedMap, HandleQueue, List, LruCache, PriorityQueue};
use fastrand::Rng;
use mem_alloc::api::Global;
use serde::de::{DeserializeOwned, DeserializeSeed};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug)]
enum Format {
    Json,
    Ron,
    Postcard,
}

const FORMATS: [Format; 3] = [Format::Json, Format::Ron, Format::Postcard];

impl Format {
    fn save(self, value: &impl Serialize) -> Vec<u8> {
        match self {
            Self::Json => serde_json::to_vec(value).unwrap(),
            Self::Ron => ron::to_string(value).unwrap().into(),
            Self::Postcard => postcard::to_allocvec(value).unwrap(),
        }
    }

    fn load<T: DeserializeOwned>(self, bytes: &[u8]) -> Result<T, String> {
        match self {
            Self::Json => serde_json::from_slice(bytes).map_err(|error| error.to_string()),
            Self::Ron => ron::de::from_bytes(bytes).map_err(|error| error.to_string()),
            Self::Postcard => postcard::from_bytes(bytes).map_err(|error| error.to_string()),
        }
    }

    fn stored(self) -> &'static [u8] {
        match self {
            Self::Json => include_bytes!("../stored/fixed.json"),
            Self::Ron => include_bytes!("../stored/fixed.ron"),
            Self::Postcard => include_bytes!("../stored/fixed.postcard"),
        }
    }
}

type FixedArray<T> = Array<T, Global, Never>;

#[derive(Serialize, Deserialize)]
struct World {
    array: FixedArray<u32>,
    deque: Deque<u32, Global, Never>,
    queue: PriorityQueue<u32, Global, Never>,
    map: FixedMap<u32, u32>,
    timers: HandleQueue<u32, Global, Never>,
    handles: Vec<Handle>,
}

impl World {
    fn new(capacity: usize) -> Self {
        Self {
            array: Array::fixed(capacity + 2000),
            deque: Deque::fixed(capacity),
            queue: PriorityQueue::fixed(capacity),
            map: FixedMap::with_capacity(capacity),
            timers: HandleQueue::fixed(capacity),
            handles: Vec::new(),
        }
    }

    /// Keeps each container nearly full. What leaves depends on the order and on the capacity.
    fn play(mut self, ticks: std::ops::Range<u32>) -> Self {
        for tick in ticks {
            let value = tick.wrapping_mul(0x9e37_79b9) >> 12;
            if self.deque.try_push_front(value).is_err() {
                self.array.clear();
                self.array.extend(self.deque.pop_back());
            }
            if self.queue.try_push(value % 16).is_err() {
                self.queue.pop();
            }
            if self.map.try_insert(value, tick).is_err()
                && let Some(&first) = self.map.keys().next()
            {
                self.map.remove(&first);
            }
            match self.timers.try_push(value % 16) {
                Ok(handle) => self.handles.push(handle),
                Err(_) if self.handles.is_empty() => {}
                Err(_) => {
                    let handle = self.handles.swap_remove(value as usize % self.handles.len());
                    self.array
                        .extend(self.timers.remove(handle).into_iter().chain(self.timers.pop()));
                }
            }
        }
        self
    }

    fn capacities(&self) -> [usize; 5] {
        let Self { array, deque, queue, map, timers, .. } = self;
        [array.capacity(), deque.capacity(), queue.capacity(), map.capacity(), timers.capacity()]
    }
}

#[test]
fn loaded_containers_play_on_as_the_originals_do() {
    for (capacity, saved_at) in [(0, 3), (1, 0), (9, 5), (9, 200), (90, 60), (450, 3000)] {
        let original = World::new(capacity).play(0..saved_at);
        let copies = FORMATS.map(|format| format.load::<World>(&format.save(&original)).unwrap());
        assert!(copies.iter().all(|copy| copy.map.iter().eq(&original.map)));
        let original = original.play(saved_at..saved_at + 700);
        for (copy, format) in copies.into_iter().zip(FORMATS) {
            let copy = copy.play(saved_at..saved_at + 700);
            assert_eq!(copy.capacities(), World::new(capacity).capacities());
            assert!(format.save(&copy) == format.save(&original), "{format:?} {capacity}");
        }
    }
}

#[test]
fn the_same_calls_write_the_stored_bytes_and_those_open() {
    let world = World::new(12).play(0..41);
    for format in FORMATS {
        assert_eq!(format.save(&world), format.stored(), "{format:?}");
        assert_eq!(format.save(&format.load::<World>(format.stored()).unwrap()), format.stored());
    }
}

#[test]
fn saves_in_stds_shapes_open() {
    type Plain = (FixedArray<u32>, FixedMap<u32, u32>, u8);
    for (len, format) in [0, 1, 200].into_iter().flat_map(|len| FORMATS.map(|format| (len, format)))
    {
        let (items, entries) = (Vec::from_iter(0..len), BTreeMap::from_iter((0..len).zip(7..)));
        let (array, map, after): Plain =
            format.load(&format.save(&(&items, &entries, 9u8))).unwrap();
        assert_eq!((array.as_slice(), map.capacity(), after), (&items[..], entries.len(), 9));
        assert_eq!(BTreeMap::from_iter(map), entries);
    }
}

#[test]
fn damaged_save_is_refused_or_gives_containers_that_work() {
    let mut rng = Rng::with_seed(1);
    for format in FORMATS {
        let whole = format.stored();
        assert!(
            (0..whole.len()).step_by(7).all(|len| format.load::<World>(&whole[..len]).is_err())
        );
        let mut refused = 0;
        for _ in 0..600 {
            let mut bytes = whole.to_vec();
            let (at, other) = (rng.usize(..whole.len()), whole[rng.usize(..whole.len())]);
            match rng.u8(..4) {
                0 => bytes[at] ^= 1 << rng.u8(..8),
                1 => bytes[at] = other,
                2 => _ = bytes.remove(at),
                _ => _ = bytes.splice(at..at, iter::repeat_n(other, rng.usize(1..12))),
            }
            let Ok(World { map, mut timers, handles, array, .. }) = format.load(&bytes) else {
                refused += 1;
                continue;
            };
            assert!(
                array.capacity().max(map.capacity()).max(timers.capacity()) < 1024 * bytes.len()
            );
            assert!(map.iter().all(|(key, value)| map.get(key) == Some(value)));
            let len = timers.len();
            let removed = handles.iter().filter_map(|&handle| timers.remove(handle)).count();
            let rest = Vec::from_iter(iter::from_fn(|| timers.pop()));
            assert!(rest.len() + removed == len && rest.iter().rev().is_sorted());
        }
        assert!((200..600).contains(&refused), "{refused}");
    }
}

#[test]
fn error_says_what_is_wrong() {
    #[track_caller]
    fn refuses<T: DeserializeOwned>(cases: &[(&str, &str)]) {
        for (json, fault) in cases {
            let error = Format::Json.load::<T>(json.as_bytes()).err().expect(json);
            assert!(error.contains(fault), "{error}");
        }
    }

    refuses::<FixedArray<u32>>(&[
        (r#"{"capacity":1099511627776,"padding":"","items":[]}"#, "capacity of 1099511627776"),
        (r#"{"capacity":2048,"padding":".","items":[]}"#, "needs 2 dots of padding, and has 1"),
        (r#"{"items":[1,2],"padding":"","capacity":1}"#, "is less than its 2 items"),
        (r#"{"capacity":1,"padding":""}"#, "missing field `items`"),
        (r#"{"items":[],"items":[]}"#, "duplicate field `items`"),
        (r#"{"room":1}"#, "unknown field `room`"),
    ]);
    refuses::<FixedMap<u32, u32>>(&[
        (r#"[1099511627776,"",0,[]]"#, "capacity of 1099511627776"),
        (r#"[1,"",0,[[0,1,1],[1,2,2]]]"#, "is less than its 2 items"),
        (r#"[2,"",0,[[16,1,1]]]"#, "a slot is beyond"),
        (r#"[2,"",17,[]]"#, "a slot is beyond"),
        (r#"[0,"",1,[]]"#, "a slot is beyond"),
        (r#"[2,"",0,[[3,1,1],[3,2,2]]]"#, "a slot is listed twice"),
        (r#"[2,"",0,[[3,1,1],[4,1,2]]]"#, "a key is listed twice"),
        (r#"[2,""]"#, "missing field `hand`"),
    ]);
    refuses::<LruCache<u32, u32>>(&[
        (r#"[1099511627776,"",[]]"#, "capacity of 1099511627776"),
        (r#"[1,"",[[1,1],[2,2]]]"#, "is less than its 2 items"),
        (r#"[2,"",[[1,1],[1,2]]]"#, "a key is listed twice"),
    ]);
    refuses::<HandleQueue<u32, Global, Never>>(&[
        (r#"[1099511627776,"",0,[],[]]"#, "capacity of 1099511627776"),
        (r#"[2,"",1,[0],[[[0,1],5]]]"#, "a slot is listed twice"),
        (r#"[2,"",1,[7],[[[0,1],5]]]"#, "a slot is beyond"),
        (r#"[2,"",1,[],[[[0,2],5]]]"#, "never given"),
    ]);
}

#[test]
fn length_that_no_bytes_follow_is_refused() {
    let claim = Format::Postcard.save(&(1u64 << 31));
    assert!(Format::Postcard.load::<FixedMap<u32, u32>>(&claim).is_err());
    assert!(Format::Postcard.load::<FixedArray<u32>>(&claim).is_err());
    assert!(Format::Postcard.load::<List<u8>>(&claim).is_err());

    // Zero-sized items need no bytes, so only the container's own capacity can end these.
    let input = &mut postcard::Deserializer::from_bytes(&claim);
    assert!(Fill(&mut FixedArray::<()>::fixed(9)).deserialize(input).is_err());
}

#[test]
fn any_number_of_zero_sized_items_opens() {
    let len = (1 << 20) + 1;
    let saved = Format::Postcard.save(&len);
    assert_eq!(Format::Postcard.load::<Array<()>>(&saved).unwrap().len(), len);
    assert_eq!(Format::Postcard.load::<FixedArray<()>>(&saved).unwrap().len(), len);
}

#[test]
fn binary_format_that_describes_itself_opens_plain_saves_and_can_be_exact() {
    #[derive(Serialize, Deserialize)]
    struct Exact {
        #[serde(serialize_with = "Array::serialize_exact")]
        #[serde(deserialize_with = "Array::deserialize_exact")]
        array: FixedArray<u32>,
        #[serde(serialize_with = "FixedMap::serialize_exact")]
        #[serde(deserialize_with = "FixedMap::deserialize_exact")]
        map: FixedMap<u32, u32>,
        deque: Deque<u32, Global, Never>,
        queue: PriorityQueue<u32, Global, Never>,
    }

    let plain = rmp_serde::to_vec(&(vec![u64::MAX, 1, 2, 3], BTreeMap::from([(1, 2)]))).unwrap();
    let (array, map): (FixedArray<u64>, FixedMap<u8, u8>) = rmp_serde::from_slice(&plain).unwrap();
    assert_eq!(rmp_serde::to_vec(&(&array, map)).unwrap(), plain);

    let World { array, map, deque, queue, .. } = World::new(12).play(0..9);
    let by_default = Format::Postcard.save(&(&array, &map, &deque, &queue));
    let saved = rmp_serde::to_vec(&Exact { array, map, deque, queue }).unwrap();
    let loaded: Exact = rmp_serde::from_slice(&saved).unwrap();
    assert_eq!(Format::Postcard.save(&loaded), by_default);
}

#[test]
fn loaded_cache_keeps_its_capacity_and_its_order() {
    let mut cache = LruCache::with_capacity(2000);
    cache.extend([(1, 2), (3, 4), (5, 6), (1, 7)]);
    assert_eq!(Format::Json.save(&cache), br#"[2000,".",[[3,4],[5,6],[1,7]]]"#);
    for format in FORMATS {
        let loaded: LruCache<u8, u8> = format.load(&format.save(&cache)).unwrap();
        assert!(loaded.iter().eq(&cache) && loaded.capacity() == 2000);
    }

    let mut small = LruCache::<u8, u8>::with_capacity(1);
    Fill(&mut small).deserialize(serde_json::to_value(&cache).unwrap()).unwrap();
    assert!(small.iter().eq([(&1, &7)]));
}

#[test]
fn map_loads_whatever_its_hasher() {
    /// Gives every key one of four hashes.
    #[derive(Default)]
    struct Crowding(u64);

    impl Hasher for Crowding {
        fn write(&mut self, bytes: &[u8]) {
            self.0 = bytes.iter().map(|&byte| u64::from(byte)).sum::<u64>() % 4;
        }

        fn finish(&self) -> u64 {
            self.0
        }
    }

    fn with_copy<S: BuildHasher + Default>() -> [FixedMap<u32, u32, S>; 2] {
        let mut map = FixedMap::with_capacity_and_hasher(300, S::default());
        map.extend((0..290).zip(1..));
        map.retain(|key, _| key % 7 != 0);
        let copy = serde_json::from_value(serde_json::to_value(&map).unwrap()).unwrap();
        assert!(map == copy);
        [map, copy]
    }

    let [map, copy] = with_copy::<BuildHasherDefault<Crowding>>();
    assert!(map.iter().eq(&copy));
    assert_eq!(with_copy::<RandomState>()[1].capacity(), 300);
}

#[test]
fn filling_keeps_the_containers_own_capacity() {
    fn fill<C>(mut container: C, saved: &impl Serialize) -> Option<C>
    where
        for<'a, 'de> Fill<'a, C>: DeserializeSeed<'de, Value = ()>,
    {
        let bytes = Format::Postcard.save(saved);
        Fill(&mut container).deserialize(&mut postcard::Deserializer::from_bytes(&bytes)).ok()?;
        Some(container)
    }

    let World { deque, map, timers, .. } = World::new(12).play(0..41);
    let filled = fill(Deque::<u32, _, _>::fixed(20), &deque).unwrap();
    assert!(filled == deque && filled.capacity() == 20);
    assert!(fill(Deque::<u32, _, _>::fixed(5), &deque).is_none());

    let map_of = |capacity| fill(FixedMap::<u32, u32>::with_capacity(capacity), &map);
    assert!(map_of(12).unwrap().iter().eq(&map));
    assert!(map_of(50).unwrap() == map && map_of(5).is_none());

    assert!(fill(HandleQueue::<u32>::new(), &timers).unwrap().iter().eq(timers.iter()));
    assert!(fill(HandleQueue::<u32, _, _>::fixed(5), &timers).is_none());
}
