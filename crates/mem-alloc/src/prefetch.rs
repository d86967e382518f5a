//! Asking for a cache line ahead of its use, where stable Rust can. Any address is harmless.

/// Starts to load the line that holds `address`.
#[inline(always)]
pub fn prefetch<T>(address: *const T) {
    hint::<false>(address.cast());
}

/// As [`prefetch`], but it also takes the line away from other cores, as a write would.
#[inline(always)]
pub(crate) fn prefetch_for_write<T>(address: *const T) {
    hint::<true>(address.cast());
}

#[inline(always)]
fn hint<const WRITE: bool>(address: *const u8) {
    core::cfg_select! {
        all(any(target_arch = "x86", target_arch = "x86_64"), target_feature = "sse", not(miri)) => {
            #[cfg(target_arch = "x86")]
            use core::arch::x86::{_MM_HINT_T0, _mm_prefetch};
            #[cfg(target_arch = "x86_64")]
            use core::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
            // SAFETY: the target has SSE, and a prefetch changes nothing and cannot fault. Every
            // 64-bit processor accepts `prefetchw`, which the intrinsic emits only for some.
            unsafe {
                if WRITE && cfg!(all(target_arch = "x86_64", target_pointer_width = "64")) {
                    core::arch::asm!("prefetchw [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
                } else {
                    _mm_prefetch::<_MM_HINT_T0>(address.cast());
                }
            }
        }
        all(target_arch = "aarch64", target_pointer_width = "64", not(miri)) => {
            // SAFETY: a prefetch changes nothing and cannot fault.
            unsafe {
                if WRITE {
                    core::arch::asm!("prfm pstl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
                } else {
                    core::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
                }
            }
        }
        _ => {
            let _ = address;
        }
    }
}
