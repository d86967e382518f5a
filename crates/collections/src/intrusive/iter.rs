//! Walking an intrusive list. The invariants are the parent module's.

use core::fmt;
use core::iter::FusedIterator;
use core::mem;
use core::ptr::NonNull;

use super::chain::Chain;
use super::{Link, Owner};

/// An intrusive list's elements, from the front.
pub struct Iter<'a, P: Owner> {
    pub(super) chain: &'a Chain<P>,
    /// The next link from each end. They may be stale once nothing is left.
    pub(super) ends: Option<(NonNull<Link>, NonNull<Link>)>,
    pub(super) left: usize,
}

impl<'a, P: Owner> Iterator for Iter<'a, P> {
    type Item = &'a P::Target;

    #[inline]
    fn next(&mut self) -> Option<&'a P::Target> {
        self.left = self.left.checked_sub(1)?;
        let (front, _) = self.ends.as_mut()?;
        // SAFETY: an element was left, so this link is in the chain (4), borrowed for `'a` (2).
        unsafe { Some(self.chain.element(mem::replace(front, front.as_ref().next.get()))) }
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.left, Some(self.left))
    }
}

impl<'a, P: Owner> DoubleEndedIterator for Iter<'a, P> {
    #[inline]
    fn next_back(&mut self) -> Option<&'a P::Target> {
        self.left = self.left.checked_sub(1)?;
        let (_, back) = self.ends.as_mut()?;
        // SAFETY: an element was left, so this link is in the chain (4), borrowed for `'a` (2).
        unsafe { Some(self.chain.element(mem::replace(back, back.as_ref().previous.get()))) }
    }
}

impl<P: Owner> ExactSizeIterator for Iter<'_, P> {}
impl<P: Owner> FusedIterator for Iter<'_, P> {}

impl<P: Owner> Clone for Iter<'_, P> {
    fn clone(&self) -> Self {
        Self { ..*self }
    }
}

impl<P: Owner> fmt::Debug for Iter<'_, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Iter").field("left", &self.left).finish()
    }
}
