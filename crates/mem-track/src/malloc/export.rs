//! The symbols that replace C's.
//!
//! They are in a macro because a program that has them is changed by them: only the crate that means
//! to replace `malloc` may define them.

/// Defines C's allocation functions, and one of the unwinder's. `$thread` gives the calling thread's `&Thread`.
#[doc(hidden)]
#[macro_export]
macro_rules! __export_malloc {
    ($thread:expr) => {
        $crate::__export_malloc! {
            $thread;
            fn malloc(size: usize) -> *mut u8 = malloc(size);
            fn calloc(count: usize, size: usize) -> *mut u8 = calloc(count, size);
            fn realloc(block: *mut u8, size: usize) -> *mut u8 = realloc(block, size);
            fn reallocarray(block: *mut u8, count: usize, size: usize) -> *mut u8 =
                reallocarray(block, count, size);
            fn aligned_alloc(align: usize, size: usize) -> *mut u8 = aligned_alloc(align, size);
            fn memalign(align: usize, size: usize) -> *mut u8 = memalign(align, size);
            fn posix_memalign(result: *mut *mut u8, align: usize, size: usize) -> ::std::ffi::c_int =
                posix_memalign(result, align, size);
            fn valloc(size: usize) -> *mut u8 = valloc(size);
            fn pvalloc(size: usize) -> *mut u8 = pvalloc(size);
            fn free(block: *mut u8) -> () = free(block);
            fn cfree(block: *mut u8) -> () = free(block);
            fn free_sized(block: *mut u8, _size: usize) -> () = free(block);
            fn free_aligned_sized(block: *mut u8, _align: usize, _size: usize) -> () = free(block);
            fn malloc_usable_size(block: *mut u8) -> usize = malloc_usable_size(block);
            fn malloc_trim(_pad: usize) -> ::std::ffi::c_int = malloc_trim();
            fn _Unwind_Find_FDE(address: usize, bases: *mut u8) -> *mut u8 =
                find_unwind_entry(address, bases);
        }
    };
    (
        $thread:expr;
        $(fn $name:ident($($parameter:ident: $type:ty),*) -> $result:ty =
            $call:ident($($argument:ident),*);)*
    ) => {$(
        #[unsafe(no_mangle)]
        #[allow(unused_unsafe, clippy::unused_unit, reason = "one body serves every function")]
        unsafe extern "C" fn $name($($parameter: $type),*) -> $result {
            let thread = $thread;
            // SAFETY: the caller keeps C's rules for this function, which are the call's.
            unsafe { ::mem_track::internal::malloc::$call(thread, $($argument),*) }
        }
    )*};
}
