//! What the kernel says about our pages.
#![cfg(all(target_os = "linux", not(miri)))]

use std::alloc::Layout;
use std::process::Command;

use mem_alloc::api::Allocator;
use mem_alloc::{AllocErrorKind, FrameRing, Stack, Virtual};

test_heap::install!();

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
}

#[test]
fn ring_gives_a_spike_back_over_quiet_frames() {
    let mut ring = FrameRing::<2>::with_capacity(50 * MIB);
    let spike = fill(&ring, 50 * MIB);
    assert_eq!((ring.trim(usize::MAX), resident(spike, 50 * MIB)), (0, 50 * MIB));
    for _ in 0..1000 {
        ring.flip();
        ring.trim(MIB);
        fill(&ring, 100);
    }
    assert!(resident(spike, 50 * MIB) <= 64 << 10);
}

#[test]
fn prefault_reaches_all_the_room_of_a_stack_in_use() {
    let mut stack = Stack::with_capacity(MIB);
    let start = fill(&stack, 1);
    stack.prefault(usize::MAX).unwrap();
    assert_eq!(resident(start, MIB), MIB);
}

#[test]
fn prefault_reaches_all_the_room_of_every_frame_in_use() {
    let mut ring = FrameRing::<2>::with_capacity(MIB);
    let older = fill(&ring, 1);
    ring.flip();
    let present = fill(&ring, 1);
    ring.prefault(usize::MAX).unwrap();
    assert_eq!((resident(older, MIB), resident(present, MIB)), (MIB, MIB));
}

/// Runs itself again in a child, since a limit holds for a whole process.
#[test]
fn new_works_under_a_small_address_limit_and_leaves_room_for_others() {
    const NAME: &str = "new_works_under_a_small_address_limit_and_leaves_room_for_others";
    const IN_CHILD: &str = "KEEL_TEST_LIMITS_ADDRESS_SPACE";
    const ROOM: usize = 40 * MIB;
    if std::env::var_os(IN_CHILD).is_none() {
        let mut child = Command::new(std::env::current_exe().unwrap());
        let output = child.args(["--exact", NAME]).env(IN_CHILD, "1").output().unwrap();
        let report = String::from_utf8_lossy(&output.stdout);
        assert!(output.status.success() && report.contains(" 1 passed"), "{output:?}");
        return;
    }

    // This is `ulimit -v`, counted from what is mapped now, because a sanitizer maps terabytes.
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let mapped = status.lines().find_map(|line| line.strip_prefix("VmSize:")).unwrap();
    let mapped_kib: libc::rlim_t = mapped.trim_end_matches("kB").trim().parse().unwrap();
    let limit = mapped_kib * 1024 + ROOM as libc::rlim_t;
    let limit = libc::rlimit { rlim_cur: limit, rlim_max: limit };
    // SAFETY: the call only reads `limit`.
    assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_AS, &raw const limit) }, 0);

    let arenas = [(); 3].map(|()| (Stack::new(), FrameRing::<2>::new()));
    let others_have_room = Virtual::try_new(ROOM / 4).is_ok();
    for (stack, ring) in &arenas {
        fill(stack, MIB / 4);
        fill(ring, MIB / 4);
    }
    assert!(others_have_room);
    assert_eq!(Stack::try_with_capacity(ROOM).unwrap_err().kind(), AllocErrorKind::BackingRefused);
}
