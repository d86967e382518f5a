//! Bytes for an allocator that manages a range which it is given.

use std::ptr::NonNull;

use crate::trace::room::ask;

/// Untouched memory from the system, so that a peer pays only for the pages it uses, as Keel does.
#[derive(Default)]
pub struct Arena(Vec<u8>);

impl Arena {
    /// Its first `bytes`. It grows if it must, which ends every earlier range.
    pub fn first(&mut self, bytes: usize) -> Option<NonNull<[u8]>> {
        if bytes > self.0.capacity() {
            let room = bytes.max(self.0.capacity().saturating_mul(2));
            self.0 = Vec::new();
            ask(|| self.0.try_reserve_exact(room)).ok()?;
        }
        let start = NonNull::new(self.0.as_mut_ptr()).expect("a vector's pointer is not null");
        Some(NonNull::slice_from_raw_parts(start, bytes))
    }
}
