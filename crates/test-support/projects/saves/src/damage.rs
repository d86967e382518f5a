//! A damaged save gets an error that says what is wrong.

use mem_alloc::api::Global;
use mem_alloc::pool::SavedPool;
use mem_alloc::{Key, LoadError, Parent, Pool};
use mem_defrag::{PlainHeap, SavedHeap};
use test_support::{Random, heap_calls, seed};

use crate::any_input::{Format, Value, check};

#[test]
fn each_fault_of_a_pool_is_named() {
    const WHOLE: &str =
        r#"{"version":1,"capacity":4,"counts":[1,2,2,3],"free":[2,1],"values":[7,8]}"#;
    assert_eq!(Format::Json.read::<Pool<u8>>(WHOLE.as_bytes()).unwrap().len(), 2);
    for (whole, damaged, message) in [
        ("[2,1]", "[2,1,2]", "the save's free list names slot 2 twice"),
        ("[2,1]", "[2,1,3]", "the save's free list names slot 3, which is live"),
        ("[2,1]", "[2,1,4]", "names slot 4, which is retired or was never used"),
        ("[1,2,2,3]", "[1,0,2,3]", "names slot 1, which is retired or was never used"),
        ("[2,1]", "[2]", "the save's free list leaves out the vacant slot 1"),
        ("[7,8]", "[7]", "the save has 1 values for 2 live slots"),
        ("[7,8]", "[7,8,9]", "the save has 3 values for 2 live slots"),
        ("[7,8]", "[1,2,3,4,5]", "more values than the 4 that it has room for"),
        ("2,3]", "2,2147483649]", "gives slot 3 a count of 2147483649, which it cannot reach"),
        (":4,", ":3,", "the save has 4 slots, and a capacity of 3"),
        (":4,", ":1099511627776,", "capacity takes 9895604649984 bytes, and the limit is"),
        (":4,", ":18446744073709551615,", "and the limit is"),
        (":1,", ":2,", "the save has version 2, and this release reads version 1"),
        (r#""free":[2,1],"#, "", "missing field `free`"),
        ("free", "counts", "duplicate field `counts`"),
        ("free", "spare", "unknown field `spare`"),
    ] {
        let error =
            Format::Json.read::<Pool<u8>>(WHOLE.replace(whole, damaged).as_bytes()).unwrap_err();
        assert!(error.contains(message), "{damaged}: {error}");
    }
}

#[test]
fn a_key_that_no_pool_can_give_is_refused() {
    for text in [
        "",
        "3",
        "v",
        "3v",
        "-1v0",
        "0v1073741824",
        "0v4294967295",
        "4294967296v0",
        "33554432v131072",
    ] {
        assert!(Format::Json.read::<Key<u8>>(format!("{text:?}").as_bytes()).is_err(), "{text}");
    }
    for text in ["0v0", "2097151v1073741823", "33554431v16777215", "4294967295v131071"] {
        let key: Key<u8> = Format::Json.read(format!("{text:?}").as_bytes()).unwrap();
        assert_eq!(format!("{key:?}"), format!("Key({text})"));
    }
}

#[test]
fn the_caller_sets_the_limit_and_gets_the_fault_from_any_format() {
    let pool = Format::Postcard.write(&Pool::<u64>::with_capacity(100));
    let load = |limit| Format::Postcard.read::<SavedPool<u64>>(&pool).unwrap().limit(limit).load();
    assert_eq!(load(1599).unwrap_err(), LoadError::OverLimit { bytes: 1600, limit: 1599 });
    assert_eq!(load(1600).unwrap().capacity(), 100);

    let heap = Format::Postcard.write(&PlainHeap::<u8>::with_capacity(4096));
    let load = |limit| Format::Postcard.read::<SavedHeap>(&heap).unwrap().limit(limit).load();
    assert_eq!(load(4095).unwrap_err(), LoadError::OverLimit { bytes: 4096, limit: 4095 });
    assert_eq!(load(4096).unwrap().stats().capacity, 4096);
}

#[test]
fn a_claim_of_a_huge_length_or_capacity_takes_no_memory_and_no_time() {
    const HUGE: u64 = u32::MAX as u64;
    let claims = [
        Format::Postcard.write(&(1u8, None::<u64>, HUGE)),
        Format::Postcard.write(&(1u8, None::<u64>, 0u8, HUGE)),
        // Values of no size take no input, so nothing but the count of slots ends this list.
        Format::Postcard.write(&(1u8, None::<u64>, [0u8; 2], HUGE)),
        Format::Postcard.write(&(1u8, Some(HUGE), [0u8; 3])),
    ];
    for claim in claims {
        let before = heap_calls();
        assert!(postcard::from_bytes::<Pool<(), Parent<Global>>>(&claim).is_err());
        assert_eq!(heap_calls(), before);
    }
}

#[test]
fn a_heap_loads_if_its_blocks_fill_it_and_not_if_they_are_more() {
    let mut heap = PlainHeap::with_capacity(100 * 48);
    while heap.try_alloc_filled(33, 7u8).is_ok() {}
    let text = String::from_utf8(Format::Json.write(&heap)).unwrap();
    assert_eq!(Format::Json.read::<PlainHeap>(text.as_bytes()).unwrap().len(), 100);
    let error =
        Format::Json.read::<PlainHeap>(text.replace("4800", "4784").as_bytes()).unwrap_err();
    assert!(error.starts_with("the save does not fit: heap is full"), "{error}");
}

fn samples(format: Format) -> [Vec<u8>; 3] {
    let (mut pool, mut empty) = (Pool::<Value>::with_capacity(9), Pool::new());
    let mut heap = PlainHeap::with_capacity(256);
    let names = Vec::from_iter((0..7).map(|len| {
        let link = empty.insert(());
        (pool.insert(Box::new(Some(link))), link, heap.alloc_filled(len, 3u16))
    }));
    for (value, link, block) in [4, 1, 6].map(|at| names[at]) {
        assert!(
            pool.remove(value).is_some()
                && empty.remove(link).is_some()
                && heap.free(block).is_ok()
        );
    }
    [format.write(&pool), format.write(&empty), format.write(&heap)]
}

#[test]
fn a_save_that_is_cut_or_changed_at_random_is_refused_or_works() {
    let mut random = Random::new(seed(1));
    for (format, kind) in Format::ALL.into_iter().flat_map(|it| [0, 1, 2].map(|kind| (it, kind))) {
        let whole = samples(format)[kind].clone();
        let check = |format, bytes: &[u8]| check(format, bytes)[kind];
        assert!(check(format, &whole));
        assert!(!(0..whole.len()).step_by(3).any(|len| check(format, &whole[..len])));
        let is_number =
            |&at: &usize| matches!(format, Format::Postcard) || whole[at].is_ascii_digit();
        let numbers = Vec::from_iter((0..whole.len()).filter(is_number));
        let mutants = (0..150).map(|_| {
            let mut bytes = whole.clone();
            let [at, other] = [(); 2].map(|()| numbers[random.below(numbers.len())]);
            match random.below(6) {
                0 => bytes[random.below(whole.len())] = random.below(256) as u8,
                1 => _ = bytes.remove(at),
                2 => bytes.insert(at, whole[other]),
                3 => bytes.swap(at, other),
                _ => bytes[at] = bytes[at] & !7 | random.below(8) as u8,
            }
            check(format, &bytes)
        });
        let loaded = mutants.filter(|&loaded| loaded).count();
        assert!((1..150).contains(&loaded), "{format:?}: {loaded}");
    }
}
