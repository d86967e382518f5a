//! A save with every container and key that has a serde form. The release wrote these values as
//! JSON, and with postcard, whose bytes do not describe themselves and so show a change of shape
//! that JSON would forgive.

use collections::{
    Array, ChainedMap, F32Key, F64Key, FixedMap, HashMap, HashSet, Interner, List, SinglyList,
    String, StringId, TreeMap, VirtualVec,
};
use serde::Deserialize;

#[derive(Debug, PartialEq, Deserialize)]
struct Containers {
    array: Array<Array<i32>>,
    virtual_vec: VirtualVec<u64>,
    list: List<String>,
    singly_list: SinglyList<i8>,
    hash_set: HashSet<StringId>,
    hash_map: HashMap<String, u32>,
    chained_map: ChainedMap<StringId, Option<u16>>,
    fixed_map: FixedMap<u32, (F32Key, F64Key)>,
    tree_map: TreeMap<i64, bool>,
    /// Written from an `IntrusiveList`, which owns nothing and so is read as a sequence.
    intrusive_list: Array<u8>,
}

#[derive(Deserialize)]
struct Save {
    containers: Containers,
    names: Interner,
}

const NAMES: [&str; 4] = ["orc", "", "épée \"+1\"\n", "levels/cave.map"];

impl Containers {
    fn new() -> Self {
        let floats = |n: u32| (F32Key::new(n as f32 / 4.0), F64Key::new(-f64::from(n) / 8.0));
        Self {
            array: Array::from([Array::from([i32::MIN, 0, i32::MAX]), Array::new()]),
            virtual_vec: VirtualVec::from([0, 300, u64::MAX]),
            list: NAMES.into_iter().map(String::from).collect(),
            singly_list: SinglyList::from_iter([3, -1, 2]),
            hash_set: NAMES.into_iter().map(StringId::new).collect(),
            hash_map: NAMES.into_iter().map(String::from).zip(1..).collect(),
            chained_map: NAMES.into_iter().map(StringId::new).zip([None, Some(7)]).collect(),
            fixed_map: FixedMap::from([1, 2, 40, 5000].map(|n| (n, floats(n)))),
            // More than one node holds.
            tree_map: (-40..40).map(|n| (n * 3, n % 2 == 0)).collect(),
            intrusive_list: Array::from([1, 2, 3]),
        }
    }
}

#[track_caller]
fn assert_whole(save: &Save) {
    assert_eq!(save.containers, Containers::new());
    assert_eq!(NAMES.map(|name| save.names.name(StringId::new(name))), NAMES.map(Some));
    assert_eq!(save.names.len(), NAMES.len());
}

#[test]
fn the_releases_json_save_opens_whole() {
    assert_whole(&serde_json::from_str(include_str!("../stored/save.json")).unwrap());
}

#[test]
fn the_releases_binary_save_opens_whole() {
    let (save, rest) =
        postcard::take_from_bytes(include_bytes!("../stored/save.postcard")).unwrap();
    assert_whole(&save);
    assert!(rest.is_empty());
}
