//! `SharedHeap` against a plain model, on one thread and then under races on several.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;

use mem_alloc::AllocErrorKind;
use mem_defrag::{Budget, HeapArc, HeapBox, SharedHeap};
use test_support::Random;

fn seeded(seed: u8) -> Random {
    Random::new(test_support::seed(seed.into()))
}

/// Plain bytes, and a value that needs dropping and points into the same heap.
struct Asset {
    bytes: HeapBox<[u8]>,
    value: HeapBox<(Arc<()>, HeapBox<str>)>,
    expected: Vec<u8>,
    align: usize,
    pinned_at: Option<usize>,
}

impl Asset {
    fn try_new(
        heap: &SharedHeap,
        token: &Arc<()>,
        rng: &mut Random,
    ) -> Result<Self, AllocErrorKind> {
        let (len, align) = (rng.below(if cfg!(miri) { 200 } else { 1500 }), 1 << rng.below(8));
        let bytes = heap.try_alloc_bytes(len, align).map_err(|error| error.kind())?;
        let name = heap.try_alloc_str(&len.to_string()).map_err(|error| error.kind())?;
        let value = heap.try_alloc((token.clone(), name)).map_err(|error| error.kind())?;
        Ok(Self { bytes, value, expected: vec![0; len], align, pinned_at: None })
    }

    fn check(&self) {
        let bytes = self.bytes.read();
        let address = bytes.as_ptr().addr();
        assert_eq!(*bytes, *self.expected);
        assert!(address.is_multiple_of(self.align));
        assert!(self.pinned_at.is_none_or(|pinned_at| pinned_at == address));
        assert_eq!(self.value.read().1.read().parse(), Ok(bytes.len()));
    }
}

/// It runs out of bytes before it runs out of blocks, on every platform.
fn heap_of(bytes: usize) -> SharedHeap {
    SharedHeap::with_backing(mem_alloc::Virtual::new(bytes), bytes / 16 + 64)
}

fn checked_step(heap: &SharedHeap, rng: &mut Random) {
    let (bytes, moves) = (1 << (6 + rng.below(7)), 1 + rng.below(19));
    let step = heap.defragment(Budget::bytes(bytes).and_moves(moves));
    assert!(step.bytes <= bytes && step.moves <= moves);
}

/// Makes one random change.
fn change(heap: &SharedHeap, assets: &mut Vec<Asset>, token: &Arc<()>, rng: &mut Random) {
    let at = rng.below(assets.len().max(1));
    match (rng.below(12), assets.get_mut(at)) {
        (0..3, _) | (_, None) => {
            let heap = if rng.one_in(2) { &heap.making_room() } else { heap };
            match Asset::try_new(heap, token, rng) {
                Ok(asset) => assets.push(asset),
                Err(cause) => {
                    assert!(matches!(cause, AllocErrorKind::Full | AllocErrorKind::Fragmented));
                }
            }
        }
        (3..5, _) => assets.swap_remove(at).check(),
        (5..7, Some(asset)) => {
            asset.expected = crate::support::pattern(rng.below(256), asset.expected.len());
            asset.bytes.write().copy_from_slice(&asset.expected);
        }
        (7, Some(asset)) => match asset.pinned_at.take() {
            Some(_) => assert!(!asset.bytes.unpin()),
            None => asset.pinned_at = Some(asset.bytes.pin().addr().get()),
        },
        (8, Some(asset)) => {
            let held = asset.bytes.read();
            checked_step(heap, rng);
            assert_eq!(held.as_ptr(), asset.bytes.read().as_ptr());
        }
        _ => checked_step(heap, rng),
    }
}

#[test]
fn bytes_alignments_and_destructors_match_the_model() {
    let (seeds, changes) = if cfg!(miri) { (1, 40) } else { (16, 1000) };
    for seed in 0..seeds {
        let (heap, token, rng) = (heap_of(24 << 10), Arc::new(()), &mut seeded(seed));
        let mut assets = Vec::new();
        for _ in 0..changes {
            change(&heap, &mut assets, &token, rng);
            assets.iter().for_each(Asset::check);
            assert_eq!(Arc::strong_count(&token), assets.len() + 1);
            assert_eq!(heap.defrag_stats().blocks, assets.len() * 3);
        }
        assert!(heap.defrag_stats().bytes_moved > 0);
        drop(assets);
        assert_eq!((Arc::strong_count(&token), heap.defrag_stats().used), (1, 0));
    }
}

/// Each handle is joined, since ThreadSanitizer may not see the end of a scope.
fn on_threads(threads: u8, work: impl Fn(u8) + Sync) {
    thread::scope(|scope| {
        let work = &work;
        let handles: Vec<_> = (0..threads).map(|id| scope.spawn(move || work(id))).collect();
        handles.into_iter().for_each(|handle| handle.join().unwrap());
    });
}

#[test]
#[cfg_attr(target_family = "wasm", ignore = "needs threads")]
fn threads_read_write_and_drop_while_another_defragments() {
    const WORKERS: u8 = 3;
    let rounds = if cfg!(miri) { 6 } else { 6000 };
    let (heap, token) = (heap_of(96 << 10), Arc::new(()));
    let holes = [(); 4].map(|()| (heap.alloc_bytes(2000, 16), heap.alloc_slice(&[0u32; 100])));
    let counters = holes.map(|(_, counter)| counter.into_shared());
    // Each thread leaves a clone here for the next, so the last owner may be any of them.
    let mailbox = heap.alloc(None::<HeapArc<Arc<()>>>).into_shared();
    let (done, mover) = (Arc::new(AtomicBool::new(false)), heap.clone());
    let stop = done.clone();
    let mover = thread::spawn(move || {
        let rng = &mut seeded(WORKERS);
        while !stop.load(Relaxed) {
            (0..8).for_each(|_| checked_step(&mover, rng));
            thread::yield_now();
        }
    });
    // On a busy machine the workers could otherwise be done before the mover has had a core.
    while heap.defrag_stats().bytes_moved == 0 {
        assert!(!mover.is_finished());
        thread::yield_now();
    }
    on_threads(WORKERS, |id| {
        let (mut assets, rng) = (Vec::new(), &mut seeded(id));
        for round in 0..rounds {
            change(&heap, &mut assets, &token, rng);
            assets.iter().skip(round % 16).step_by(16).for_each(Asset::check);
            let counter = counters[rng.below(counters.len())].clone();
            counter.write().iter_mut().for_each(|count| *count += 1);
            let counts = counter.read();
            assert_eq!(counts[1..], counts[..counts.len() - 1]);
            drop(counts);
            if let Ok(letter) = heap.try_alloc(token.clone()).map(HeapBox::into_shared) {
                let received = mailbox.write().replace(letter.clone());
                assert!(received.is_none_or(|received| Arc::ptr_eq(&received.read(), &token)));
            }
        }
    });
    done.store(true, Relaxed);
    mover.join().unwrap();
    let total: u32 = counters.iter().map(|counter| counter.read()[0]).sum();
    assert_eq!(total as usize, rounds * usize::from(WORKERS));
    drop((counters, mailbox));
    assert_eq!((Arc::strong_count(&token), heap.defrag_stats().blocks), (1, 0));
}
