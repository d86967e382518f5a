//! The allocators whose blocks are freed in any order, behind one interface.

use core::alloc::Layout;
use core::mem::MaybeUninit;
use core::ptr::NonNull;

use crate::api::Allocator;
use crate::pages::Contents;
use crate::stack::RecyclingStack;
use crate::{BlockPool, Key, Pool, Stack, Stats, Tlsf, Virtual};

/// Never a warm reservation, whose pages would count as idle.
fn backing() -> Option<Virtual> {
    Virtual::reserve(256 << 20, Contents::Zeroes).ok()
}

/// An allocator for blocks of `SIZE` bytes, or if it can, of other sizes too.
pub(super) trait Subject<const SIZE: usize>: Sized {
    const HAS_ONE_SIZE: bool = true;
    type Name: Copy;

    fn make() -> Option<Self>;
    fn take(&mut self, size: usize) -> Option<(Self::Name, NonNull<u8>)>;
    /// # Safety
    ///
    /// The block is live and has this size.
    unsafe fn free(&mut self, name: Self::Name, size: usize);
    /// # Safety
    ///
    /// As for `free`.
    unsafe fn resize(
        &mut self,
        _: Self::Name,
        _: usize,
        _: usize,
    ) -> Option<(Self::Name, NonNull<u8>)> {
        None
    }
    fn stats(&self) -> Stats;
    fn trim(&mut self, max_bytes: usize) -> usize;
    fn prefault(&mut self, bytes: usize) -> bool;
}

/// Some sizes are aligned beyond a page.
fn layout(size: usize) -> Layout {
    Layout::from_size_align(size, if size % 64 == 63 { 1 << (size / 64 % 20) } else { 8 }).unwrap()
}

macro_rules! shared_methods {
    ($subject:ty) => {
        fn stats(&self) -> Stats {
            <$subject>::stats(self)
        }

        fn trim(&mut self, max_bytes: usize) -> usize {
            <$subject>::trim(self, max_bytes)
        }

        fn prefault(&mut self, bytes: usize) -> bool {
            <$subject>::prefault(self, bytes).is_ok()
        }
    };
}

macro_rules! allocator {
    ($subject:ty, $has_one_size:literal, $make:expr, $after_call:expr) => {
        impl<const SIZE: usize> Subject<SIZE> for $subject {
            const HAS_ONE_SIZE: bool = $has_one_size;
            type Name = NonNull<u8>;

            fn make() -> Option<Self> {
                backing().map($make)
            }

            fn take(&mut self, size: usize) -> Option<(NonNull<u8>, NonNull<u8>)> {
                let block = (&*self).allocate(layout(size)).ok()?.cast();
                $after_call(self);
                Some((block, block))
            }

            unsafe fn free(&mut self, block: NonNull<u8>, size: usize) {
                // SAFETY: the caller's promise.
                unsafe { (&*self).deallocate(block, layout(size)) };
                $after_call(self);
            }

            unsafe fn resize(
                &mut self,
                block: NonNull<u8>,
                old: usize,
                new: usize,
            ) -> Option<(NonNull<u8>, NonNull<u8>)> {
                // SAFETY: the caller's promise, and the sizes choose the call.
                let resized = unsafe {
                    match new < old {
                        true => (&*self).shrink(block, layout(old), layout(new)),
                        false => (&*self).grow(block, layout(old), layout(new)),
                    }
                };
                $after_call(self);
                resized.ok().map(|block| (block.cast(), block.cast()))
            }

            shared_methods!($subject);
        }
    };
}

fn nothing<T>(_: &mut T) {}

allocator!(Tlsf, false, Tlsf::with_backing, nothing);
allocator!(
    RecyclingStack,
    false,
    |it| RecyclingStack::new(Stack::with_backing(it)),
    RecyclingStack::tend
);
allocator!(BlockPool, true, |it| BlockPool::with_table(layout(SIZE), it), nothing);
#[cfg(target_has_atomic = "64")]
allocator!(crate::SyncPool, true, |it| crate::SyncPool::with_backing(layout(SIZE), it), nothing);

pub(super) type PoolOf<const SIZE: usize> = Pool<MaybeUninit<[u8; SIZE]>>;

impl<const SIZE: usize> Subject<SIZE> for PoolOf<SIZE> {
    type Name = Key<MaybeUninit<[u8; SIZE]>>;

    fn make() -> Option<Self> {
        backing().map(Pool::with_backing)
    }

    fn take(&mut self, _: usize) -> Option<(Self::Name, NonNull<u8>)> {
        let key = self.try_insert(MaybeUninit::uninit()).ok()?;
        Some((key, NonNull::from(&mut self[key]).cast()))
    }

    unsafe fn free(&mut self, key: Self::Name, _: usize) {
        assert!(self.remove(key).is_some());
    }

    shared_methods!(PoolOf<SIZE>);
}
