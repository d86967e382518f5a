//! [`IntrusiveList`], whose links are inside its elements.
//!
//! The links form a chain, and the list is its root: it points at both ends. No link points back
//! at the list, so the list can move. An end is known by its address, so a change there writes
//! nothing to close the chain.
//!
//! Invariants:
//! 1. A link carries this list's identity exactly while it is in this chain. Identities are never
//!    reused, so the links of a forgotten list are never followed.
//! 2. Each link in the chain lies `offset` bytes into an element whose owner the chain has taken
//!    apart. The element lent that link, and no one has the element mutably until the owner is
//!    rebuilt, so the link stays valid. Owners that name an allocator all name `allocator`.
//! 3. The chain's own pointers (its ends and those in its links) have their owners' provenance. One
//!    made from a reference to a link does not, so it is never stored or turned into an element.
//! 4. Each link's `next` is the one after it, and its `previous` the one before. The last link's
//!    `next` and the first link's `previous` are stale, and are never followed.

mod chain;
mod cursor;
mod error;
mod iter;
mod link;
mod owner;

use alloc::boxed::Box;
use core::fmt;
use core::marker::PhantomData;
use core::ptr::NonNull;

use chain::{Chain, End, Place};
pub use cursor::{Cursor, CursorMut, Position};
pub use error::{LinkError, LinkErrorKind};
pub use iter::Iter;
pub use link::{Link, Linked};
pub use owner::Owner;

/// A doubly linked list that never allocates, since each element carries its own [`Link`]. Choose
/// it when an element is in several lists, or must leave one without being searched for. Every
/// operation is O(1), but for clearing, `retain` and rotating by many steps. It serves as a circular
/// list too: see [`rotate_to`](Self::rotate_to) and the [cursors](Position).
///
/// `P` is how the list holds an element: see [`Owner`]. To be in several lists at once, elements
/// are held by `&T` or `Rc<T>`, and have a link for each `Tag`.
///
/// ```
/// #![forbid(unsafe_code)]
/// use collections::intrusive::{IntrusiveList, Link, Linked};
///
/// #[derive(Default)]
/// struct Entity { name: &'static str, drawn: Link, awake: Link }
/// struct Drawn;
/// struct Awake;
/// impl Linked<Drawn> for Entity { fn link(&self) -> &Link { &self.drawn } }
/// impl Linked<Awake> for Entity { fn link(&self) -> &Link { &self.awake } }
///
/// let pool = mem_alloc::BlockPool::with_capacity(std::alloc::Layout::new::<Entity>(), 3);
/// let entities = ["ant", "bat", "cat"].map(|name| pool.alloc_box(Entity { name, ..Entity::default() }));
/// let mut drawn = IntrusiveList::<&Entity, Drawn>::new();
/// let mut awake = IntrusiveList::<&Entity, Awake>::new();
/// for entity in &entities {
///     drawn.push_back(entity).unwrap();
///     awake.push_front(entity).unwrap();
/// }
///
/// let bat = &*entities[1];
/// drawn.remove(bat).unwrap();
/// awake.remove(bat).unwrap();
/// assert!(drawn.iter().map(|entity| entity.name).eq(["ant", "cat"]));
/// assert!(awake.iter().map(|entity| entity.name).eq(["cat", "ant"]));
/// assert!(drawn.remove(bat).is_err());
/// ```
///
/// The list gives out no `&mut T`, so what changes in an element goes in a `Cell`. Only a list
/// of `Box`es can be sent to another thread.
pub struct IntrusiveList<P: Owner, Tag = ()> {
    chain: Chain<P>,
    tag: PhantomData<*mut Tag>,
}

// SAFETY: the links are inside the elements (2), which nothing but the list can reach.
unsafe impl<T: Send, Tag> Send for IntrusiveList<Box<T>, Tag> {}

impl<P: Owner, Tag> IntrusiveList<P, Tag> {
    /// An empty list.
    #[must_use]
    pub fn new() -> Self {
        Self { chain: Chain::new(), tag: PhantomData }
    }

    /// How many elements there are.
    #[inline]
    #[must_use]
    pub fn len(&self) -> usize {
        self.chain.len
    }

    /// Whether there are none.
    #[inline]
    #[must_use]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The first element.
    #[inline]
    #[must_use]
    pub fn front(&self) -> Option<&P::Target> {
        self.iter().next()
    }

    /// The last element.
    #[inline]
    #[must_use]
    pub fn back(&self) -> Option<&P::Target> {
        self.iter().next_back()
    }

    /// The elements, from the front.
    #[inline]
    #[must_use]
    pub fn iter(&self) -> Iter<'_, P> {
        Iter { chain: &self.chain, ends: self.chain.first.zip(self.chain.last()), left: self.len() }
    }

    /// Takes out the first element.
    #[inline]
    pub fn pop_front(&mut self) -> Option<P> {
        self.chain.pop(End::Front)
    }

    /// Takes out the last element.
    #[inline]
    pub fn pop_back(&mut self) -> Option<P> {
        self.chain.pop(End::Back)
    }

    /// Drops the owners of the elements that `keep` does not accept. O(n).
    pub fn retain(&mut self, mut keep: impl FnMut(&P::Target) -> bool) {
        let Some(mut link) = self.chain.first else { return };
        for _ in 0..self.len() {
            // SAFETY: each link that was in the chain comes up once, before it is taken out.
            unsafe {
                let next = link.as_ref().next.get();
                if !keep(self.chain.element(link)) {
                    self.chain.unlink(link);
                }
                link = next;
            }
        }
    }

    /// Drops every owner. O(n).
    pub fn clear(&mut self) {
        self.chain.clear();
    }
}

impl<P: Owner<Target: Linked<Tag>>, Tag> IntrusiveList<P, Tag> {
    /// The chain's own pointer to the element's link, if that is in this list.
    #[inline(always)]
    fn find(&self, element: &P::Target) -> Result<NonNull<Link>, LinkError> {
        self.chain.find(element, element.link()).ok_or_else(|| absent(()))
    }

    /// Whether this very element is in this list. O(1).
    #[inline]
    pub fn contains(&self, element: &P::Target) -> bool {
        self.chain.find(element, element.link()).is_some()
    }

    /// Adds an element at the back. An error gives the owner back: see [`LinkErrorKind`].
    #[inline]
    pub fn push_back(&mut self, owner: P) -> Result<(), LinkError<P>> {
        self.push(End::Back, owner)
    }

    /// Adds an element at the front. An error gives the owner back: see [`LinkErrorKind`].
    #[inline]
    pub fn push_front(&mut self, owner: P) -> Result<(), LinkError<P>> {
        self.push(End::Front, owner)
    }

    /// Adds an element just before `anchor`, which must be in this list.
    #[inline]
    pub fn insert_before(&mut self, anchor: &P::Target, owner: P) -> Result<(), LinkError<P>> {
        self.insert_beside(anchor, End::Front, owner)
    }

    /// Adds an element just after `anchor`, which must be in this list.
    #[inline]
    pub fn insert_after(&mut self, anchor: &P::Target, owner: P) -> Result<(), LinkError<P>> {
        self.insert_beside(anchor, End::Back, owner)
    }

    /// Makes this very element the last, as a cache does with what was just used. It is an error
    /// if it is not in this list.
    #[inline]
    pub fn move_to_back(&mut self, element: &P::Target) -> Result<(), LinkError> {
        self.move_to(element, End::Back)
    }

    /// Makes this very element the first. It is an error if it is not in this list.
    #[inline]
    pub fn move_to_front(&mut self, element: &P::Target) -> Result<(), LinkError> {
        self.move_to(element, End::Front)
    }

    /// Takes out this very element. It is an error if it is not in this list.
    #[inline]
    pub fn remove(&mut self, element: &P::Target) -> Result<P, LinkError> {
        let link = self.find(element)?;
        // SAFETY: the link is in the chain (1).
        Ok(unsafe { self.chain.unlink(link) })
    }

    /// Takes out the element that `choose` gives. This is for elements in boxes, which can be
    /// borrowed only through the list. It is an error if that is not an element of this list.
    #[inline]
    pub fn remove_chosen(
        &mut self,
        choose: impl FnOnce(&Self) -> Option<&P::Target>,
    ) -> Result<P, LinkError> {
        let link = self.find(choose(self).ok_or_else(|| absent(()))?)?;
        // SAFETY: the link is in the chain (1), and the borrow that `choose` gave has ended.
        Ok(unsafe { self.chain.unlink(link) })
    }

    /// The element after this one. `None` at the back, or if it is not in this list.
    #[inline]
    pub fn next(&self, element: &P::Target) -> Option<&P::Target> {
        self.beside(element, End::Back)
    }

    /// The element before this one. `None` at the front, or if it is not in this list.
    #[inline]
    pub fn previous(&self, element: &P::Target) -> Option<&P::Target> {
        self.beside(element, End::Front)
    }

    #[inline(always)]
    fn push(&mut self, end: End, owner: P) -> Result<(), LinkError<P>> {
        // SAFETY: an end is a place in any chain.
        unsafe { self.chain.link(end.place(), owner, Linked::link) }
    }

    /// Adds an element next to `anchor`, toward `end`.
    #[inline(always)]
    fn insert_beside(
        &mut self,
        anchor: &P::Target,
        end: End,
        owner: P,
    ) -> Result<(), LinkError<P>> {
        let Ok(anchor) = self.find(anchor) else {
            return Err(absent(owner));
        };
        // SAFETY: the anchor is in the chain (1).
        unsafe { self.link_beside(anchor, end, owner) }
    }

    /// # Safety
    ///
    /// `anchor` is the chain's own pointer to one of its links.
    #[inline(always)]
    unsafe fn link_beside(
        &mut self,
        anchor: NonNull<Link>,
        end: End,
        owner: P,
    ) -> Result<(), LinkError<P>> {
        // SAFETY: the anchor is in the chain, and so is whatever is beside it.
        unsafe {
            let place = match (self.chain.beside(anchor, end), end) {
                (None, _) => end.place(),
                (Some(previous), End::Front) => Place::Between(previous, anchor),
                (Some(next), End::Back) => Place::Between(anchor, next),
            };
            self.chain.link(place, owner, Linked::link)
        }
    }

    #[inline(always)]
    fn move_to(&mut self, element: &P::Target, end: End) -> Result<(), LinkError> {
        // SAFETY: the link is in the chain (1).
        self.find(element).map(|link| unsafe { self.chain.relink(link, end) })
    }

    /// The element next to this one, toward `end`.
    #[inline(always)]
    fn beside(&self, element: &P::Target, end: End) -> Option<&P::Target> {
        let link = self.find(element).ok()?;
        // SAFETY: the link is in the chain (1), and so is whatever is beside it.
        unsafe { self.chain.beside(link, end).map(|link| self.chain.element(link)) }
    }
}

#[inline(always)]
fn absent<P>(value: P) -> LinkError<P> {
    LinkError::refusing(LinkErrorKind::NotInThisList, value)
}

impl<P: Owner, Tag> Default for IntrusiveList<P, Tag> {
    fn default() -> Self {
        Self::new()
    }
}

impl<P: Owner<Target: fmt::Debug>, Tag> fmt::Debug for IntrusiveList<P, Tag> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self).finish()
    }
}

impl<'a, P: Owner, Tag> IntoIterator for &'a IntrusiveList<P, Tag> {
    type Item = &'a P::Target;
    type IntoIter = Iter<'a, P>;

    fn into_iter(self) -> Iter<'a, P> {
        self.iter()
    }
}
