//! What threads share with no lock, under every interleaving that loom finds. Run with
//! `cargo xtask loom`.
#![cfg(loom)]
#![allow(dead_code, reason = "the models use only part of each file")]

#[path = "../../src/sites/counters.rs"]
mod counters;
#[path = "../../src/taps/ring.rs"]
mod ring;

use std::sync::Arc;

use counters::{Bucket, Counters};
use loom::sync::atomic;
use loom::thread::spawn;
use ring::Ring;

fn model(run: fn()) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(2);
    builder.check(run);
}

#[test]
fn a_reader_never_sees_more_freed_than_allocated_and_no_count_is_lost() {
    model(|| {
        let shared = Arc::new((Counters::default(), Bucket::<1, 1>::new()));
        let [first, second] = [(); 2].map(|()| Arc::clone(&shared));
        let allocating = spawn(move || {
            first.0.allocate([2, 64]);
            assert!(first.1.insert(16, [64]));
        });
        let freeing = spawn(move || second.1.remove(16).map(|[bytes]| second.0.free([2, bytes])));
        let (all, live) = shared.0.read();
        assert!(live[0] <= all[0] && live[1] <= all[1]);
        allocating.join().unwrap();
        let live = if freeing.join().unwrap().is_some() { [0, 0] } else { [2, 64] };
        assert_eq!(shared.0.read(), ([2, 64], live));
    });
}

#[test]
fn threads_that_race_for_a_place_both_find_their_own_samples_again() {
    model(|| {
        let bucket = Arc::new(Bucket::<2, 2>::new());
        let threads = [16, 32].map(|key| {
            let bucket = Arc::clone(&bucket);
            spawn(move || (bucket.insert(key, [key; 2]), bucket.remove(key) == Some([key; 2])))
        });
        assert_eq!(threads.map(|thread| thread.join().unwrap()), [(true, true); 2]);
        assert_eq!(bucket.iter().count(), 0);
    });
}

#[test]
fn a_listed_sample_is_never_a_mix_of_two() {
    model(|| {
        let bucket = Arc::new(Bucket::<1, 3>::new());
        bucket.insert(16, [1; 3]);
        let theirs = Arc::clone(&bucket);
        let replacing = spawn(move || (theirs.remove(16), theirs.insert(16, [2; 3])));
        bucket.iter().for_each(|words| assert!(words == [1; 3] || words == [2; 3], "{words:?}"));
        replacing.join().unwrap();
    });
}

#[test]
fn a_ring_gives_whole_entries_and_loses_one_only_if_it_says_so() {
    model(|| {
        let ring = Arc::new(Ring::new(3).unwrap());
        let threads = [1, 2].map(|word| {
            let ring = Arc::clone(&ring);
            spawn(move || ring.push(&[word, 10 * word]))
        });
        let (mut count, mut seen) = (0, Vec::new());
        let mut read = || {
            while let Some(first) = ring.pop_first(&mut count) {
                assert_eq!(ring.pop_next(&mut count), 10 * first);
                seen.push(first);
                ring.release(count);
            }
        };
        read();
        threads.into_iter().for_each(|thread| _ = thread.join().unwrap());
        read();
        assert_eq!(seen.len(), if ring.close() { 1 } else { 2 });
        assert_eq!(ring.reserved(), count);
    });
}
