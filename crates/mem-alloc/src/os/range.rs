//! Pages as the system calls take them. Each type carries what its calls need to be sound.
//!
//! Invariants:
//! 1. A `PageRange` is whole pages of one reservation that lasts for `'a`, and at least one page:
//!    Windows takes a length of 0 to mean all of it. Its start has the provenance of them all.
//! 2. Nothing is live in `DeadPages`, and no other thread uses them.

use core::marker::PhantomData;
use core::ops::{Deref, Range};
use core::ptr::NonNull;

#[derive(Clone, Copy, Debug)]
pub(crate) struct PageRange<'a> {
    start: NonNull<u8>,
    len: usize,
    reservation: PhantomData<&'a ()>,
}

/// Pages whose contents may be thrown away.
#[derive(Clone, Copy, Debug)]
pub(crate) struct DeadPages<'a>(PageRange<'a>);

impl<'a> PageRange<'a> {
    /// # Safety
    ///
    /// Invariant 1.
    pub(crate) unsafe fn new(start: NonNull<u8>, len: usize) -> Self {
        Self { start, len, reservation: PhantomData }
    }

    pub(crate) fn start(self) -> NonNull<u8> {
        self.start
    }

    /// The start, as C takes it.
    pub(crate) fn as_ptr<T>(self) -> *mut T {
        self.start.as_ptr().cast()
    }

    pub(crate) fn len(self) -> usize {
        self.len
    }

    pub(crate) fn addresses(self) -> Range<usize> {
        self.start.addr().get()..self.start.addr().get() + self.len
    }

    /// # Safety
    ///
    /// Invariant 2 holds for as long as the result is used.
    pub(crate) unsafe fn dead(self) -> DeadPages<'a> {
        DeadPages(self)
    }
}

impl<'a> Deref for DeadPages<'a> {
    type Target = PageRange<'a>;

    fn deref(&self) -> &PageRange<'a> {
        &self.0
    }
}
