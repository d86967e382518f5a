//! The methods that follow from pushing, popping and iterating.
#![forbid(unsafe_code)]

use mem_alloc::api::Allocator;
use mem_alloc::internal::or_panic;

use super::SinglyList;
use crate::error::try_each;
use crate::{Rejected, ReserveError, SameAllocator, node};

impl<T, A: Allocator> SinglyList<T, A> {
    /// Whether there are no values.
    #[inline]
    pub const fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Adds a value at the front. Panics if the allocator refuses.
    #[inline]
    #[track_caller]
    pub fn push_front(&mut self, value: T) {
        or_panic(self.try_push_front(value));
    }

    /// Adds a value at the back. Panics if the allocator refuses.
    #[inline]
    #[track_caller]
    pub fn push_back(&mut self, value: T) {
        or_panic(self.try_push_back(value));
    }

    /// [`push_front`](Self::push_front), which lends the new value.
    #[inline]
    #[track_caller]
    #[must_use = "use `push_front` if the reference is not needed"]
    pub fn push_front_mut(&mut self, value: T) -> &mut T {
        or_panic(self.try_push_front_mut(value))
    }

    /// As [`push_front_mut`](Self::push_front_mut), but a refusal gives the value back.
    #[inline]
    pub fn try_push_front_mut(&mut self, value: T) -> Result<&mut T, ReserveError<T>> {
        self.try_push_front(value).map(|()| self.front_mut().expect("a value was just added"))
    }

    /// [`push_back`](Self::push_back), which lends the new value.
    #[inline]
    #[track_caller]
    #[must_use = "use `push_back` if the reference is not needed"]
    pub fn push_back_mut(&mut self, value: T) -> &mut T {
        or_panic(self.try_push_back_mut(value))
    }

    /// As [`push_back_mut`](Self::push_back_mut), but a refusal gives the value back.
    #[inline]
    pub fn try_push_back_mut(&mut self, value: T) -> Result<&mut T, ReserveError<T>> {
        self.try_push_back(value).map(|()| self.back_mut().expect("a value was just added"))
    }

    /// The first value.
    #[inline]
    pub fn front(&self) -> Option<&T> {
        self.iter().next()
    }

    /// The first value, mutably.
    #[inline]
    pub fn front_mut(&mut self) -> Option<&mut T> {
        self.iter_mut().next()
    }

    /// Whether any value equals `value`. O(n).
    pub fn contains(&self, value: &T) -> bool
    where
        T: PartialEq,
    {
        self.iter().any(|other| other == value)
    }

    /// Drops every value. O(n).
    pub fn clear(&mut self) {
        node::clear(self, Self::pop_front, |_| ());
    }

    /// Keeps only the values that `keep` accepts. O(n).
    pub fn retain(&mut self, mut keep: impl FnMut(&T) -> bool) {
        self.retain_mut(|value| keep(value));
    }

    /// Moves all of `other`'s values to the back, in O(1). Panics if the two are on
    /// different allocators.
    #[track_caller]
    pub fn append(&mut self, other: &mut Self)
    where
        A: SameAllocator,
    {
        if let Err(error) = self.try_append(other) {
            panic!("{error}");
        }
    }

    /// Adds values at the back. If the allocator refuses, the error has the rest. Takes
    /// time in proportion to their number.
    pub fn try_extend<I: IntoIterator<Item = T>>(
        &mut self,
        values: I,
    ) -> Result<(), ReserveError<Rejected<I>>> {
        try_each(values, |value| self.try_push_back(value))
    }

    /// As `clone`, but a refusal by the allocator is an error. O(n).
    pub fn try_clone(&self) -> Result<Self, ReserveError>
    where
        T: Clone,
        A: Clone,
    {
        let mut copy = Self::empty_in(self.allocator().clone());
        copy.try_extend(self.iter().cloned()).map_err(|error| error.without_value())?;
        Ok(copy)
    }
}
