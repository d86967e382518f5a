//! Passes blocks between its own allocator, its engine's, std's and that of a library that it loads.

use std::env;
use std::ffi::CString;

use engine_facade::GlobalHeap;

#[global_allocator]
static HEAP: GlobalHeap = GlobalHeap::new();

fn main() {
    // SAFETY: it is the tests' own library, and this is the type that it gives the function.
    let plugin = unsafe { libloading::Library::new(env::args().nth(1).unwrap()) }.unwrap();
    // SAFETY: as above.
    let append_to_each = unsafe { plugin.get::<fn(&mut [Vec<u8>], u8)>("append_to_each") }.unwrap();

    let lens = || (0..3000).chain([100_000, 20 << 20]);
    let mut blocks = Vec::from_iter(lens().map(|len| vec![7; len]));
    engine::replace_each(&mut blocks);
    blocks.iter_mut().for_each(|block| block.push(1));
    append_to_each(&mut blocks, 2);
    engine::replace_each(&mut blocks);
    for (block, len) in blocks.into_iter().zip(lens()) {
        // std's own code resizes the block, for the last byte.
        let block = CString::new(block).unwrap().into_bytes_with_nul();
        assert!(block[..len] == vec![7; len] && block[len..] == [1, 2, 0], "{len} bytes");
    }
    assert_eq!(HEAP.stats().used, 0);
}
