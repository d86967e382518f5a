//! Positions in an intrusive list. The parent module's invariants hold, and:
//!
//! 5. `at` is `None`, or the chain's own pointer to a link of the borrowed list.

use core::fmt;
use core::ops::Deref;
use core::ptr::NonNull;

use super::chain::End;
use super::{IntrusiveList, Link, LinkError, Linked, Owner};

/// A position in an [`IntrusiveList`]: on an element, or off the list, between its back and its
/// front.
pub type Cursor<'a, P, Tag = ()> = Position<&'a IntrusiveList<P, Tag>>;

/// A [`Cursor`] that can change the list.
pub type CursorMut<'a, P, Tag = ()> = Position<&'a mut IntrusiveList<P, Tag>>;

/// A [`Cursor`] or a [`CursorMut`], by how `L` borrows the list. Each call is O(1).
///
/// The `_wrapping` calls treat the list as a circle, as for turn order:
///
/// ```
/// use collections::intrusive::{IntrusiveList, Link, Linked};
///
/// struct Player(&'static str, Link);
/// impl Linked for Player { fn link(&self) -> &Link { &self.1 } }
///
/// let players = ["ann", "bo", "cy"].map(|name| Player(name, Link::new()));
/// let mut table = IntrusiveList::<&Player>::new();
/// players.iter().for_each(|player| table.push_back(player).unwrap());
///
/// let mut turn = table.cursor_at_mut(&players[2]).unwrap();
/// turn.move_next_wrapping();
/// assert_eq!(turn.remove_current_wrapping().unwrap().0, "ann");
/// assert_eq!(turn.current().unwrap().0, "bo");
/// ```
#[derive(Clone)]
pub struct Position<L> {
    list: L,
    at: Option<NonNull<Link>>,
}

impl<P: Owner, Tag> IntrusiveList<P, Tag> {
    /// A cursor on the first element, or off the list if it is empty.
    #[inline]
    pub fn cursor_front(&self) -> Cursor<'_, P, Tag> {
        Position { at: self.chain.first, list: self }
    }

    /// A cursor on the last element, or off the list if it is empty.
    #[inline]
    pub fn cursor_back(&self) -> Cursor<'_, P, Tag> {
        Position { at: self.chain.last(), list: self }
    }

    /// As [`cursor_front`](Self::cursor_front), for changing the list.
    #[inline]
    pub fn cursor_front_mut(&mut self) -> CursorMut<'_, P, Tag> {
        Position { at: self.chain.first, list: self }
    }

    /// As [`cursor_back`](Self::cursor_back), for changing the list.
    #[inline]
    pub fn cursor_back_mut(&mut self) -> CursorMut<'_, P, Tag> {
        Position { at: self.chain.last(), list: self }
    }

    /// Moves the first `count` elements to the back. It walks to the new front from the nearer end,
    /// so one step is O(1). A `count` beyond the length goes round again.
    #[inline]
    pub fn rotate_left(&mut self, count: usize) {
        let Some(count) = count.checked_rem(self.len()) else { return };
        let (rest, mut cursor) = (self.len() - count, self.cursor_front_mut());
        if count <= rest {
            (0..count).for_each(|_| cursor.move_next());
        } else {
            (0..rest).for_each(|_| cursor.move_prev_wrapping());
        }
        cursor.rotate_to_front();
    }

    /// Moves the last `count` elements to the front. It costs as much as
    /// [`rotate_left`](Self::rotate_left).
    #[inline]
    pub fn rotate_right(&mut self, count: usize) {
        self.rotate_left(self.len() - count.checked_rem(self.len()).unwrap_or(0));
    }
}

impl<P: Owner<Target: Linked<Tag>>, Tag> IntrusiveList<P, Tag> {
    /// A cursor on this very element. It is an error if it is not in this list.
    #[inline]
    pub fn cursor_at(&self, element: &P::Target) -> Result<Cursor<'_, P, Tag>, LinkError> {
        Ok(Position { at: Some(self.find(element)?), list: self })
    }

    /// As [`cursor_at`](Self::cursor_at), for changing the list.
    #[inline]
    pub fn cursor_at_mut(
        &mut self,
        element: &P::Target,
    ) -> Result<CursorMut<'_, P, Tag>, LinkError> {
        Ok(Position { at: Some(self.find(element)?), list: self })
    }

    /// Rotates the list until this very element is the first. O(1). It is an error if it is not in
    /// this list.
    #[inline]
    pub fn rotate_to(&mut self, element: &P::Target) -> Result<(), LinkError> {
        self.cursor_at_mut(element).map(|mut cursor| cursor.rotate_to_front())
    }
}

// `L` is always a reference, since only this module makes a position.
impl<P: Owner, Tag, L: Deref<Target = IntrusiveList<P, Tag>>> Position<L> {
    /// Moves toward the back. From the last element that is off the list, and from there it is the
    /// first.
    #[inline]
    pub fn move_next(&mut self) {
        self.at = self.beside(End::Back);
    }

    /// Moves toward the front. From the first element that is off the list, and from there it is
    /// the last.
    #[inline]
    pub fn move_prev(&mut self) {
        self.at = self.beside(End::Front);
    }

    /// Moves toward the back, and from the last element to the first.
    #[inline]
    pub fn move_next_wrapping(&mut self) {
        self.at = self.beside(End::Back).or(self.list.chain.first);
    }

    /// Moves toward the front, and from the first element to the last.
    #[inline]
    pub fn move_prev_wrapping(&mut self) {
        self.at = self.beside(End::Front).or(self.list.chain.last());
    }

    /// The place next to this one, toward `end`.
    #[inline(always)]
    fn beside(&self, end: End) -> Option<NonNull<Link>> {
        let chain = &self.list.chain;
        match (self.at, end) {
            // SAFETY: the link is in the chain (5).
            (Some(link), _) => unsafe { chain.beside(link, end) },
            (None, End::Back) => chain.first,
            (None, End::Front) => chain.last(),
        }
    }
}

impl<'a, P: Owner, Tag> Cursor<'a, P, Tag> {
    /// The element here.
    #[inline]
    #[must_use]
    pub fn current(&self) -> Option<&'a P::Target> {
        // SAFETY: it is the chain's own pointer (5).
        self.at.map(|link| unsafe { self.list.chain.element(link) })
    }
}

impl<P: Owner, Tag> CursorMut<'_, P, Tag> {
    /// The element here.
    #[inline]
    #[must_use]
    pub fn current(&self) -> Option<&P::Target> {
        Position { list: &*self.list, at: self.at }.current()
    }

    /// Takes out the element here, and moves to the next.
    #[inline]
    pub fn remove_current(&mut self) -> Option<P> {
        let link = self.at?;
        self.move_next();
        // SAFETY: it is the chain's own pointer (5), and the cursor has left it.
        Some(unsafe { self.list.chain.unlink(link) })
    }

    /// As [`remove_current`](Self::remove_current), but from the last element it moves to the first.
    #[inline]
    pub fn remove_current_wrapping(&mut self) -> Option<P> {
        self.remove_current().inspect(|_| self.at = self.at.or(self.list.chain.first))
    }

    /// Rotates the list until the element here is the first. Off the list, nothing changes.
    #[inline]
    pub fn rotate_to_front(&mut self) {
        if let Some(link) = self.at {
            // SAFETY: it is the chain's own pointer (5).
            unsafe { self.list.chain.rotate_to(link) }
        }
    }
}

impl<P: Owner<Target: Linked<Tag>>, Tag> CursorMut<'_, P, Tag> {
    /// Adds an element before this one, or off the list, at the back.
    #[inline]
    pub fn insert_before(&mut self, owner: P) -> Result<(), LinkError<P>> {
        match self.at {
            // SAFETY: it is the chain's own pointer (5).
            Some(link) => unsafe { self.list.link_beside(link, End::Front, owner) },
            None => self.list.push_back(owner),
        }
    }

    /// Adds an element after this one, or off the list, at the front.
    #[inline]
    pub fn insert_after(&mut self, owner: P) -> Result<(), LinkError<P>> {
        match self.at {
            // SAFETY: it is the chain's own pointer (5).
            Some(link) => unsafe { self.list.link_beside(link, End::Back, owner) },
            None => self.list.push_front(owner),
        }
    }
}

impl<L> fmt::Debug for Position<L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cursor").field("is_on_the_list", &self.at.is_some()).finish()
    }
}
