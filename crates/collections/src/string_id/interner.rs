//! The table from IDs back to names.

use core::fmt;

use mem_alloc::api::{Allocator, Global};

use super::StringId;
use crate::{ChainedMap, DefaultHashBuilder, ReserveError, String};

/// Remembers the name of each [`StringId`], and refuses a second name with the same ID. Choose it
/// where names are loaded, and for logs and tools. Interning copies the name, and never rehashes.
/// Cloning and dropping take time in proportion to the names.
///
/// ```
/// use collections::{Interner, StringId};
///
/// let mut names = Interner::new();
/// let id = names.intern("textures/grass.png");
/// assert_eq!(id, StringId::new("textures/grass.png"));
/// assert_eq!(names.name(id), Some("textures/grass.png"));
/// ```
#[derive(Clone)]
pub struct Interner<A: Allocator = Global> {
    names: ChainedMap<StringId, String<A>, DefaultHashBuilder, A>,
}

/// Why a name was not interned. The interner is as it was.
#[derive(Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum InternError {
    /// Another name has this ID. [`Interner::name`] tells which.
    Collision(StringId),
    /// There is no room for the name.
    NoRoom(ReserveError),
}

impl Interner {
    /// An empty interner on the global allocator.
    #[must_use]
    pub fn new() -> Self {
        Self::new_in(Global)
    }
}

impl<A: Allocator> Interner<A> {
    /// An empty interner on `allocator`. Does not allocate.
    #[must_use]
    pub fn new_in(allocator: A) -> Self {
        Self { names: ChainedMap::new_in(allocator) }
    }

    /// The name that was interned with this ID.
    #[inline]
    pub fn name(&self, id: StringId) -> Option<&str> {
        self.names.get(&id).map(String::as_str)
    }

    /// The number of names.
    pub fn len(&self) -> usize {
        self.names.len()
    }

    /// Whether there are no names.
    pub fn is_empty(&self) -> bool {
        self.names.is_empty()
    }

    /// Every name with its ID, in an order that depends only on the calls made so far.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (StringId, &str)> {
        self.names.iter().map(|(&id, name)| (id, name.as_str()))
    }
}

impl<A: Allocator + Clone> Interner<A> {
    /// The ID of `name`, which is remembered if it is new. Takes time in proportion to its length.
    ///
    /// # Panics
    ///
    /// If another name has that ID, naming both, or if there is no room.
    #[track_caller]
    pub fn intern(&mut self, name: &str) -> StringId {
        match self.try_intern(name) {
            Ok(id) => id,
            Err(error @ InternError::Collision(id)) => {
                panic!("{error}: {:?} and {name:?}", self.names[&id])
            }
            Err(error) => panic!("{error}"),
        }
    }

    /// [`intern`](Self::intern), or an error.
    pub fn try_intern(&mut self, name: &str) -> Result<StringId, InternError> {
        let id = StringId::new(name);
        match self.name(id) {
            Some(known) if known == name => Ok(id),
            Some(_) => Err(InternError::Collision(id)),
            None => self.try_add(id, name).map(|()| id).map_err(InternError::NoRoom),
        }
    }

    fn try_add(&mut self, id: StringId, name: &str) -> Result<(), ReserveError> {
        let name = String::try_from_str_in(name, self.names.allocator().clone())?;
        self.names.try_insert(id, name).map(drop).map_err(|error| error.without_value())
    }
}

impl<A: Allocator + Default> Default for Interner<A> {
    fn default() -> Self {
        Self::new_in(A::default())
    }
}

impl<A: Allocator> fmt::Debug for Interner<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.names.fmt(f)
    }
}

impl fmt::Display for InternError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Collision(id) => write!(f, "two names have the string ID {id}"),
            Self::NoRoom(error) => error.fmt(f),
        }
    }
}

mem_alloc::internal::debug_as_display!(InternError);

impl core::error::Error for InternError {}

#[cfg(test)]
mod tests {
    use super::*;

    /// No two names are known to collide, so this files one under the other's ID.
    fn with_impostor() -> Interner {
        let mut names = Interner::new();
        names.try_add(StringId::new("orc"), "elf").unwrap();
        names
    }

    #[test]
    fn collision_is_an_error_that_keeps_the_first_name() {
        let (mut names, id) = (with_impostor(), StringId::new("orc"));
        assert_eq!(names.try_intern("orc"), Err(InternError::Collision(id)));
        assert_eq!((names.name(id), names.len()), (Some("elf"), 1));
    }

    #[test]
    #[should_panic = r#""elf" and "orc""#]
    fn collision_panics_with_both_names() {
        with_impostor().intern("orc");
    }
}
