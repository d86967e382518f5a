//! The text of a tag's name. It is a copy, since the caller's may lie in a library that is later
//! unloaded.
//!
//! Invariant:
//! 1. A [`Name`] owns a block of [`System`] that holds its text, which never changes.

use std::alloc::Layout;
use std::borrow::Borrow;
use std::hash::{Hash, Hasher};
use std::ptr::NonNull;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize};

use mem_alloc::api::Allocator;
use mem_alloc::internal::System;

/// As a `Box<str>`, but pointers to the text stay valid when it moves.
pub(super) struct Name(NonNull<[u8]>);

// SAFETY: it owns its text (1), and any thread may free that.
unsafe impl Send for Name {}
// SAFETY: the text never changes (1).
unsafe impl Sync for Name {}

impl Name {
    /// `None` if there is no memory.
    pub(super) fn new(text: &str) -> Option<Self> {
        let block = System.allocate(Layout::for_value(text)).ok()?;
        // SAFETY: the block is new and as long as the text, so this sets up invariant 1.
        unsafe { block.cast::<u8>().as_ptr().copy_from_nonoverlapping(text.as_ptr(), text.len()) };
        Some(Self(block))
    }

    /// # Safety
    ///
    /// The name is not dropped during `'a`.
    pub(super) unsafe fn text<'a>(&self) -> &'a str {
        // SAFETY: invariant 1 and the caller's promise.
        unsafe { str::from_utf8_unchecked(self.0.as_ref()) }
    }

    fn as_str(&self) -> &str {
        // SAFETY: the result borrows the name, which owns the text (1).
        unsafe { self.text() }
    }
}

impl Drop for Name {
    fn drop(&mut self) {
        // SAFETY: invariant 1.
        unsafe { System.deallocate(self.0.cast(), Layout::for_value(self.as_str())) };
    }
}

impl Borrow<str> for Name {
    fn borrow(&self) -> &str {
        self.as_str()
    }
}

impl Hash for Name {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.as_str().hash(state);
    }
}

impl PartialEq for Name {
    fn eq(&self, other: &Self) -> bool {
        self.as_str() == other.as_str()
    }
}

impl Eq for Name {}

/// Leads from a slot to its tag's [`Name`], with no lock.
#[derive(Default)]
pub(super) struct NameCell {
    start: AtomicPtr<u8>,
    len: AtomicUsize,
    /// If this is set, the name is never dropped.
    pub(super) is_lasting: AtomicBool,
}

impl NameCell {
    pub(super) fn set(&self, name: &Name, is_lasting: bool) {
        self.start.store(name.0.cast().as_ptr(), Relaxed);
        self.len.store(name.0.len(), Relaxed);
        self.is_lasting.store(is_lasting, Relaxed);
    }

    /// # Safety
    ///
    /// A call of [`set`](Self::set) happened before this one, none runs at the same time, and its
    /// name is not dropped during `'a`.
    pub(super) unsafe fn text<'a>(&self) -> &'a str {
        let (start, len) = (self.start.load(Relaxed), self.len.load(Relaxed));
        // SAFETY: by the caller's promise, these describe the text of one live name (1).
        unsafe { str::from_utf8_unchecked(std::slice::from_raw_parts(start, len)) }
    }
}
