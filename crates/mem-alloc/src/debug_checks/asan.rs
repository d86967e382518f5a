//! AddressSanitizer's manual poisoning, from `sanitizer/asan_interface.h`.
//!
//! It knows only how many leading bytes of each aligned 8 are accessible. Where a range does not
//! fit that, it errs toward accessible.
//!
//! Invariant:
//! 1. `cfg(asan)` is set only if the runtime is linked. Its calls touch only its own memory.

cfg_select! {
    asan => {
        const GRANULE: usize = 8;

        unsafe extern "C" {
            fn __asan_poison_memory_region(start: *const u8, size: usize);
            fn __asan_unpoison_memory_region(start: *const u8, size: usize);
            fn __asan_address_is_poisoned(address: *const u8) -> core::ffi::c_int;
        }

        pub(super) fn set_poisoned(start: *const u8, size: usize, poisoned: bool) {
            let set =
                if poisoned { __asan_poison_memory_region } else { __asan_unpoison_memory_region };
            // SAFETY: invariant 1.
            unsafe { set(start, size) }
        }

        /// Runs `access` with the granule of `address` accessible, and then restores its state.
        pub(super) fn unreported<R>(address: *const u8, access: impl FnOnce() -> R) -> R {
            let granule = address.map_addr(|address| crate::align_down(address, GRANULE));
            let accessible = (0..GRANULE)
                // SAFETY: invariant 1.
                .take_while(|&at| unsafe { __asan_address_is_poisoned(granule.wrapping_add(at)) } == 0)
                .count();
            set_poisoned(granule, GRANULE, false);
            let result = access();
            set_poisoned(granule.wrapping_add(accessible), GRANULE - accessible, true);
            result
        }
    }
    _ => {
        pub(super) fn set_poisoned(_start: *const u8, _size: usize, _poisoned: bool) {}

        pub(super) fn unreported<R>(_address: *const u8, access: impl FnOnce() -> R) -> R {
            access()
        }
    }
}
