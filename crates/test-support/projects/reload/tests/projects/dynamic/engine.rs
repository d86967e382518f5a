//! Stands for an engine that is linked dynamically, and so makes its game link std that way.

pub use engine_facade::*;

/// Frees each block with std's own allocator, and makes another.
#[inline(never)]
pub fn replace_each(blocks: &mut [Vec<u8>]) {
    blocks.iter_mut().for_each(|block| *block = block.to_vec());
}
