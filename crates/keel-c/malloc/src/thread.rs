//! The calling thread's state.
//!
//! A library's thread locals are found through the loader's `__tls_get_addr`, which is slow, and which
//! calls `malloc`, `realloc` and `free` itself. glibc's manual thus asks for the *initial-exec* model,
//! where each lies at a fixed distance from the thread pointer. Stable Rust cannot choose that, so on
//! x86-64 it is written out here. On AArch64 the loader chooses it for a preloaded library by itself.
//!
//! Invariants:
//! 1. The state is a thread local with no destructor, and begins as zeroes, which are a new `Thread`.
//! 2. Since one of the library's thread locals is initial-exec, the loader places them all so.

use mem_track::internal::malloc::Thread;

cfg_select! {
    target_arch = "x86_64" => {
        use std::arch::{asm, global_asm};

        global_asm!(
            ".pushsection .tbss,\"awT\",@nobits",
            ".balign 64",
            ".globl keel_malloc_thread",
            ".hidden keel_malloc_thread",
            ".type keel_malloc_thread, @tls_object",
            "keel_malloc_thread: .zero {size}",
            ".popsection",
            // The thread locals of std and of the tracker get this in place of the loader's function. It
            // is given a variable's offset in the library's block, and finds that block from ours (2).
            ".globl __tls_get_addr",
            ".hidden __tls_get_addr",
            ".type __tls_get_addr, @function",
            "__tls_get_addr:",
            "mov rax, qword ptr fs:[0]",
            "add rax, qword ptr [rip + keel_malloc_thread@GOTTPOFF]",
            "add rax, qword ptr [rdi + 8]",
            "xor ecx, ecx",
            "lea rcx, [rcx + keel_malloc_thread@DTPOFF]",
            "sub rax, rcx",
            "ret",
            size = const size_of::<Thread>(),
        );

        #[inline(always)]
        pub(crate) fn current() -> &'static Thread {
            let thread: *const Thread;
            // SAFETY: the first word at the thread pointer is that pointer, and the loader has written
            // the distance (1). A `Thread` is not `Sync`, so the reference stays on this thread.
            unsafe {
                asm!(
                    "mov {0}, qword ptr fs:[0]",
                    "add {0}, qword ptr [rip + keel_malloc_thread@GOTTPOFF]",
                    out(reg) thread,
                    options(pure, nomem, nostack),
                );
                &*thread
            }
        }
    }
    _ => {
        thread_local! {
            // SAFETY: invariant 1.
            static THREAD: Thread = const { unsafe { Thread::new() } };
        }

        #[inline(always)]
        pub(crate) fn current() -> &'static Thread {
            // SAFETY: invariant 1, and a `Thread` is not `Sync`, so the reference stays on this thread.
            THREAD.with(|thread| unsafe { &*std::ptr::from_ref(thread) })
        }
    }
}
