//! The default hasher, and hashbrown's tables with that hasher.
//!
//! The tables are wrapped, not aliased, since hashbrown's `new` exists only for its own random hasher.

mod crowding;
mod entry;
pub mod hash_map;
pub mod hash_set;
mod hasher;
mod reseed;
mod table;

pub use self::hash_map::HashMap;
pub use self::hash_set::HashSet;
pub use self::hasher::{DefaultHashBuilder, DefaultHasher};
