//! hashbrown's tables, with a hasher that repeats from run to run.

use core::hash::Hash;

use hashbrown::TryReserveError;
use mem_alloc::api::{Allocator, Global};

use crate::error::{OrPanic, ReserveError, ReserveErrorKind};

/// A fast hasher with a fixed seed, so that a replayed game iterates in the same order.
///
/// Hashes may differ between platforms and versions: do not store them. Whoever chooses the keys
/// can make them collide, so **keys from the network** belong in a table with a secret seed:
///
/// ```
/// use collections::hashbrown::HashMap;
/// use mem_alloc::api::Global;
/// use std::hash::RandomState;
///
/// let mut players = HashMap::with_hasher_in(RandomState::new(), Global);
/// players.insert("name from a packet", 7);
/// ```
pub type DefaultHashBuilder = foldhash::fast::FixedState;

// The hasher is not a parameter of these aliases. If it were, `HashMap::new_in` would resolve to
// hashbrown's own, randomly seeded one whenever another crate turned on its `default-hasher`.

/// hashbrown's map on allocator `A`. An insert that grows it rehashes every entry.
///
/// Make one with [`NewIn`] or `default()`. For untrusted keys, see [`DefaultHashBuilder`].
pub type HashMap<K, V, A = Global> = hashbrown::HashMap<K, V, DefaultHashBuilder, A>;

/// hashbrown's set on allocator `A`. An insert that grows it rehashes every entry.
///
/// Make one with [`NewIn`] or `default()`. For untrusted keys, see [`DefaultHashBuilder`].
pub type HashSet<T, A = Global> = hashbrown::HashSet<T, DefaultHashBuilder, A>;

/// The constructors of [`HashMap`] and [`HashSet`].
pub trait NewIn<A>: Sized + sealed::Sealed {
    /// An empty table on `allocator`. Does not allocate.
    fn new_in(allocator: A) -> Self;

    /// An empty table with room for `capacity` entries, or an error if there is no such room.
    fn try_with_capacity_in(capacity: usize, allocator: A) -> Result<Self, ReserveError>;

    /// An empty table with room for `capacity` entries. Panics if there is no such room.
    #[track_caller]
    fn with_capacity_in(capacity: usize, allocator: A) -> Self {
        Self::try_with_capacity_in(capacity, allocator).or_panic()
    }
}

mod sealed {
    pub trait Sealed {}
}

macro_rules! impl_new_in {
    ($table:ident<$key:ident $(, $value:ident)?>) => {
        impl<$key, $($value,)? A: Allocator> sealed::Sealed for $table<$key, $($value,)? A> {}

        impl<$key: Eq + Hash, $($value,)? A: Allocator> NewIn<A> for $table<$key, $($value,)? A> {
            #[inline]
            fn new_in(allocator: A) -> Self {
                Self::with_hasher_in(DefaultHashBuilder::default(), allocator)
            }

            fn try_with_capacity_in(capacity: usize, allocator: A) -> Result<Self, ReserveError> {
                let mut table = <Self as NewIn<A>>::new_in(allocator);
                table.try_reserve(capacity).map_err(kind_of)?;
                Ok(table)
            }
        }
    };
}

impl_new_in!(HashMap<K, V>);
impl_new_in!(HashSet<T>);

fn kind_of(error: TryReserveError) -> ReserveErrorKind {
    match error {
        TryReserveError::CapacityOverflow => ReserveErrorKind::Overflow,
        TryReserveError::AllocError { layout } => ReserveErrorKind::Refused(layout),
    }
}
