//! The interface that `BlockPool` and `SyncPool` share.
//!
//! Invariant:
//! 1. A pool's blocks were made for its `layout`, in the span of its backing.

/// Gives `$pool` its methods and traits. It has the fields of a `BlockPool`, and its module has
/// `Layout`, `Backing`, `Virtual` and its own `Blocks` in scope.
macro_rules! impl_block_pool {
    ($pool:ident, $kind:literal) => {
        use core::fmt;
        use core::ptr::NonNull;

        use $crate::api::Box;
        use $crate::debug_checks::{self, RedZone};
        use $crate::error::or_panic;
        use $crate::{AllocError, AllocErrorKind, Stats};

        $crate::block_pool::impl_block_allocator!($pool);

        impl $pool {
            /// A pool of blocks of `layout` that grows within a reservation of
            /// [`Virtual::DEFAULT_BYTES`].
            ///
            /// # Panics
            ///
            /// If the OS gives no address space.
            #[must_use]
            #[track_caller]
            pub fn new(layout: Layout) -> Self {
                or_panic(Self::try_new(layout))
            }

            /// As [`new`](Self::new), but a refusal is an error.
            pub fn try_new(layout: Layout) -> Result<Self, AllocError> {
                Ok(Self::with_backing(layout, Virtual::try_default()?))
            }

            /// A pool of exactly `capacity` blocks of `layout`. Memory is committed as it fills.
            ///
            /// # Panics
            ///
            /// If the size overflows or the OS refuses.
            #[must_use]
            #[track_caller]
            pub fn with_capacity(layout: Layout, capacity: usize) -> Self {
                or_panic(Self::try_with_capacity(layout, capacity))
            }

            /// As [`with_capacity`](Self::with_capacity), but a refusal is an error.
            pub fn try_with_capacity(layout: Layout, capacity: usize) -> Result<Self, AllocError> {
                let bytes = Blocks::backing_bytes(layout, capacity).unwrap_or(usize::MAX);
                let backing = Virtual::try_new(bytes).map_err(|refusal| {
                    AllocError::new($kind, refusal.kind(), bytes, layout.align())
                })?;
                Ok(Self::with_at_most(layout, Blocks::red_zone(layout), capacity, backing))
            }
        }

        impl<B: Backing> $pool<B> {
            /// A pool of as many blocks of `layout` as fit in `backing`.
            #[must_use]
            pub fn with_backing(layout: Layout, backing: B) -> Self {
                Self::with_at_most(layout, RedZone::NONE, usize::MAX, backing)
            }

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

            /// Names the pool in its errors.
            #[must_use]
            pub fn named(mut self, name: &'static str) -> Self {
                self.name = $crate::process::lasting(name);
                self
            }

            /// The largest size and alignment that a request may have.
            #[inline]
            pub fn layout(&self) -> Layout {
                self.layout
            }

            /// How many blocks are in use.
            #[inline]
            pub fn len(&self) -> usize {
                self.blocks.live()
            }

            /// Whether no block is in use.
            #[inline]
            pub fn is_empty(&self) -> bool {
                self.len() == 0
            }

            /// How many blocks the pool has. This never changes.
            pub fn capacity(&self) -> usize {
                self.blocks.capacity()
            }

            /// Moves `value` into a block. Dropping the box drops the value and frees the block.
            ///
            /// # Panics
            ///
            /// If the pool is full or `T` does not fit a block.
            #[inline]
            #[track_caller]
            pub fn alloc_box<T>(&self, value: T) -> Box<T, &Self> {
                or_panic(self.try_alloc_box(value))
            }

            /// As [`alloc_box`](Self::alloc_box), but a refusal is an error that gives the value back.
            #[inline]
            pub fn try_alloc_box<T>(&self, value: T) -> Result<Box<T, &Self>, AllocError<T>> {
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

            /// The bytes that blocks use.
            pub fn stats(&self) -> Stats {
                self.blocks.stats()
            }

            /// Commits and touches the first `bytes` of blocks, in time that grows with `bytes`. Using
            /// them then takes no page fault. `usize::MAX` means all.
            pub fn prefault(&mut self, bytes: usize) -> Result<(), AllocError> {
                if self.blocks.prefault(bytes) {
                    return Ok(());
                }
                let bytes = bytes.min(self.stats().capacity);
                Err(self.error(AllocErrorKind::BackingRefused, bytes, self.layout.align()))
            }

            /// Gives up to `max_bytes` of idle pages back to the OS, in time that grows with
            /// `max_bytes`, and says how many bytes that was.
            ///
            /// It takes all the pages of an empty pool. Of those between live blocks, it takes the ones
            /// that the pool has found free, and that would go back by themselves within seconds.
            pub fn trim(&mut self, max_bytes: usize) -> usize {
                self.blocks.trim(max_bytes)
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
