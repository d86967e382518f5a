//! A reference to a pool of equal blocks as an `Allocator`.
//!
//! Invariant:
//! 1. An allocation of zero bytes is a dangling pointer. Any other is one whole block.

/// Part of `impl_block_pool`, whose imports it uses.
macro_rules! impl_block_allocator {
    ($pool:ident) => {
        use $crate::api::{self, Allocator};

        type Outcome = Result<NonNull<[u8]>, api::Refused>;

        impl<B: Backing> $pool<B> {
            /// # Safety
            ///
            /// `block` is a live allocation of this pool, made for `old`.
            #[inline]
            unsafe fn resize(&self, block: NonNull<u8>, old: Layout, new: Layout) -> Outcome {
                if old.size() == 0 || new.size() == 0 {
                    let resized = self.allocate(new)?;
                    // SAFETY: the caller's promise. One side is empty, so there is nothing to copy.
                    unsafe { self.deallocate(block, old) };
                    Ok(resized)
                } else if self.fits(new) {
                    // SAFETY: both sizes fit the block (1), and the caller gives up what it loses.
                    let block = unsafe {
                        debug_checks::resize(self.blocks.whole(block), old.size(), new.size())
                    };
                    Ok(NonNull::slice_from_raw_parts(block, new.size()))
                } else {
                    Err(api::Refused)
                }
            }
        }

        // SAFETY: a block has one owner until it is freed, and lasts as long as the borrowed pool.
        unsafe impl<B: Backing> Allocator for &$pool<B> {
            #[inline]
            fn allocate(&self, layout: Layout) -> Outcome {
                let block = self.take(layout).map_err(|_| api::Refused)?;
                Ok(NonNull::slice_from_raw_parts(block, layout.size()))
            }

            #[inline]
            unsafe fn deallocate(&self, block: NonNull<u8>, layout: Layout) {
                if layout.size() != 0 {
                    // SAFETY: the caller gives up an allocation, which is a block (1).
                    unsafe { self.blocks.give_back(block) }
                }
            }

            #[inline]
            unsafe fn grow(&self, block: NonNull<u8>, old: Layout, new: Layout) -> Outcome {
                // SAFETY: the caller's promise.
                unsafe { self.resize(block, old, new) }
            }

            #[inline]
            unsafe fn grow_zeroed(&self, block: NonNull<u8>, old: Layout, new: Layout) -> Outcome {
                // SAFETY: the caller's promise, which includes `old.size() <= new.size()`.
                unsafe {
                    let grown = self.resize(block, old, new)?;
                    grown.cast::<u8>().add(old.size()).write_bytes(0, new.size() - old.size());
                    Ok(grown)
                }
            }

            #[inline]
            unsafe fn shrink(&self, block: NonNull<u8>, old: Layout, new: Layout) -> Outcome {
                // SAFETY: the caller's promise.
                unsafe { self.resize(block, old, new) }
            }
        }
    };
}
pub(crate) use impl_block_allocator;
