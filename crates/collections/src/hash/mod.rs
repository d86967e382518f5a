//! hashbrown's tables, with a hasher that repeats from run to run.
//!
//! They are wrapped, not aliased, since hashbrown's `new` exists only for its own random hasher.

pub mod hash_map;
pub mod hash_set;
mod table;

pub use self::hash_map::HashMap;
pub use self::hash_set::HashSet;

/// A fast hasher with a fixed seed, so that a replayed game iterates in the same order.
///
/// Hashes may differ between platforms and versions: do not store them. Whoever chooses the keys
/// can make them collide, so **keys from the network** belong in a table with a secret seed:
///
/// ```
/// use collections::HashMap;
/// use std::hash::RandomState;
///
/// let mut players = HashMap::with_hasher(RandomState::new());
/// players.insert("name from a packet", 7);
/// ```
pub type DefaultHashBuilder = foldhash::fast::FixedState;
