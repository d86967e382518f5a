//! The tests that an emulator cannot run. A limit of the real system is an `ignore` on the test.

/// The reason, and a part of each test's name.
pub(super) type Limit = (&'static str, &'static [&'static str]);

/// It reserves terabytes.
const EVERY_SIZE: &[&str] = &["every_size_and_alignment_up_to_the_largest"];

pub(super) const WINE: &[Limit] = &[
    ("wine spends memory on each reserved page", EVERY_SIZE),
    ("at exit, wine drops the thread locals of libraries only", &["the_process_exits"]),
];

pub(super) const QEMU: &[Limit] = &[
    ("qemu spends memory on each reserved page", EVERY_SIZE),
    ("qemu takes `MREMAP_DONTUNMAP` to unmap", &["realloc_remaps_", "threads_remap_"]),
    (
        "qemu's `mincore` refuses pages that are only reserved",
        &[
            "gives_a_spike_back",
            "memory_falls_to_about",
            "memory_below_a_pinned_top",
            "pages_between_pinned_blocks",
        ],
    ),
    ("qemu ignores the advice to populate pages", &["supply::"]),
    ("qemu's own page faults are counted", &["one_block_in_a_loop_takes_no_pages"]),
    ("qemu shares a limit on address space", &["under_a_limit_", "under_a_small_address_limit"]),
    ("qemu ignores `ulimit -d`", &["idle_pages_under_a_refused", "where_commits_are_charged"]),
    ("qemu takes seconds for each `fork`", &["a_child_allocates_though_other_threads"]),
];

pub(super) const QEMU_LARGE_PAGES: &[Limit] = &[
    (
        "any Rust program crashes when it resolves a backtrace",
        &[
            "each_planted_fault_is_named",
            "a_resize_and_a_free_have_their_own_lines",
            "call_sites_are_the_callers_lines",
            "dropping_an_inner_guards_list",
            "does_not_wait_for_another_threads_backtrace",
            "stds_backtrace_can_be_taken",
        ],
    ),
    (
        "memory is resident, and is counted, in the host's pages",
        &[
            "a_hole_goes_idle_though",
            "a_hole_leaves_memory_when_trimmed",
            "a_locked_page_neither",
            "alloc_zeroed_touches_neither",
            "each_small_chunk_that_has_filled",
            "idle_pages_go_back_by_themselves",
            "prefault_reaches_all_the_room",
            "prefault_takes_memory_and_shrinking",
            "prefaulted_blocks_and_their_bookkeeping",
            "trim_gives_back_free_pages_within",
        ],
    ),
];
