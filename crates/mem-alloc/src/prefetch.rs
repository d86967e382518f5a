//! Asking for a cache line ahead of its use, where stable Rust can.

#[inline(always)]
pub(crate) fn prefetch(address: *const u8) {
    core::cfg_select! {
        all(target_arch = "x86_64", target_feature = "sse", not(miri)) => {
            use core::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
            // SAFETY: the target has SSE, and a prefetch of any address is only a hint.
            unsafe { _mm_prefetch::<_MM_HINT_T0>(address.cast()) }
        }
        all(target_arch = "aarch64", not(miri)) => {
            // SAFETY: a prefetch of any address is only a hint.
            unsafe {
                core::arch::asm!(
                    "prfm pstl1keep, [{}]",
                    in(reg) address,
                    options(nostack, readonly, preserves_flags),
                );
            }
        }
        _ => {
            let _ = address;
        }
    }
}
