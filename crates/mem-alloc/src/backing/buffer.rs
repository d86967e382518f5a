//! A borrowed buffer as a backing. The invariants are the parent module's.

use core::marker::PhantomData;
use core::mem::MaybeUninit;
use core::ptr::NonNull;

use super::sealed::Sealed;
use super::{Backing, Span};

/// A backing lent by the caller: an array on the call stack, a static, or part of a larger block.
///
/// The bytes are `MaybeUninit` because values leave padding in them. Up to 7 bytes at the start
/// are skipped to align it.
///
/// ```
/// use mem_alloc::{Buffer, Stack};
///
/// let mut bytes = [core::mem::MaybeUninit::uninit(); 256];
/// let stack = Stack::with_backing(Buffer::new(&mut bytes));
/// assert_eq!(stack.alloc_str("no heap"), "no heap");
/// ```
#[derive(Debug)]
pub struct Buffer<'a> {
    span: Span,
    borrow: PhantomData<&'a mut [MaybeUninit<u8>]>,
}

impl<'a> Buffer<'a> {
    /// Lends `bytes` to whichever allocator takes this backing.
    #[must_use]
    pub fn new(bytes: &'a mut [MaybeUninit<u8>]) -> Self {
        let len = bytes.len();
        // SAFETY: the borrow makes the bytes ours, in place, for as long as we exist (1).
        let span = unsafe { Span::new(NonNull::from(bytes).cast(), len, None) };
        Self { span, borrow: PhantomData }
    }
}

/// Makes the loan last until the allocator is dropped, which is when `debug-checks` hands the bytes
/// back. It is here without the feature too, so that the same programs compile.
impl Drop for Buffer<'_> {
    #[inline]
    fn drop(&mut self) {}
}

impl Backing for Buffer<'_> {}

impl Sealed for Buffer<'_> {
    fn span(&self) -> Span {
        self.span
    }
}
