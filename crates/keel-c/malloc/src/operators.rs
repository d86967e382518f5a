//! C++'s `new` and `delete`, in every form.
//!
//! A program may replace only the four plain ones, and C++ then has all the others call those. So here
//! they do too, by the name that the loader has bound. Rust can neither throw nor catch an exception.
//! So a `new` that fails is made again by the C++ library's own, which calls the `new_handler` and
//! throws. So is one that must not throw, and that from the start if the program has a `new` of its own.
//!
//! Invariant:
//! 1. Each name is the C++ ABI's for the signature beside it, and callers keep C++'s rules for that.

use std::ffi::CStr;
use std::mem::transmute;
use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use mem_track::internal::malloc as c;

use crate::lookup::{self, Address, Hidden};
use crate::thread::current;

/// A `const std::nothrow_t&`.
type NoThrow = *const u8;

/// The function that a name stands for in this process, which need not be ours.
macro_rules! bound {
    ($function:ident as $type:ty) => {{
        static BOUND: $type = $function;
        // The loader writes the address. A plain read would let the compiler take it for ours.
        ptr::read_volatile(&raw const BOUND)
    }};
}

type New = unsafe extern "C-unwind" fn(usize) -> *mut u8;
type NewAligned = unsafe extern "C-unwind" fn(usize, usize) -> *mut u8;
type Delete = unsafe extern "C" fn(*mut u8);
type DeleteAligned = unsafe extern "C" fn(*mut u8, usize);

/// Whether the program has replaced none of the forms of `new` that throw.
static IS_NEW_OURS: AtomicBool = AtomicBool::new(false);

/// Makes the look-ups that a `new` needs in order to succeed, as the library is loaded. Each takes the
/// loader's lock, whose holder may later be a plugin's constructor that waits for the calling thread.
pub(crate) fn prepare() {
    // SAFETY: each read is of a static.
    let forms = unsafe {
        [
            bound!(_Znwm as New) as usize,
            bound!(_Znam as New) as usize,
            bound!(_ZnwmSt11align_val_t as NewAligned) as usize,
            bound!(_ZnamSt11align_val_t as NewAligned) as usize,
        ]
    };
    match forms.into_iter().filter_map(Address::new).all(lookup::is_ours) {
        true => IS_NEW_OURS.store(true, Relaxed),
        false => WITHOUT_THROWING.iter().for_each(|form| _ = form.get_or_find(lookup::next)),
    }
}

fn of_cpp_library(function: &Hidden) -> Option<Address> {
    function.get_or_find(|name| lookup::next(name).or_else(|| lookup::anywhere(name)))
}

#[cold]
fn throwing(name: &'static CStr) -> Address {
    of_cpp_library(&Hidden::new(name)).unwrap_or_else(|| {
        eprintln!("keel: operator new: out of memory, with no C++ library to throw std::bad_alloc");
        std::process::abort()
    })
}

/// `operator new(size_t)`
#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn _Znwm(size: usize) -> *mut u8 {
    #[inline(never)]
    extern "C-unwind" fn slowly(size: usize) -> *mut u8 {
        match c::malloc(current(), size) {
            // SAFETY: invariant 1.
            null if null.is_null() => unsafe {
                transmute::<Address, New>(throwing(c"_Znwm"))(size)
            },
            block => block,
        }
    }

    current().try_allocate(size).map_or_else(|| slowly(size), |block| block.as_ptr())
}

/// `operator new(size_t, align_val_t)`
#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn _ZnwmSt11align_val_t(size: usize, align: usize) -> *mut u8 {
    let block = c::aligned_alloc(current(), align, size);
    if !block.is_null() {
        return block;
    }
    // The C++ library rounds the size up to the alignment, and older ones let that wrap.
    let (again, size) = (throwing(c"_ZnwmSt11align_val_t"), size.min(isize::MAX as usize));
    // SAFETY: invariant 1.
    unsafe { transmute::<Address, NewAligned>(again)(size, align) }
}

/// `operator delete(void*)`
#[unsafe(no_mangle)]
unsafe extern "C" fn _ZdlPv(block: *mut u8) {
    // SAFETY: invariant 1.
    unsafe { c::free(current(), block) }
}

/// `operator delete(void*, align_val_t)`
#[unsafe(no_mangle)]
unsafe extern "C" fn _ZdlPvSt11align_val_t(block: *mut u8, _align: usize) {
    // SAFETY: invariant 1.
    unsafe { c::free(current(), block) }
}

/// Defines forms that only call another.
macro_rules! forward {
    ($($abi:literal $name:ident($($parameter:ident: $type:ty),*) $(-> $result:ty)?
        = $target:ident($($argument:ident),*) as $kind:ty;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern $abi fn $name($($parameter: $type),*) $(-> $result)? {
            // SAFETY: invariant 1.
            unsafe { bound!($target as $kind)($($argument),*) }
        }
    )*};
}

forward! {
    // new[]
    "C-unwind" _Znam(size: usize) -> *mut u8 = _Znwm(size) as New;
    "C-unwind" _ZnamSt11align_val_t(size: usize, align: usize) -> *mut u8
        = _ZnwmSt11align_val_t(size, align) as NewAligned;
    // delete
    "C" _ZdlPvm(block: *mut u8, _size: usize) = _ZdlPv(block) as Delete;
    "C" _ZdlPvRKSt9nothrow_t(block: *mut u8, _tag: NoThrow) = _ZdlPv(block) as Delete;
    "C" _ZdlPvmSt11align_val_t(block: *mut u8, _size: usize, align: usize)
        = _ZdlPvSt11align_val_t(block, align) as DeleteAligned;
    "C" _ZdlPvSt11align_val_tRKSt9nothrow_t(block: *mut u8, align: usize, _tag: NoThrow)
        = _ZdlPvSt11align_val_t(block, align) as DeleteAligned;
    // delete[]
    "C" _ZdaPv(block: *mut u8) = _ZdlPv(block) as Delete;
    "C" _ZdaPvm(block: *mut u8, _size: usize) = _ZdaPv(block) as Delete;
    "C" _ZdaPvRKSt9nothrow_t(block: *mut u8, _tag: NoThrow) = _ZdaPv(block) as Delete;
    "C" _ZdaPvSt11align_val_t(block: *mut u8, align: usize)
        = _ZdlPvSt11align_val_t(block, align) as DeleteAligned;
    "C" _ZdaPvmSt11align_val_t(block: *mut u8, _size: usize, align: usize)
        = _ZdaPvSt11align_val_t(block, align) as DeleteAligned;
    "C" _ZdaPvSt11align_val_tRKSt9nothrow_t(block: *mut u8, align: usize, _tag: NoThrow)
        = _ZdaPvSt11align_val_t(block, align) as DeleteAligned;
}

/// Defines the forms of `new` that give null in place of an exception. With no C++ library there is
/// nothing to catch, and they allocate by themselves.
macro_rules! without_throwing {
    ($($name:ident($size:ident $(, $align:ident)?) = $allocate:ident;)*) => {
        /// Each form's place in `WITHOUT_THROWING`.
        #[allow(non_camel_case_types, clippy::enum_variant_names, reason = "the ABI's names")]
        enum Form {
            $($name,)*
        }

        static WITHOUT_THROWING: [Hidden; 4] = [$(Hidden::new(lookup::c_name!($name))),*];

        $(
            #[unsafe(no_mangle)]
            unsafe extern "C" fn $name($size: usize, $($align: usize,)? tag: NoThrow) -> *mut u8 {
                type Real = unsafe extern "C" fn(usize, $($align: usize,)? NoThrow) -> *mut u8;
                if IS_NEW_OURS.load(Relaxed) {
                    let block = c::$allocate(current(), $($align,)? $size);
                    if !block.is_null() {
                        return block;
                    }
                }
                match of_cpp_library(&WITHOUT_THROWING[Form::$name as usize]) {
                    // SAFETY: invariant 1.
                    Some(real) => unsafe { transmute::<Address, Real>(real)($size, $($align,)? tag) },
                    None => c::$allocate(current(), $($align,)? $size),
                }
            }
        )*
    };
}

without_throwing! {
    _ZnwmRKSt9nothrow_t(size) = malloc;
    _ZnamRKSt9nothrow_t(size) = malloc;
    _ZnwmSt11align_val_tRKSt9nothrow_t(size, align) = aligned_alloc;
    _ZnamSt11align_val_tRKSt9nothrow_t(size, align) = aligned_alloc;
}
