//! The logic that `BlockPool` and `SyncPool` share.
//!
//! Invariant:
//! 1. A pool's blocks were made for its `layout`, in the span of its backing.

/// Gives `$pool` its traits, and the private methods under its public ones. It has the fields of a
/// `BlockPool`. Uses the imports of the file that it is in, which include the pool's own `Blocks`.
macro_rules! impl_block_pool {
    ($pool:ident, $kind:literal) => {
        use core::fmt;
        use core::ptr::NonNull;

        use $crate::{AllocErrorKind, debug_checks};

        $crate::block_pool::impl_block_allocator!($pool);

        impl $pool {
            fn reserve(
                layout: Layout,
                red_zone: RedZone,
                capacity: usize,
            ) -> Result<Self, AllocError> {
                let bytes = Blocks::backing_bytes(layout, capacity).unwrap_or(usize::MAX);
                let backing = Virtual::try_new(bytes).map_err(|refusal| {
                    AllocError::new($kind, refusal.kind(), bytes, layout.align())
                })?;
                Ok(Self::with_at_most(layout, red_zone, capacity, backing))
            }
        }

        impl<B: Backing> $pool<B> {
            fn with_at_most(
                layout: Layout,
                red_zone: RedZone,
                capacity: usize,
                backing: B,
            ) -> Self {
                // SAFETY: we keep the backing beside the blocks, and make no other use of it (1).
                let blocks = unsafe { Blocks::new(backing.span(), layout, red_zone, capacity) };
                Self { blocks, layout, name: "", _backing: backing }
            }

            #[inline(always)]
            fn put_in_box<T>(&self, value: T) -> Result<Box<T, &Self>, AllocError<T>> {
                let layout = Layout::new::<T>();
                match self.take(layout) {
                    // SAFETY: this is the pool's allocation for a `T` (1), and the write fills it.
                    Ok(block) => unsafe {
                        block.cast().write(value);
                        Ok(Box::from_raw_in(block.cast().as_ptr(), self))
                    },
                    Err(cause) => {
                        Err(self.error(cause, layout.size(), layout.align()).with_value(value))
                    }
                }
            }

            fn touch(&mut self, bytes: usize) -> Result<(), AllocError> {
                if self.blocks.prefault(bytes) {
                    return Ok(());
                }
                let bytes = bytes.min(self.stats().capacity);
                Err(self.error(AllocErrorKind::BackingRefused, bytes, self.layout.align()))
            }

            #[inline]
            fn fits(&self, layout: Layout) -> bool {
                layout.size() <= self.layout.size() && layout.align() <= self.layout.align()
            }

            #[inline]
            fn take(&self, layout: Layout) -> Result<NonNull<u8>, AllocErrorKind> {
                if layout.size() == 0 {
                    Ok(layout.dangling_ptr())
                } else if self.fits(layout) {
                    self.blocks.take().map(|block| debug_checks::hand_out(block, layout.size()))
                } else {
                    Err(AllocErrorKind::DoesNotFit)
                }
            }

            #[cold]
            fn error(&self, cause: AllocErrorKind, size: usize, align: usize) -> AllocError {
                let Stats { used, capacity, .. } = self.stats();
                AllocError::new($kind, cause, size, align).in_allocator(
                    self.name,
                    capacity - used,
                    capacity,
                )
            }
        }

        impl<B: Backing> fmt::Debug for $pool<B> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($pool))
                    .field("name", &self.name)
                    .field("layout", &self.layout)
                    .field("stats", &self.stats())
                    .finish()
            }
        }
    };
}
pub(crate) use impl_block_pool;
