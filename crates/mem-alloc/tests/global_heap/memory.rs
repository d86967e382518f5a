//! How much memory the heap holds. Each test has a process to itself.

use std::cell::RefCell;
use std::hint::black_box;
use std::sync::mpsc::sync_channel;
use std::time::{Duration, Instant};
use std::{ptr, thread};

use test_support::{Random, alone, undisturbed};

use crate::resident::{peak_resident, residency};
use crate::steady::{assert_peak_below, level};
use crate::{HEAP, MIB, block};

#[test]
#[ignore = "takes a minute"]
fn a_producer_and_a_consumer_hold_steady_memory_for_a_minute() {
    alone(|| {
        let (sender, receiver) = sync_channel(256);
        let consumer = thread::spawn(move || receiver.iter().count());
        let mut random = Random::new(60);
        let peaks = [(); 6].map(|()| {
            let start = Instant::now();
            while start.elapsed() < Duration::from_secs(10) {
                let most = 16 << random.below(14);
                sender.send(block(1 + random.below(most), 8)).unwrap();
            }
            peak_resident() >> 10
        });
        drop(sender);
        let blocks = consumer.join().unwrap();
        println!("{blocks} blocks; peak resident KiB every 10 s: {peaks:?}; {}", HEAP.stats());
        assert!(peaks[5] <= peaks[0] + (4 << 10));
    });
}

#[test]
fn blocks_come_and_go_during_and_after_the_destruction_of_thread_locals() {
    struct Late(Vec<Vec<u8>>);

    impl Drop for Late {
        fn drop(&mut self) {
            self.0.clear();
            drop([16, 3000, 16 << 10, 50_000].map(|size| block(size, 8)));
        }
    }

    thread_local!(static LATE: RefCell<Late> = const { RefCell::new(Late(Vec::new())) });

    /// The C library runs this after the destructors of Rust's thread locals, the heap's included.
    unsafe extern "C" fn drop_late(late: *mut libc::c_void) {
        // SAFETY: the key's values are boxes that nothing else owns.
        drop(unsafe { Box::from_raw(late.cast::<Late>()) });
    }

    alone(|| {
        let mut key = 0;
        // SAFETY: the key is a valid place to write.
        assert_eq!(unsafe { libc::pthread_key_create(&mut key, Some(drop_late)) }, 0);
        for _ in 0..300 {
            let thread = thread::spawn(move || {
                LATE.with_borrow_mut(|late| late.0 = level(30_000, 3000));
                let late = Box::into_raw(Box::new(Late(level(30_000, 3000))));
                // SAFETY: the key exists, and its destructor takes such a box.
                assert_eq!(unsafe { libc::pthread_setspecific(key, late.cast()) }, 0);
            });
            thread.join().unwrap();
        }
        assert_peak_below(4 * MIB);
    });
}

#[test]
#[cfg_attr(any(asan, tsan), ignore = "glibc leaks its record of so late a thread local")]
fn a_c_thread_that_first_calls_the_heap_as_it_ends_keeps_nothing() {
    extern "C" fn allocate(_: *mut libc::c_void) {
        drop(block(3000, 8));
    }

    extern "C" fn set_key(key: *mut libc::c_void) -> *mut libc::c_void {
        // SAFETY: the key exists, and its destructor ignores the value.
        unsafe { libc::pthread_setspecific(key.addr() as _, ptr::dangling()) };
        ptr::null_mut()
    }

    // SAFETY: each call writes only its first argument, and each thread is joined once.
    alone(|| unsafe {
        let (mut key, mut thread) = (0, std::mem::zeroed());
        assert_eq!(libc::pthread_key_create(&mut key, Some(allocate)), 0);
        let key = ptr::without_provenance_mut(key as usize);
        for _ in 0..300 {
            assert_eq!(libc::pthread_create(&mut thread, ptr::null(), set_key, key), 0);
            assert_eq!(libc::pthread_join(thread, ptr::null_mut()), 0);
        }
        assert_peak_below(4 * MIB);
    });
}

#[test]
#[cfg_attr(any(asan, tsan), ignore = "a sanitizer has resident memory of its own")]
fn levels_of_small_and_of_large_objects_in_turn_are_never_resident_together() {
    const LEVEL: usize = 48 * MIB;
    alone(|| {
        let (before, mut survivors) = (peak_resident(), Vec::new());
        for size in [400, MIB, 3000, 200_000, 800, 12 * MIB] {
            let objects = black_box(level(LEVEL, size));
            survivors.push(block(size.min(5000), 8));
            drop(objects);
        }
        let grown = peak_resident() - before;
        assert!((LEVEL * 3 / 4..LEVEL * 3 / 2).contains(&grown), "{grown} bytes");
    });
}

#[test]
fn trim_gives_back_free_pages_within_its_budget() {
    undisturbed(|| {
        let (small, large) = (level(8 * MIB, 1000), vec![1u8; 16 * MIB]);
        let (resident, _fence) = (residency(&large[..]), block(MIB, 1));
        drop((small, large));
        let slices = std::iter::repeat_with(|| HEAP.trim(MIB)).take_while(|&bytes| bytes != 0);
        let slices = Vec::from_iter(slices.take(100));
        assert!(slices.iter().all(|&bytes| bytes <= MIB));
        assert!((22 * MIB..34 * MIB).contains(&slices.iter().sum()), "{slices:?}");
        assert!(resident() < MIB);
    });
}

/// Runs frames until most of `bytes`, once freed, has left memory.
fn assert_goes_back(bytes: Vec<u8>, mut frame: impl FnMut()) {
    let (resident, len) = (residency(&bytes[..]), bytes.len());
    assert!(resident() > len / 2);
    drop(bytes);
    let start = Instant::now();
    loop {
        (0..50).for_each(|_| frame());
        if resident() < len / 4 {
            return;
        }
        assert!(start.elapsed() < Duration::from_secs(60), "{} bytes stay", resident());
        thread::sleep(Duration::from_millis(20));
    }
}

#[test]
fn idle_pages_go_back_by_themselves_even_after_a_trim_that_found_nothing() {
    alone(|| {
        let bytes = vec![1; 32 * MIB];
        while HEAP.trim(usize::MAX) != 0 {}
        assert_goes_back(bytes, || drop(black_box(Vec::<u8>::with_capacity(40_000))));
    });
}

#[test]
fn a_hole_goes_idle_though_as_much_is_in_use_elsewhere() {
    alone(|| {
        let (first, _fence) = (vec![1; 32 * MIB], block(MIB, 1));
        let mut second = None;
        assert_goes_back(first, || {
            second.get_or_insert_with(|| block(33 * MIB, 1));
            assert!(HEAP.trim_idle(MIB) <= MIB);
        });
    });
}

#[test]
#[cfg_attr(any(asan, tsan), ignore = "a sanitizer takes page faults of its own")]
fn one_block_in_a_loop_takes_no_pages_from_the_system_at_any_size() {
    let faults = || {
        // SAFETY: all zeroes are a valid `rusage`, and the call writes only that.
        unsafe {
            let mut usage: libc::rusage = std::mem::zeroed();
            assert_eq!(libc::getrusage(libc::RUSAGE_THREAD, &mut usage), 0);
            usage.ru_minflt
        }
    };
    undisturbed(|| {
        for size in (3..22).flat_map(|log| [1 << log, (1 << log) + 1]) {
            let turn = || {
                let mut bytes = Vec::<u8>::with_capacity(size);
                bytes.push(1);
                bytes.spare_capacity_mut().last_mut().unwrap().write(1);
                black_box(bytes);
            };
            turn();
            let before = faults();
            (0..64).for_each(|_| turn());
            assert!(faults() - before < 8, "at {size} bytes");
        }
    });
}
