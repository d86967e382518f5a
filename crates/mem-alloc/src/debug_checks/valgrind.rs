//! Client requests to valgrind's memcheck. The numbers and the instructions that signal a request
//! are the stable interface of `valgrind.h` and `memcheck.h`.
//!
//! Invariant:
//! 1. On a real CPU the signal changes only the flags: its rotations add up to two whole turns.
//!    Under valgrind it also reads six words, and writes a reply to one register.

use core::ptr::without_provenance;

const MEMCHECK: usize = (b'M' as usize) << 24 | (b'C' as usize) << 16;
const CHANGE_ERR_DISABLEMENT: usize = 0x1801;

/// In the order of memcheck's `MAKE_MEM_*` requests.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum State {
    Hidden,
    Undefined,
    Defined,
}

pub(super) fn mark(start: *const u8, size: usize, state: State) {
    request(MEMCHECK + state as usize, start, size);
}

/// Runs `access` with this thread's reports off. Hidden bytes stay hidden, and read as defined.
pub(super) fn unreported<R>(access: impl FnOnce() -> R) -> R {
    let disable = |by: isize| {
        request(CHANGE_ERR_DISABLEMENT, without_provenance(by.cast_unsigned()), 0);
    };
    disable(1);
    let result = access();
    disable(-1);
    result
}

fn request(code: usize, first: *const u8, second: usize) {
    // Pointers, so that the compiler moves no access through `first` across the request.
    let mut words: [*const u8; 6] = [code, 0, second, 0, 0, 0].map(without_provenance);
    words[1] = first;
    cfg_select! {
        all(target_arch = "x86_64", target_pointer_width = "64", unix, not(miri)) => {
            // SAFETY: invariant 1.
            unsafe {
                core::arch::asm!(
                    "rol rdi, 3", "rol rdi, 13", "rol rdi, 61", "rol rdi, 51",
                    "xchg rbx, rbx",
                    in("rax") words.as_ptr(),
                    inout("rdx") 0usize => _,
                    options(nostack),
                );
            }
        }
        all(target_arch = "aarch64", target_pointer_width = "64", unix, not(miri)) => {
            // SAFETY: invariant 1.
            unsafe {
                core::arch::asm!(
                    "ror x12, x12, #3", "ror x12, x12, #13", "ror x12, x12, #51", "ror x12, x12, #61",
                    "orr x10, x10, x10",
                    in("x4") words.as_ptr(),
                    inout("x3") 0usize => _,
                    options(nostack),
                );
            }
        }
        _ => {
            let _ = words;
        }
    }
}
