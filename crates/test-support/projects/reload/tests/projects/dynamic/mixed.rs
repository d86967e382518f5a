//! A host with a static std, which loads a library with a dynamic one.

use engine_facade::GlobalHeap;
use libloading::{Library, library_filename};

#[global_allocator]
static HEAP: GlobalHeap = GlobalHeap::new();

fn main() {
    let path = std::env::current_exe().unwrap().with_file_name(library_filename("script"));
    // SAFETY: it is the tests' own library, and this is the type that it gives the function.
    unsafe { Library::new(path).unwrap().get::<extern "C" fn() -> *mut u8>("allocate").unwrap()() };
}
