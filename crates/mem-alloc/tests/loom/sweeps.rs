//! A table's writer against its sweeper.

use std::sync::Arc;

use loom::sync::atomic::AtomicU8;
use loom::sync::atomic::Ordering::Relaxed;
use loom::thread::spawn;
use mem_alloc::internal::Sweeps;

use crate::model;

#[test]
fn no_write_is_lost_to_sweeps_of_its_own_part_or_of_another() {
    for parts in [[1, 1], [1, 2], [2, 1]] {
        model(3, move || {
            let shared = Arc::new((Sweeps::default(), [(); 3].map(|()| AtomicU8::new(0))));
            let theirs = shared.clone();
            let writer = spawn(move || {
                let (sweeps, table) = &*theirs;
                // Swaps, since loom does not order one thread's plain store after another's.
                let write = || _ = table[1].swap(7, Relaxed);
                if !sweeps.try_write(write) {
                    sweeps.write(1, write);
                }
            });
            let (sweeps, table) = &*shared;
            for part in parts {
                let entry = &table[part];
                sweeps.sweep(part, || entry.load(Relaxed) == 0, || _ = entry.swap(0, Relaxed));
            }
            writer.join().unwrap();
            assert_eq!(table[1].load(Relaxed), 7);
        });
    }
}
