//! The ring of links. The invariants are the parent module's.

use core::marker::PhantomData;
use core::ptr::NonNull;

use super::{Link, Owner};

/// The part that does not depend on how links are found.
pub(super) struct Ring<P: Owner> {
    pub(super) first: Option<NonNull<Link>>,
    pub(super) len: usize,
    pub(super) identity: u64,
    /// Invariant in `P`, and owns some.
    pub(super) owners: PhantomData<(*mut P, P)>,
}

impl<P: Owner> Ring<P> {
    #[inline(always)]
    pub(super) fn holds(&self, link: &Link) -> bool {
        link.list.get() == self.identity
    }

    #[inline(always)]
    pub(super) fn first(&self) -> Option<&Link> {
        // SAFETY: the link is in the ring (2), and stays there while we are borrowed.
        self.first.map(|first| unsafe { first.as_ref() })
    }

    #[inline(always)]
    pub(super) fn last(&self) -> Option<&Link> {
        // SAFETY: a link of the ring points to links of the ring (1, 2).
        self.first().map(|first| unsafe { first.previous.get().as_ref() })
    }

    /// # Safety
    ///
    /// `link` is in the ring.
    #[inline(always)]
    pub(super) unsafe fn element(&self, link: NonNull<Link>) -> &P::Target {
        // SAFETY: the link holds an owner (2), which stays there while we are borrowed.
        unsafe { link.as_ref().owner.get().element.cast().as_ref() }
    }

    /// Hands back the owner that `link` holds.
    ///
    /// # Safety
    ///
    /// `link` is in the ring.
    #[inline(always)]
    pub(super) unsafe fn unlink(&mut self, link: NonNull<Link>) -> P {
        // SAFETY: the link and its neighbours are in the ring (1, 2). No reference to it is used
        // once its owner is rebuilt.
        unsafe {
            let this = link.as_ref();
            let (previous, next) = (this.previous.get(), this.next.get());
            previous.as_ref().next.set(next);
            next.as_ref().previous.set(previous);
            this.list.set(0);
            self.len -= 1;
            if self.first == Some(link) {
                self.first = (next != link).then_some(next);
            }
            P::from_parts(this.owner.get())
        }
    }

    #[inline]
    pub(super) fn pop_front(&mut self) -> Option<P> {
        // SAFETY: the first link is in the ring.
        self.first.map(|first| unsafe { self.unlink(first) })
    }

    pub(super) fn clear(&mut self) {
        /// Goes on with the rest if a destructor panics.
        struct Rest<'a, P: Owner>(&'a mut Ring<P>);

        impl<P: Owner> Drop for Rest<'_, P> {
            fn drop(&mut self) {
                while self.0.pop_front().is_some() {}
            }
        }

        let rest = Rest(self);
        while rest.0.pop_front().is_some() {}
    }
}

impl<P: Owner> Drop for Ring<P> {
    fn drop(&mut self) {
        self.clear();
    }
}
