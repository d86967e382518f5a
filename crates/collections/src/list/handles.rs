//! The calls that give and take handles. The parent module's invariant holds.

use mem_alloc::api::{Allocator, Global};
use mem_alloc::internal::{Address, or_panic};

use super::List;
use super::chain::{Chain, Link, Node, value_of};
use super::nodes::{Handle, Handles};
use crate::ReserveError;

/// A [`List`] that gives a [`Handle`] for any value, by which that can be read, moved or removed in
/// O(1). A handle whose value has left finds nothing, and nor does one of another list, in release
/// builds too.
///
/// With a map from keys to handles, it is a cache whose rule of eviction is yours. This one evicts
/// what was least recently used, which [`LruCache`](crate::LruCache) does faster:
///
/// ```
/// use collections::FixedMap;
/// use collections::list::{Handle, HandleList};
///
/// struct Cache {
///     recent: HandleList<(u32, String)>,
///     places: FixedMap<u32, Handle>,
/// }
///
/// impl Cache {
///     fn get_or_load(&mut self, key: u32, load: impl FnOnce() -> String) -> &str {
///         if let Some(&handle) = self.places.get(&key) {
///             return &self.recent.move_to_back(handle).unwrap().1;
///         }
///         if self.places.is_full() {
///             self.places.remove(&self.recent.pop_front().unwrap().0);
///         }
///         self.places.insert(key, self.recent.push_back_handle((key, load())));
///         &self.recent.back().unwrap().1
///     }
/// }
///
/// let mut cache = Cache { recent: HandleList::with_handles(), places: FixedMap::with_capacity(2) };
/// for key in [1, 2, 1, 3] {
///     cache.get_or_load(key, || format!("texture {key}"));
/// }
/// assert!(cache.recent.iter().map(|(key, _)| *key).eq([1, 3]));
/// ```
///
/// # What handles cost
///
/// - A node is 8 bytes larger. One whose value leaves is kept for a later value, until the list is
///   cleared or dropped, or [frees its spare nodes](List::free_spare_nodes).
/// - Values that go to another list, by a split, an append or a splice, lose their handles. So do
///   the copies in a clone. A cursor gives new ones. The values that stay keep theirs.
/// - A split moves the values that leave into new nodes. It takes time in proportion to their
///   number, and panics with nothing changed if the allocator refuses.
pub type HandleList<T, A = Global> = List<T, A, Handles>;

impl<T> HandleList<T> {
    /// An empty list that gives handles, on the global allocator.
    #[must_use]
    pub fn with_handles() -> Self {
        Self::with_handles_in(Global)
    }
}

impl<T, A: Allocator> HandleList<T, A> {
    /// An empty list that gives handles, on `allocator`. Does not allocate.
    #[must_use]
    pub fn with_handles_in(allocator: A) -> Self {
        Self::empty_in(allocator)
    }

    /// Adds a value at the front, and returns its handle. Panics if the allocator refuses.
    #[inline]
    #[track_caller]
    pub fn push_front_handle(&mut self, value: T) -> Handle {
        or_panic(self.try_push_front_handle(value))
    }

    /// As [`push_front_handle`](Self::push_front_handle), but a refusal gives the value back.
    #[inline]
    pub fn try_push_front_handle(&mut self, value: T) -> Result<Handle, ReserveError<T>> {
        // SAFETY: the head is the place after `None`, and the new node is in the chain.
        unsafe { self.try_insert(None, value, self.chain.head).map(|node| self.nodes.handle(node)) }
    }

    /// Adds a value at the back, and returns its handle. Panics if the allocator refuses.
    #[inline]
    #[track_caller]
    pub fn push_back_handle(&mut self, value: T) -> Handle {
        or_panic(self.try_push_back_handle(value))
    }

    /// As [`push_back_handle`](Self::push_back_handle), but a refusal gives the value back.
    #[inline]
    pub fn try_push_back_handle(&mut self, value: T) -> Result<Handle, ReserveError<T>> {
        // SAFETY: `None` is the place after the tail, and the new node is in the chain.
        unsafe { self.try_insert(self.chain.tail, value, None).map(|node| self.nodes.handle(node)) }
    }

    /// The handle of the first value.
    #[inline]
    pub fn front_handle(&self) -> Option<Handle> {
        self.cursor_front().handle()
    }

    /// The handle of the last value.
    #[inline]
    pub fn back_handle(&self) -> Option<Handle> {
        self.cursor_back().handle()
    }

    /// The handle of the value after this one. `None` at the back, or if it is not in this list.
    #[inline]
    pub fn next_handle(&self, handle: Handle) -> Option<Handle> {
        let node = self.find(handle)?;
        // SAFETY: the node is in the chain, and so is whatever is beside it.
        unsafe { self.chain.after(Some(node)).map(|node| self.nodes.handle(node)) }
    }

    /// The handle of the value before this one. `None` at the front, or if it is not in this list.
    #[inline]
    pub fn previous_handle(&self, handle: Handle) -> Option<Handle> {
        let node = self.find(handle)?;
        // SAFETY: the node is in the chain, and so is whatever is beside it.
        unsafe { self.chain.before(Some(node)).map(|node| self.nodes.handle(node)) }
    }

    /// The handle's value.
    #[inline]
    pub fn get(&self, handle: Handle) -> Option<&T> {
        // SAFETY: the node is in the chain, and the result borrows the list.
        self.find(handle).map(|node| unsafe { value_of(node).as_ref() })
    }

    /// The handle's value, mutably.
    #[inline]
    pub fn get_mut(&mut self, handle: Handle) -> Option<&mut T> {
        // SAFETY: the node is in the chain, and the result borrows the list.
        self.find(handle).map(|node| unsafe { value_of(node).as_mut() })
    }

    /// Removes the handle's value.
    #[inline]
    pub fn remove(&mut self, handle: Handle) -> Option<T> {
        let node = self.find(handle)?;
        // SAFETY: the node is in the chain, between those two places.
        Some(unsafe {
            self.take(self.chain.before(Some(node)), node, self.chain.after(Some(node)))
        })
    }

    /// Makes the handle's value the first, and lends it.
    #[inline]
    pub fn move_to_front(&mut self, handle: Handle) -> Option<&mut T> {
        // SAFETY: the node is in the chain, and the head is the place after `None`.
        Some(unsafe { self.relink(self.find(handle)?, |chain| [None, chain.head]) })
    }

    /// Makes the handle's value the last, and lends it.
    #[inline]
    pub fn move_to_back(&mut self, handle: Handle) -> Option<&mut T> {
        // SAFETY: the node is in the chain, and `None` is the place after the tail.
        Some(unsafe { self.relink(self.find(handle)?, |chain| [chain.tail, None]) })
    }

    /// Moves the handle's value to just before `anchor`'s, and lends it. Nothing moves unless both
    /// are in this list.
    #[inline]
    pub fn move_before(&mut self, handle: Handle, anchor: Handle) -> Option<&mut T> {
        let (node, next) = (self.find(handle)?, self.find(anchor)?);
        if *node == *next {
            return self.get_mut(handle);
        }
        // SAFETY: both nodes are in the chain, and the anchor stays in it.
        Some(unsafe { self.relink(node, |chain| [chain.before(Some(next)), Some(next)]) })
    }

    /// Moves the handle's value to just after `anchor`'s, and lends it. Nothing moves unless both
    /// are in this list.
    #[inline]
    pub fn move_after(&mut self, handle: Handle, anchor: Handle) -> Option<&mut T> {
        let (node, previous) = (self.find(handle)?, self.find(anchor)?);
        if *node == *previous {
            return self.get_mut(handle);
        }
        // SAFETY: both nodes are in the chain, and the anchor stays in it.
        Some(unsafe { self.relink(node, |chain| [Some(previous), chain.after(Some(previous))]) })
    }

    /// Rotates the list until the handle's value is the first, and lends it. O(1).
    #[inline]
    pub fn rotate_to(&mut self, handle: Handle) -> Option<&mut T> {
        let node = self.find(handle)?;
        // SAFETY: the node is in the chain.
        unsafe { self.chain.rotate_to(node) };
        self.front_mut()
    }

    /// Frees the nodes that are kept for later values, in time proportional to their number. Every
    /// handle that the list has given so far finds nothing afterwards.
    pub fn free_spare_nodes(&mut self) {
        self.nodes.renew();
        self.free_spares();
    }

    /// The handle's node, if that is in the chain.
    #[inline(always)]
    fn find(&self, handle: Handle) -> Link<T> {
        // SAFETY: `T` is our type of value.
        unsafe { self.nodes.find(handle) }
    }

    /// Takes a node out of the chain, and puts it between the two places that `gap` then gives.
    ///
    /// # Safety
    ///
    /// `node` is in the chain, and `gap` gives neighbours.
    #[inline(always)]
    unsafe fn relink(
        &mut self,
        node: Address<Node<T>>,
        gap: impl FnOnce(&Chain<T>) -> [Link<T>; 2],
    ) -> &mut T {
        let chain = &mut self.chain;
        // SAFETY: the caller's promise. No user code runs while the node is out.
        unsafe {
            chain.unlink(chain.before(Some(node)), chain.after(Some(node)));
            let [first, second] = gap(chain);
            chain.insert(first, Chain { head: Some(node), tail: Some(node), len: 1 }, second);
            value_of(node).as_mut()
        }
    }
}
