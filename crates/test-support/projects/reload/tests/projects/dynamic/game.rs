//! Passes blocks between its own allocator, its engine's, std's and that of a library that it loads.

use std::alloc::{GlobalAlloc, Layout};
use std::env;
use std::ffi::CString;
use std::sync::Arc;

use engine::GlobalHeap;
use engine::mem_defrag::Heap;
use libloading::{Library, library_filename};

#[global_allocator]
static HEAP: GlobalHeap = GlobalHeap::new();

fn main() {
    pass_blocks();
    zero_blocks_between_others();
    drop_a_heap_of_a_scripts_values();
}

/// The system's blocks end where they were asked to, and not at the end of a size class.
fn zero_blocks_between_others() {
    for len in 1..=80 {
        let mut blocks = vec![vec![1u8; len]; 64];
        for block in blocks.iter_mut().step_by(2) {
            *block = Vec::new();
            // SAFETY: the layout is not empty, and the block is the global allocator's and is written.
            *block = unsafe {
                Vec::from_raw_parts(HEAP.alloc_zeroed(Layout::array::<u8>(len).unwrap()), len, len)
            };
        }
        assert!((0..).zip(blocks).all(|(at, block)| block == vec![at % 2; len]), "{len} bytes");
    }
}

/// The script shares the engine's Keel, but the destructor of its type is in its own code.
fn drop_a_heap_of_a_scripts_values() {
    let path = env::current_exe().unwrap().with_file_name(library_filename("script"));
    let (mut heaps, value) = ([Heap::new(), Heap::new()], Arc::new(()));
    // SAFETY: it is the tests' own library, and this is the type that it gives the function.
    unsafe {
        let script = Library::new(path).unwrap();
        let store = *script.get::<fn(&mut Heap, Arc<()>)>("store").unwrap();
        heaps.iter_mut().for_each(|heap| store(heap, value.clone()));
        heaps[0] = Heap::new();
        assert_eq!(Arc::strong_count(&value), 2);
    }
    heaps[1].alloc(value.clone());
    drop(heaps);
    assert!(Arc::strong_count(&value) <= 2);
}

fn pass_blocks() {
    // SAFETY: it is the tests' own library, and this is the type that it gives the function.
    let plugin = unsafe { Library::new(env::args().nth(1).unwrap()) }.unwrap();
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
