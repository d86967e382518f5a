//! A Rust game whose C library's blocks count under its tags.
//!
//! It includes the source of `engine-facade`'s feature `malloc`, since turning that on would replace
//! `malloc` in every test of the workspace.

cfg_select! {
    all(target_os = "linux", target_env = "gnu", not(miri)) => {
        #[path = "../../../engine-facade/src/malloc.rs"]
        mod malloc;

        use std::hint::black_box;

        use mem_alloc::GlobalHeap;
        use mem_track::{Tag, Tracked};

        #[global_allocator]
        static HEAP: Tracked<GlobalHeap> = Tracked::new(GlobalHeap::new());

        fn main() {
            let (physics, before) = (Tag::new("physics"), HEAP.inner().stats().used);
            // SAFETY: each block is freed once, and the string ends in a zero.
            unsafe {
                // `strdup` calls `malloc` from inside the C library.
                let name = physics.scope(|| black_box(libc::strdup(black_box(c"crate".as_ptr()))));
                let bodies = physics.scope(|| black_box(libc::calloc(1000, 1000)));
                assert_eq!(physics.usage().live, 1_000_006);
                assert!(HEAP.inner().stats().used >= before + 1_000_000);

                let bodies = black_box(libc::realloc(bodies, 500)).expose_provenance();
                assert_eq!(physics.usage().live, 506);

                let free = move || libc::free(std::ptr::with_exposed_provenance_mut(bodies));
                std::thread::spawn(free).join().unwrap();
                libc::free(name.cast());
            }
            assert_eq!(physics.usage().live, 0);
            println!("ok");
        }
    }
    _ => {
        fn main() {}
    }
}
