//! What C, POSIX and glibc's manual promise of each function. Where they leave a choice, this makes
//! glibc's.
//!
//! A function that takes a block is unsafe for one reason: that must be null or a live block from here,
//! and is not used again once it has been freed or replaced.

use std::alloc::Layout;
use std::ffi::c_int;
use std::ptr::{self, NonNull};

use mem_alloc::internal::malloc::{ALIGN, EINVAL, ENOMEM, Thread, page_size, set_errno};

use super::{counted, is_counting};

#[cold]
fn fail(code: c_int) -> *mut u8 {
    set_errno(code);
    ptr::null_mut()
}

#[inline(always)]
fn or_no_memory(block: Option<NonNull<u8>>) -> *mut u8 {
    block.map_or_else(|| fail(ENOMEM), NonNull::as_ptr)
}

/// `align` is a power of two. Sizes above `PTRDIFF_MAX` have no layout, and so fail.
#[inline(always)]
fn allocate(thread: &Thread, size: usize, align: usize, is_zeroed: bool) -> Option<NonNull<u8>> {
    let layout = Layout::from_size_align(size, align.max(ALIGN)).ok()?;
    thread.try_allocate_as(layout, is_zeroed).or_else(|| match is_counting() {
        true => counted::allocate(thread, layout, is_zeroed),
        false => thread.allocate(layout, is_zeroed),
    })
}

/// A size of 0 gets a block of its own.
#[inline(always)]
pub fn malloc(thread: &Thread, size: usize) -> *mut u8 {
    // As a C function it cannot unwind, so the call to it is a jump, and the fast path needs no frame.
    #[inline(never)]
    extern "C" fn slowly(size: usize, thread: &Thread) -> *mut u8 {
        or_no_memory(allocate(thread, size, ALIGN, false))
    }

    thread.try_allocate(size).map_or_else(|| slowly(size, thread), NonNull::as_ptr)
}

/// Fails if the product overflows.
#[inline(always)]
pub fn calloc(thread: &Thread, count: usize, size: usize) -> *mut u8 {
    or_no_memory(count.checked_mul(size).and_then(|size| allocate(thread, size, ALIGN, true)))
}

/// Leaves `errno` as it was.
///
/// # Safety
///
/// See the module.
#[inline(always)]
pub unsafe fn free(thread: &Thread, block: *mut u8) {
    #[inline(never)]
    unsafe extern "C" fn slowly(block: NonNull<u8>, thread: &Thread) {
        // SAFETY: the caller's promise.
        unsafe { if is_counting() { counted::free(thread, block) } else { thread.free(block) } }
    }

    // SAFETY: the caller's promise.
    unsafe {
        if !thread.try_free(block)
            && let Some(block) = NonNull::new(block)
        {
            slowly(block, thread);
        }
    }
}

/// With a size of 0 it frees the block, and gives null.
///
/// # Safety
///
/// See the module.
#[inline(always)]
pub unsafe fn realloc(thread: &Thread, block: *mut u8, size: usize) -> *mut u8 {
    let Some(live) = NonNull::new(block) else { return malloc(thread, size) };
    // SAFETY: the caller's promise.
    unsafe {
        if size == 0 {
            free(thread, block);
            return ptr::null_mut();
        }
        or_no_memory(thread.try_resize(block, size).or_else(|| match is_counting() {
            true => counted::resize(thread, live, size),
            false => thread.resize(live, size),
        }))
    }
}

/// Fails, and keeps the block, if the product overflows.
///
/// # Safety
///
/// See the module.
pub unsafe fn reallocarray(thread: &Thread, block: *mut u8, count: usize, size: usize) -> *mut u8 {
    // SAFETY: the caller's promise.
    count
        .checked_mul(size)
        .map_or_else(|| fail(ENOMEM), |size| unsafe { realloc(thread, block, size) })
}

/// The alignment must be a power of two, and the size need not be a multiple of it.
#[inline]
pub fn aligned_alloc(thread: &Thread, align: usize, size: usize) -> *mut u8 {
    match align.is_power_of_two() {
        true => or_no_memory(allocate(thread, size, align, false)),
        false => fail(EINVAL),
    }
}

/// Rounds the alignment up to a power of two.
#[inline]
pub fn memalign(thread: &Thread, align: usize, size: usize) -> *mut u8 {
    aligned_alloc(thread, align.checked_next_power_of_two().unwrap_or(0), size)
}

/// Changes neither `errno` nor, if it fails, `result`.
///
/// # Safety
///
/// `result` may be written.
#[inline]
pub unsafe fn posix_memalign(
    thread: &Thread,
    result: *mut *mut u8,
    align: usize,
    size: usize,
) -> c_int {
    if !align.is_power_of_two() || align < size_of::<usize>() {
        return EINVAL;
    }
    let Some(block) = allocate(thread, size, align, false) else { return ENOMEM };
    // SAFETY: the caller's promise.
    unsafe { result.write(block.as_ptr()) };
    0
}

/// The block starts a page.
pub fn valloc(thread: &Thread, size: usize) -> *mut u8 {
    aligned_alloc(thread, page_size(), size)
}

/// The block is whole pages, and at least one.
pub fn pvalloc(thread: &Thread, size: usize) -> *mut u8 {
    valloc(thread, size.max(1).checked_next_multiple_of(page_size()).unwrap_or(usize::MAX))
}

/// All of these bytes may be written, and a `realloc` keeps them.
///
/// # Safety
///
/// See the module.
#[inline]
pub unsafe fn malloc_usable_size(thread: &Thread, block: *mut u8) -> usize {
    // SAFETY: the caller's promise.
    NonNull::new(block).map_or(0, |block| unsafe {
        let room = thread.room(block, "malloc_usable_size");
        is_counting().then(|| counted::size_of(block, room)).flatten().unwrap_or(room)
    })
}

/// Gives all free pages back, and says whether there were any.
pub fn malloc_trim(thread: &Thread) -> c_int {
    (thread.trim() != 0).into()
}
