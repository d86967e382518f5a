//! Tracking under `ulimit -v`. The limit is the whole process's, so this test is alone in its own.
#![cfg(all(target_os = "linux", target_arch = "x86_64", not(miri)))]

use std::alloc::{GlobalAlloc, Layout, System};
use std::io;
use std::num::NonZeroUsize;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};

use engine_facade::collections::Array;
use engine_facade::mem_alloc::{StaticBuffer, StaticHeap};
use engine_facade::{Level, Tag, Tracked, set_sample_interval};

/// `GlobalHeap` has reserved its space beforehand, and would not feel the limit.
#[global_allocator]
static HEAP: System = System;

/// Says what the limit was.
fn limit_address_space(bytes: libc::rlim_t) -> libc::rlim_t {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the calls only fill and read `limit`.
    unsafe {
        assert_eq!(libc::getrlimit(libc::RLIMIT_AS, &raw mut limit), 0);
        let old = std::mem::replace(&mut limit.rlim_cur, bytes);
        assert_eq!(libc::setrlimit(libc::RLIMIT_AS, &raw const limit), 0);
        old
    }
}

/// What `run` writes to standard error, which must fit in a pipe.
fn stderr_of(run: impl FnOnce()) -> String {
    let redirect = |to: BorrowedFd<'_>| {
        // SAFETY: both are open, and standard error stays so.
        assert_ne!(unsafe { libc::dup2(to.as_raw_fd(), libc::STDERR_FILENO) }, -1);
    };
    let old = io::stderr().as_fd().try_clone_to_owned().unwrap();
    let (reader, writer) = io::pipe().unwrap();
    redirect(writer.as_fd());
    drop(writer);
    run();
    redirect(old.as_fd());
    io::read_to_string(reader).unwrap()
}

#[test]
fn blocks_go_uncounted_until_there_is_room_for_their_owners() {
    static BYTES: StaticBuffer<{ 1 << 20 }> = StaticBuffer::new();
    test_support::wait_for_the_harness();
    let (heap, tag) = (Tracked::new(StaticHeap::new(&BYTES)), Tag::new("limited"));
    let layout = Layout::new::<[u8; 100]>();
    // SAFETY: the size is not 0.
    let allocate = || tag.scope(|| unsafe { heap.alloc(layout) });
    let live = || (tag.usage().live, Tag::UNTAGGED.usage().live);
    // This takes the counters, which are not what should be refused.
    drop(Array::from_elem_in(0u8, 1, Level::with_capacity(8).mem("first")));
    // Nor is the tracker's own small state, for which a sanitizer's `malloc` may need a new mapping.
    engine_facade::end_frame(|_| ());
    // Nor are the tables of call sites, whose refusal would end a sanitizer.
    set_sample_interval(NonZeroUsize::new(1 << 40));

    let mut blocks = Vec::with_capacity(4000);
    let mut allocate_under_the_limit = |count| {
        stderr_of(|| {
            let old = limit_address_space(0);
            blocks.extend((0..count).map(|_| allocate()));
            limit_address_space(old);
        })
    };
    let warning = allocate_under_the_limit(1);
    assert!(warning.starts_with("warning: tracking was refused"), "{warning}");
    assert_eq!(live(), (0, 0));
    assert_eq!(allocate_under_the_limit(1099), "", "a second refusal is silent");

    blocks.extend((1100..4000).map(|_| allocate()));
    let (tagged, untagged) = live();
    assert!((1..290_000).contains(&tagged) && untagged == 0, "{:?}", live());
    // SAFETY: each block is live with this layout.
    blocks.into_iter().for_each(|block| unsafe { heap.dealloc(block, layout) });
    assert_eq!(live(), (0, 0));
}
