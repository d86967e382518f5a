//! What the arenas share: a cursor, the `Allocator` calls on it, and the typed calls on those.
//!
//! An arena only says where more room comes from, by implementing [`Arena`].

pub(crate) mod allocator;
mod arena_box;
mod cursor;
mod methods;
pub(crate) mod values;

use core::alloc::Layout;

pub use arena_box::ArenaBox;
pub(crate) use cursor::Cursor;
pub(crate) use {allocator::impl_allocator, methods::arena_methods};

use crate::{AllocError, Cause};

/// A cursor and a source of room for it.
///
/// # Safety
///
/// `cursor` always gives the same cursor. Bytes that it has handed out stay valid, and are handed
/// out again only after they are freed through it or every borrow that could reach them has ended.
pub(crate) unsafe trait Arena {
    fn cursor(&self) -> &Cursor;

    /// Gives the cursor room for `layout`, where possible right after the room that it has.
    fn make_room(&self, layout: Layout) -> Result<(), Cause>;

    fn error(&self, cause: Cause, size: usize, align: usize) -> AllocError;
}
