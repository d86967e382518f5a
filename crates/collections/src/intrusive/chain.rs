//! The chain of links. The invariants are the parent module's.

use core::hint;
use core::marker::PhantomData;
use core::ptr::{self, NonNull};

use mem_alloc::internal::{prefetch, unique_number};

use super::{Link, LinkError, LinkErrorKind, Owner};

/// The links of a chain up to this length take 256 KiB of cache lines, which a core's own cache holds.
/// Fetching them ahead then costs more than it gains.
const MOSTLY_CACHED: usize = 4096;

/// An end of the chain, or the direction toward it.
#[derive(Clone, Copy)]
pub(super) enum End {
    Front,
    Back,
}

impl End {
    #[inline(always)]
    pub(super) fn place(self) -> Place {
        match self {
            Self::Front => Place::Front,
            Self::Back => Place::Back,
        }
    }
}

/// Where a link goes.
#[derive(Clone, Copy)]
pub(super) enum Place {
    Front,
    Back,
    /// The chain's own pointers to a link and the one after it.
    Between(NonNull<Link>, NonNull<Link>),
}

/// The part that does not depend on how links are found.
// In this order, so that a push's stores to `last` and `len` are neighbours.
#[repr(C)]
pub(super) struct Chain<P: Owner> {
    pub(super) first: Option<NonNull<Link>>,
    /// Means nothing unless there is a first.
    pub(super) last: NonNull<Link>,
    pub(super) len: usize,
    identity: u64,
    /// How far into its element each link is. The first element sets this and `allocator`.
    offset: usize,
    allocator: NonNull<()>,
    /// Invariant in `P`, and owns some.
    owners: PhantomData<(*mut P, P)>,
}

impl<P: Owner> Chain<P> {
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

    /// The chain's own pointer to `link`, if `element` is in the chain by it.
    #[inline(always)]
    pub(super) fn find(&self, element: &P::Target, link: &Link) -> Option<NonNull<Link>> {
        // Comparing the offset also makes it a constant in the code that follows.
        (link.list.get() == self.identity && offset_of(link, element) == self.offset).then(|| {
            let own = match self.first {
                Some(first) if ptr::eq(first.as_ptr(), link) => first,
                // SAFETY: the link is in the chain (1), and has one before it (4).
                _ => unsafe { link.previous.get().as_ref() }.next.get(),
            };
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
    /// `link` is the chain's own pointer to one of its links.
    #[inline(always)]
    pub(super) unsafe fn element(&self, link: NonNull<Link>) -> &P::Target {
        // SAFETY: this leads to the element (2, 3), which stays while we are borrowed.
        unsafe { link.byte_sub(self.offset).cast().as_ref() }
    }

    /// The link next to `link`, toward `end`.
    ///
    /// # Safety
    ///
    /// `link` is in the chain.
    #[inline(always)]
    pub(super) unsafe fn beside(&self, link: NonNull<Link>, end: End) -> Option<NonNull<Link>> {
        // SAFETY: the caller's promise (2).
        let Link { previous, next, .. } = unsafe { link.as_ref() };
        match end {
            End::Front => (self.first != Some(link)).then(|| previous.get()),
            End::Back => (self.last != link).then(|| next.get()),
        }
    }

    /// Takes in `owner` by the link that `link_of` finds in its element.
    ///
    /// # Safety
    ///
    /// `place` is one of this chain's.
    #[inline(always)]
    pub(super) unsafe fn link(
        &mut self,
        place: Place,
        owner: P,
        link_of: impl FnOnce(&P::Target) -> &Link,
    ) -> Result<(), LinkError<P>> {
        let link = link_of(&owner);
        let offset = offset_of(link, &*owner);
        let allocator = owner.allocator_pointer();
        let has_others = self.first.is_some();
        // Two objects never overlap in part, so a link that starts in the element lies in it.
        if offset >= size_of::<P::Target>() || (has_others && offset != self.offset) {
            return Err(LinkError::refusing(LinkErrorKind::MisplacedLink, owner));
        }
        if link.is_linked() {
            return Err(LinkError::refusing(LinkErrorKind::AlreadyLinked, owner));
        }
        if has_others && allocator.is_some_and(|allocator| allocator != self.allocator) {
            return Err(LinkError::refusing(LinkErrorKind::OtherAllocator, owner));
        }
        // SAFETY: the element has lent a link at `offset`, and is only shared from then on (2).
        unsafe {
            let this = owner.into_element().byte_add(offset).cast_mut().cast::<Link>();
            let this = NonNull::new_unchecked(this);
            if !has_others {
                hint::cold_path();
                self.offset = offset;
                self.allocator = allocator.unwrap_or(self.allocator);
            }
            this.as_ref().list.set(self.identity);
            self.attach(this, place);
        }
        self.len += 1;
        Ok(())
    }

    /// Moves a link to an end.
    ///
    /// # Safety
    ///
    /// `link` is the chain's own pointer to one of its links.
    #[inline(always)]
    pub(super) unsafe fn relink(&mut self, link: NonNull<Link>, end: End) {
        // SAFETY: the caller's promise. An end is a place in any chain.
        unsafe {
            self.detach(link);
            self.attach(link, end.place());
        }
    }

    /// Makes a link the first, and keeps the order round the circle.
    ///
    /// # Safety
    ///
    /// `link` is the chain's own pointer to one of its links.
    #[inline(always)]
    pub(super) unsafe fn rotate_to(&mut self, link: NonNull<Link>) {
        if let Some(first) = self.first.filter(|&first| first != link) {
            // SAFETY: the link is not the first, so it has one before it (4). That becomes the last.
            unsafe {
                join(self.last, first);
                (self.first, self.last) = (Some(link), link.as_ref().previous.get());
            }
        }
    }

    /// # Safety
    ///
    /// `link` meets invariants 2 and 3 and has no place yet. `place` is one of this chain's.
    #[inline(always)]
    unsafe fn attach(&mut self, link: NonNull<Link>, place: Place) {
        // SAFETY: the ends and the place's links are in the chain. This restores (4).
        unsafe {
            match (place, self.first) {
                (Place::Between(previous, next), _) => {
                    join(previous, link);
                    join(link, next);
                }
                (_, None) => {
                    hint::cold_path();
                    (self.first, self.last) = (Some(link), link);
                }
                (Place::Front, Some(first)) => {
                    join(link, first);
                    self.first = Some(link);
                }
                (Place::Back, Some(_)) => {
                    join(self.last, link);
                    self.last = link;
                }
            }
        }
    }

    /// # Safety
    ///
    /// `link` is in the chain. The caller gives it a new place or clears its identity.
    #[inline(always)]
    unsafe fn detach(&mut self, link: NonNull<Link>) {
        // SAFETY: the caller's promise, and a link at neither end has both neighbours (4).
        unsafe {
            let (previous, next) = (link.as_ref().previous.get(), link.as_ref().next.get());
            if self.first == Some(link) {
                self.first = (self.last != link).then_some(next);
            } else if self.last == link {
                self.last = previous;
            } else {
                // Stores reach the cache one after another, so each would wait for its line in turn.
                if self.len > MOSTLY_CACHED {
                    prefetch(previous.as_ref().next.as_ptr());
                    prefetch(next.as_ref().previous.as_ptr());
                }
                join(previous, next);
            }
        }
    }

    /// Hands back the owner that `link` holds.
    ///
    /// # Safety
    ///
    /// `link` is the chain's own pointer to one of its links.
    #[inline(always)]
    pub(super) unsafe fn unlink(&mut self, link: NonNull<Link>) -> P {
        // SAFETY: the link is in the chain (1), and leads to its owner
        // (2, 3). No reference to it is used once that is rebuilt.
        unsafe {
            self.detach(link);
            link.as_ref().list.set(0);
            self.len -= 1;
            P::rebuild(link.byte_sub(self.offset).cast(), self.allocator)
        }
    }

    #[inline(always)]
    pub(super) fn pop(&mut self, end: End) -> Option<P> {
        let link = match end {
            End::Front => self.first,
            End::Back => self.last(),
        };
        // SAFETY: an end is the chain's own pointer to one of its links (3).
        link.map(|link| unsafe { self.unlink(link) })
    }

    pub(super) fn clear(&mut self) {
        /// Goes on with the rest if a destructor panics.
        struct Rest<'a, P: Owner>(&'a mut Chain<P>);

        impl<P: Owner> Drop for Rest<'_, P> {
            fn drop(&mut self) {
                while self.0.pop(End::Front).is_some() {}
            }
        }

        let rest = Rest(self);
        while rest.0.pop(End::Front).is_some() {}
    }
}

#[inline(always)]
fn offset_of<T>(link: &Link, element: &T) -> usize {
    ptr::from_ref(link).addr().wrapping_sub(ptr::from_ref(element).addr())
}

/// # Safety
///
/// Both are a chain's own pointers to links that it holds.
#[inline(always)]
unsafe fn join(previous: NonNull<Link>, next: NonNull<Link>) {
    // SAFETY: the caller's promise (2).
    unsafe {
        next.as_ref().previous.set(previous);
        previous.as_ref().next.set(next);
    }
}

impl<P: Owner> Drop for Chain<P> {
    fn drop(&mut self) {
        self.clear();
    }
}
