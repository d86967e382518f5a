//! The ring of links. The invariants are the parent module's.

use core::hint;
use core::marker::PhantomData;
use core::ptr::{self, NonNull};

use mem_alloc::internal::unique_number;

use super::{Link, LinkError, LinkErrorKind, Owner};

/// A ring's own pointers to a link and the one after it, or `None` if the ring is empty.
pub(super) type Gap = Option<(NonNull<Link>, NonNull<Link>)>;

/// The part that does not depend on how links are found.
pub(super) struct Ring<P: Owner> {
    pub(super) first: Option<NonNull<Link>>,
    /// The link before `first`, if there is one. Kept here so that pushing waits for no load.
    pub(super) last: NonNull<Link>,
    pub(super) len: usize,
    identity: u64,
    /// How far into its element each link is. The first element sets this and `allocator`.
    offset: usize,
    allocator: NonNull<()>,
    /// Invariant in `P`, and owns some.
    owners: PhantomData<(*mut P, P)>,
}

impl<P: Owner> Ring<P> {
    pub(super) fn new() -> Self {
        Self {
            first: None,
            last: NonNull::dangling(),
            len: 0,
            identity: unique_number(),
            offset: 0,
            allocator: NonNull::dangling(),
            owners: PhantomData,
        }
    }

    /// The ring's own pointer to `link`, if that is in the ring.
    #[inline(always)]
    pub(super) fn find(&self, link: &Link) -> Option<NonNull<Link>> {
        (link.list.get() == self.identity).then(|| {
            // SAFETY: the link is in the ring (1), and so is the one before it.
            let own = unsafe { link.previous.get().as_ref() }.next.get();
            // The addresses are equal. Saying so spares the processor the load.
            own.with_addr(NonNull::from_ref(link).addr())
        })
    }

    #[inline(always)]
    pub(super) fn last(&self) -> Option<NonNull<Link>> {
        self.first.map(|_| self.last)
    }

    /// # Safety
    ///
    /// `link` is the ring's own pointer to one of its links.
    #[inline(always)]
    pub(super) unsafe fn element(&self, link: NonNull<Link>) -> &P::Target {
        // SAFETY: this leads to the element (2, 3), which stays while we are borrowed.
        unsafe { link.byte_sub(self.offset).cast().as_ref() }
    }

    /// The last link and the first, between which both ends grow.
    #[inline(always)]
    pub(super) fn seam(&self) -> Gap {
        self.first.map(|first| (self.last, first))
    }

    /// Takes in `owner` by the link that `link_of` finds in its element. At the seam, the caller
    /// then says which end it is.
    ///
    /// # Safety
    ///
    /// `gap` is one of this ring's.
    #[inline(always)]
    pub(super) unsafe fn link(
        &mut self,
        gap: Gap,
        owner: P,
        link_of: impl FnOnce(&P::Target) -> &Link,
    ) -> Result<NonNull<Link>, LinkError<P>> {
        let link = link_of(&owner);
        let offset = ptr::from_ref(link).addr().wrapping_sub(ptr::from_ref(&*owner).addr());
        let allocator = owner.allocator_pointer();
        // Two objects never overlap in part, so a link that starts in the element lies in it.
        if offset >= size_of::<P::Target>() || (gap.is_some() && offset != self.offset) {
            return Err(LinkError::refusing(LinkErrorKind::MisplacedLink, owner));
        }
        if link.is_linked() {
            return Err(LinkError::refusing(LinkErrorKind::AlreadyLinked, owner));
        }
        if gap.is_some() && allocator.is_some_and(|allocator| allocator != self.allocator) {
            return Err(LinkError::refusing(LinkErrorKind::OtherAllocator, owner));
        }
        // SAFETY: the element has lent a link at `offset`, and is only shared from then on (2).
        // The gap's links are in the ring (1).
        unsafe {
            let this = owner.into_element().byte_add(offset).cast_mut().cast::<Link>();
            let this = NonNull::new_unchecked(this);
            let link = this.as_ref();
            link.list.set(self.identity);
            self.len += 1;
            if let Some((previous, next)) = gap {
                next.as_ref().previous.set(this);
                link.next.set(next);
                link.previous.set(previous);
                previous.as_ref().next.set(this);
            } else {
                hint::cold_path();
                link.next.set(this);
                link.previous.set(this);
                (self.first, self.last) = (Some(this), this);
                self.offset = offset;
                self.allocator = allocator.unwrap_or(self.allocator);
            }
            Ok(this)
        }
    }

    /// Hands back the owner that `link` holds.
    ///
    /// # Safety
    ///
    /// `link` is the ring's own pointer to one of its links.
    #[inline(always)]
    pub(super) unsafe fn unlink(&mut self, link: NonNull<Link>) -> P {
        // SAFETY: the link and its neighbours are in the ring (1), and it leads to its owner
        // (2, 3). No reference to it is used once that is rebuilt.
        unsafe {
            let this = link.as_ref();
            let (previous, next) = (this.previous.get(), this.next.get());
            previous.as_ref().next.set(next);
            next.as_ref().previous.set(previous);
            if self.first == Some(link) {
                self.first = (next != link).then_some(next);
            } else if self.last == link {
                self.last = previous;
            }
            this.list.set(0);
            self.len -= 1;
            P::rebuild(link.byte_sub(self.offset).cast(), self.allocator)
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
