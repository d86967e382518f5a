//! What the kernel says about our pages.
#![cfg(all(target_os = "linux", not(miri)))]

use std::alloc::Layout;

use mem_alloc::api::Allocator;
use mem_alloc::{AllocErrorKind, BlockPool, FrameRing, Pool, Stack, Tlsf, Virtual};
use test_support::undisturbed;

const MIB: usize = 1 << 20;

/// The bytes of `len`, from the page boundary `start`, that are in memory.
fn resident(start: *mut u8, len: usize) -> usize {
    // SAFETY: `sysconf` has no precondition.
    let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
    let mut pages = vec![0u8; len.div_ceil(page)];
    // SAFETY: the call writes one byte for each page.
    assert_eq!(unsafe { libc::mincore(start.cast(), len, pages.as_mut_ptr()) }, 0);
    pages.iter().filter(|&&state| state & 1 == 1).count() * page
}

/// Allocates and writes `len` bytes.
fn fill(arena: impl Allocator, len: usize) -> *mut u8 {
    let block = arena.allocate(Layout::array::<u8>(len).unwrap()).unwrap().cast::<u8>();
    // SAFETY: the block is ours and has that many bytes.
    unsafe { block.write_bytes(7, len) };
    block.as_ptr()
}

#[test]
fn stack_gives_a_spike_back_in_slices_and_keeps_what_is_live() {
    undisturbed(|| {
        let mut stack = Stack::with_capacity(51 * MIB);
        let live = fill(&stack, MIB);
        assert_eq!(resident(live.wrapping_add(8 * MIB), 43 * MIB), 0);
        stack.scope(|scope| fill(&*scope, 50 * MIB));
        assert_eq!(resident(live, 51 * MIB), 51 * MIB);
        assert_eq!(stack.trim(10 * MIB), 10 * MIB);
        assert_eq!(resident(live, 51 * MIB), 41 * MIB);
        assert_eq!((stack.trim(usize::MAX), stack.trim(usize::MAX)), (40 * MIB, 0));
        assert_eq!(resident(live, 51 * MIB), MIB);
        // SAFETY: the block is live and was written.
        assert_eq!(unsafe { std::slice::from_raw_parts(live, MIB) }, vec![7; MIB]);
        assert_eq!(resident(fill(&stack, 2 * MIB), 2 * MIB), 2 * MIB);
    });
}

#[test]
fn ring_gives_a_spike_back_over_quiet_frames() {
    undisturbed(|| {
        let mut ring = FrameRing::<2>::with_capacity(50 * MIB);
        let spike = fill(&ring, 50 * MIB);
        assert_eq!((ring.trim(usize::MAX), resident(spike, 50 * MIB)), (0, 50 * MIB));
        for _ in 0..1000 {
            ring.flip();
            ring.trim(MIB);
            fill(&ring, 100);
        }
        assert!(resident(spike, 50 * MIB) <= 64 << 10);
    });
}

#[test]
fn prefault_reaches_all_the_room_of_a_stack_in_use() {
    undisturbed(|| {
        let mut stack = Stack::with_capacity(MIB);
        let start = fill(&stack, 1);
        stack.prefault(usize::MAX).unwrap();
        assert_eq!(resident(start, MIB), MIB);
    });
}

#[test]
fn prefault_reaches_all_the_room_of_every_frame_in_use() {
    undisturbed(|| {
        let mut ring = FrameRing::<2>::with_capacity(MIB);
        let older = fill(&ring, 1);
        ring.flip();
        let present = fill(&ring, 1);
        ring.prefault(usize::MAX).unwrap();
        assert_eq!((resident(older, MIB), resident(present, MIB)), (MIB, MIB));
    });
}

#[test]
fn sync_ring_prefaults_and_gives_a_spike_back() {
    undisturbed(|| {
        let mut ring = FrameRing::<1>::with_capacity(MIB).into_sync();
        let start = fill(&ring.lane(), 1);
        ring.prefault(usize::MAX).unwrap();
        assert_eq!(resident(start, MIB), MIB);
        ring.flip();
        assert_eq!((ring.trim(usize::MAX), resident(start, MIB)), (MIB, 0));
    });
}

#[test]
#[cfg_attr(feature = "debug-checks", ignore = "red zones move the values off their pages")]
fn pool_gives_a_spike_back_and_prefaults_only_what_is_asked() {
    undisturbed(|| {
        const EDGE: usize = 64 << 10;
        let mut pool = Pool::with_capacity(256);
        pool.prefault(MIB / 4).unwrap();
        let first = pool.insert([7u8; 4096]);
        let start = pool[first].as_mut_ptr();
        assert_eq!(resident(start, MIB), MIB / 4);

        while pool.try_insert([7; 4096]).is_ok() {}
        pool.retain(|key, _| !(EDGE..MIB - EDGE).contains(&(key.index() * 4096)));
        assert_eq!((pool.trim(usize::MAX), resident(start, MIB)), (MIB - 2 * EDGE, 2 * EDGE));
        pool.prefault(MIB / 2).unwrap();
        assert_eq!(resident(start, MIB), MIB / 2 + EDGE);
    });
}

#[test]
fn a_large_reservation_starts_on_a_huge_page() {
    let stacks = [0, 1, 2, 3].map(|extra| Stack::with_capacity(2 * MIB + (extra << 16)));
    assert_eq!(stacks.each_ref().map(|stack| fill(stack, 1).addr() % (2 * MIB)), [0; 4]);
}

const ROOM: usize = 40 * MIB;

/// Runs `test` under a limit, which holds for a whole process.
fn limited(resource: libc::c_int, field: &str, test: impl FnOnce()) {
    test_support::alone(|| {
        set_limit(resource, field);
        test();
    });
}

/// Allows `ROOM` more of `resource`, whose use is the `field` of the process's status.
fn set_limit(resource: libc::c_int, field: &str) {
    // Counted from what is in use now, because a sanitizer maps terabytes.
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let used = status.lines().find_map(|line| line.strip_prefix(field)).unwrap();
    let used_kib: libc::rlim_t = used.trim_end_matches("kB").trim().parse().unwrap();
    let limit = used_kib * 1024 + ROOM as libc::rlim_t;
    let limit = libc::rlimit { rlim_cur: limit, rlim_max: limit };
    // SAFETY: the call only reads `limit`.
    assert_eq!(unsafe { libc::setrlimit(resource as _, &raw const limit) }, 0);
}

#[test]
fn new_works_under_a_small_address_limit_and_leaves_room_for_others() {
    limited(libc::RLIMIT_AS as _, "VmSize:", || {
        let arenas = [(); 3].map(|()| (Stack::new(), FrameRing::<2>::new()));
        let others_have_room = Virtual::try_new(ROOM / 4).is_ok();
        for (stack, ring) in &arenas {
            fill(stack, MIB / 4);
            fill(ring, MIB / 4);
        }
        assert!(others_have_room);
        assert_eq!(
            Stack::try_with_capacity(ROOM).unwrap_err().kind(),
            AllocErrorKind::BackingRefused
        );
    });
}

#[test]
fn prefault_touches_the_blocks_that_were_freed_without_ever_being_written() {
    const BLOCK: Layout = Layout::new::<[u64; 8 << 10]>();
    macro_rules! check {
        ($make:expr) => {
            // The two that are freed come after a live one or none, and before another or none.
            for live in [&[][..], &[0, 3]] {
                let mut allocator = $make;
                let blocks = [(); 4].map(|()| (&allocator).allocate(BLOCK).unwrap().cast::<u8>());
                for at in (0..4).filter(|at| !live.contains(at)) {
                    // SAFETY: the block is live, with this layout.
                    unsafe { (&allocator).deallocate(blocks[at], BLOCK) };
                }
                allocator.prefault(usize::MAX).unwrap();
                let start = blocks[1].as_ptr().map_addr(|at| at.next_multiple_of(BLOCK.size()));
                assert_eq!(resident(start, BLOCK.size()), BLOCK.size(), "{}", stringify!($make));
            }
        };
    }
    check!(BlockPool::with_capacity(BLOCK, 4));
    check!(Tlsf::with_capacity(MIB / 2));
    check!(mem_alloc::internal::RecyclingStack::new(Stack::with_capacity(MIB / 2)));
    #[cfg(target_has_atomic = "64")]
    check!(mem_alloc::SyncPool::with_capacity(BLOCK, 4));
}

#[test]
fn under_a_limit_reservations_that_come_and_go_leave_no_address_space_behind() {
    limited(libc::RLIMIT_AS as _, "VmSize:", || {
        (0..200).for_each(|turn| drop(Virtual::new(2 * MIB + (turn << 12))));
        assert!(Virtual::try_new(ROOM * 3 / 4).is_ok());
    });
}

#[test]
#[cfg_attr(any(asan, tsan), ignore = "a sanitizer needs writable memory of its own")]
fn under_a_limit_on_memory_a_refused_commit_is_an_error_and_loses_nothing() {
    const BYTES: usize = 2 * ROOM;
    macro_rules! check {
        ($allocator:expr, $store:ident) => {
            let mut allocator = $allocator;
            let error = allocator.prefault(BYTES).unwrap_err();
            assert_eq!(error.kind(), AllocErrorKind::BackingRefused, "{error}");
            assert!(allocator.stats().committed < ROOM && allocator.$store(7u64).is_ok());
        };
    }
    limited(libc::RLIMIT_DATA as _, "VmData:", || {
        let block = Layout::new::<[u64; 512]>();
        check!(Stack::with_capacity(BYTES), try_alloc);
        check!(FrameRing::<1>::with_capacity(BYTES), try_alloc);
        check!(Tlsf::with_capacity(BYTES), try_alloc_box);
        check!(Pool::with_capacity(BYTES / 8), try_insert);
        check!(BlockPool::with_capacity(block, BYTES / block.size()), try_alloc_box);
        #[cfg(target_has_atomic = "64")]
        check!(mem_alloc::SyncPool::with_capacity(block, BYTES / block.size()), try_alloc_box);
    });
}

#[test]
fn a_pool_that_fills_in_a_burst_takes_a_whole_huge_page_and_keeps_its_values() {
    if std::env::var_os("KEEL_HUGE_PAGES").is_some() {
        return eprintln!("not checked: huge pages may be turned off");
    }
    undisturbed(|| {
        let mut pool = Pool::with_capacity(1999);
        (0..320).for_each(|number| _ = pool.insert([number as u8; 4096]));
        assert!(
            (2 * MIB - MIB / 8..=2 * MIB).contains(&pool.stats().committed),
            "{}",
            pool.stats()
        );
        assert!(pool.values().enumerate().all(|(number, value)| *value == [number as u8; 4096]));
    });
}
