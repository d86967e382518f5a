//! jemalloc, if the `jemalloc` feature is on and the target has it.

use std::ptr::null_mut;

use super::Named;

cfg_select! {
    all(feature = "jemalloc", not(target_env = "msvc")) => {
        use tikv_jemalloc_sys::mallctl;
        use tikv_jemallocator::Jemalloc as Allocator;

        const BUILT: bool = true;
    }
    _ => {
        use std::alloc::System as Allocator;
        use std::ffi::{c_char, c_int, c_void};

        const BUILT: bool = false;

        /// # Safety
        ///
        /// As jemalloc's.
        unsafe fn mallctl(
            _: *const c_char,
            _: *mut c_void,
            _: *mut usize,
            _: *mut c_void,
            _: usize,
        ) -> c_int {
            -1
        }
    }
}

#[derive(Default)]
pub(crate) struct Jemalloc;

impl Named for Jemalloc {
    const NAME: &str = "jemalloc";
    const ALLOCATOR: &Allocator = &Allocator;
    const BUILT: bool = BUILT;

    type Allocator = Allocator;
}

impl Jemalloc {
    /// Empties the thread's cache, and gives every arena's unused pages back.
    pub(crate) fn purge() -> Result<(), String> {
        // 4096 is `MALLCTL_ARENAS_ALL`.
        [c"thread.tcache.flush", c"arena.4096.purge"].into_iter().try_for_each(|name| {
            // SAFETY: the name ends in a NUL, and neither command reads or writes a value.
            match unsafe { mallctl(name.as_ptr(), null_mut(), null_mut(), null_mut(), 0) } {
                0 => Ok(()),
                code => Err(format!("jemalloc refused {name:?} with error {code}")),
            }
        })
    }
}
