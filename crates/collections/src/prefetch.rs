//! A hint to the cache.

/// Starts to load the line that holds `address`, which need not be valid.
#[inline(always)]
pub(crate) fn prefetch_line<T>(address: *const T) {
    core::cfg_select! {
        all(any(target_arch = "x86", target_arch = "x86_64"), target_feature = "sse", not(miri)) => {
            #[cfg(target_arch = "x86")]
            use core::arch::x86::{_MM_HINT_T0, _mm_prefetch};
            #[cfg(target_arch = "x86_64")]
            use core::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
            // SAFETY: SSE is there, and a prefetch may name any address.
            unsafe { _mm_prefetch::<_MM_HINT_T0>(address.cast()) }
        }
        all(target_arch = "aarch64", target_pointer_width = "64", not(miri)) => {
            // SAFETY: a prefetch may name any address, and changes nothing.
            unsafe {
                core::arch::asm!(
                    "prfm pldl1keep, [{}]",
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
