//! Whose tag a file counts under when another thread loads it.
#![cfg(not(any(miri, target_family = "wasm")))]

use std::io::ErrorKind;
use std::thread;

use engine_facade::mem_defrag::AssetCache;
use engine_facade::{Engine, Limit, Tag};

use crate::own_the_frames;

const FILE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/README.md");

#[test]
fn a_loaded_file_counts_under_the_loaders_tag_or_else_under_the_caches() {
    let _frames = own_the_frames();
    let engine = Engine::builder().start().unwrap();
    let (heap, [owner, loader]) = (engine.frame().heap(), ["cache's", "loader's"].map(Tag::new));
    let cache = owner.scope(|| AssetCache::new(1 << 20));
    let load = |key: u8, tag: Tag| {
        let work = || tag.scope(|| cache.load_file(heap, key, FILE, |_, _| ()));
        thread::scope(|threads| threads.spawn(work).join().unwrap())
    };
    let live = || [owner, loader].map(|tag| tag.usage().live);

    // The first load also grows the cache's tables.
    let bytes = load(0, Tag::UNTAGGED).unwrap().read().len().next_multiple_of(16);
    let [before, _] = live();
    load(1, Tag::UNTAGGED).unwrap();
    load(2, loader).unwrap();
    assert_eq!(live(), [before + bytes, bytes]);

    owner.set_budget(Some(Limit::Fail(before + bytes)));
    let refusal = load(3, Tag::UNTAGGED).map(drop).unwrap_err();
    owner.set_budget(None);
    assert_eq!(refusal.kind(), ErrorKind::OutOfMemory);
    drop([1, 2].map(|key| cache.remove(&key)));
    assert_eq!(live(), [before, 0]);
    engine_facade::end_frame(|_| {});
}
