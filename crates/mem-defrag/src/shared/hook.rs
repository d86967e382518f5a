//! Tells a profiler where blocks are, as they are allocated, moved and freed. Without the `hook`
//! feature it has no size and does nothing.

/// The function is `extern "C"` so that it cannot unwind under the heap's lock.
#[derive(Clone, Copy, Default)]
pub(super) struct Hook(
    #[cfg(feature = "hook")] pub(super) Option<extern "C" fn(usize, usize, usize)>,
);

impl Hook {
    /// `change` gives a block's old address, its new one and its size. 0 is nowhere.
    #[inline(always)]
    pub(super) fn tell(self, change: impl FnOnce() -> [u64; 3]) {
        #[cfg(feature = "hook")]
        if let Some(hook) = self.0
            && let [from, to, size] = change()
            && size != 0
        {
            hook(from as usize, to as usize, size as usize);
        }
        #[cfg(not(feature = "hook"))]
        let _ = change;
    }
}
