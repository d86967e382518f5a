//! Finds the functions that this library hides, by having the same names.
//!
//! Invariants:
//! 1. `DLSYM` is 0 or the C library's `dlsym`.
//! 2. A library in which a [`Hidden`] function was found is never unloaded.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::mem::{self, MaybeUninit};
use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// A function's.
pub(crate) type Address = NonZeroUsize;
type Dlsym = unsafe extern "C" fn(*mut c_void, *const c_char) -> usize;

static DLSYM: AtomicUsize = AtomicUsize::new(0);

pub(crate) fn real_dlsym() -> Dlsym {
    /// The present one, and the first of x86-64 and of AArch64.
    const VERSIONS: [&CStr; 3] = [c"GLIBC_2.34", c"GLIBC_2.2.5", c"GLIBC_2.17"];
    // SAFETY: the strings end in zeroes, and invariant 1.
    unsafe {
        if DLSYM.load(Relaxed) == 0 {
            let find = |place| {
                let of = |it: &CStr| libc::dlvsym(place, c"dlsym".as_ptr(), it.as_ptr()).addr();
                VERSIONS.into_iter().map(of).find(|&address| address != 0)
            };
            // If only another library needs this one, glibc comes ahead of it.
            let found = find(libc::RTLD_NEXT).or_else(|| find(libc::RTLD_DEFAULT));
            DLSYM.store(found.expect("glibc has dlsym"), Relaxed);
        }
        mem::transmute::<usize, Dlsym>(DLSYM.load(Relaxed))
    }
}

/// What `dlsym` gives this library. It sets `dlerror` as that does.
///
/// # Safety
///
/// `library` is a handle that `dlsym` takes.
#[inline(never)]
pub(crate) unsafe fn in_library(library: *mut c_void, name: &CStr) -> Option<Address> {
    // SAFETY: the caller's promise. `dlsym` goes by its return address, so this must be no tail call.
    Address::new(std::hint::black_box(unsafe { real_dlsym()(library, name.as_ptr()) }))
}

/// The function that the whole program would see, if this library were not there.
pub(crate) fn next(name: &CStr) -> Option<Address> {
    // SAFETY: that is a handle.
    unsafe { in_library(libc::RTLD_NEXT, name) }
}

fn describe(address: usize) -> Option<libc::Dl_info> {
    let mut found = MaybeUninit::uninit();
    // SAFETY: the call takes any address, and fills `found` unless it gives 0.
    unsafe { (libc::dladdr(address as _, found.as_mut_ptr()) != 0).then(|| found.assume_init()) }
}

pub(crate) fn is_ours(address: Address) -> bool {
    let base = |address| describe(address).map(|found| found.dli_fbase);
    base(address.get()) == base((&raw const DLSYM).addr())
}

/// Looks in a loaded library and in those that it needs.
///
/// # Safety
///
/// `path` ends in a zero.
unsafe fn under_path(path: *const c_char, name: &CStr) -> Option<Address> {
    // SAFETY: the caller's promise, and the handle is used only while it is open.
    unsafe {
        let library = libc::dlopen(path, libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        let find = || (in_library(library, name), libc::dlclose(library)).0;
        (!library.is_null()).then(find)?.filter(|&found| !is_ours(found))
    }
}

/// Looks in the library that has the code at `caller`, and in those that it needs.
#[cfg(target_arch = "x86_64")]
pub(crate) fn near(caller: usize, name: &CStr) -> Option<Address> {
    // SAFETY: the path is the loader's, of a library whose code is running.
    unsafe { under_path(describe(caller)?.dli_fname, name) }
}

/// Looks in every library, also in those that were loaded for one user alone. It calls no `malloc` but
/// the loader's, since memory may have run out.
pub(crate) fn anywhere(name: &CStr) -> Option<Address> {
    struct Search {
        to_skip: usize,
        path: [c_char; libc::PATH_MAX as usize + 1],
    }

    /// No library may be opened from in here, so this only copies one's path.
    unsafe extern "C" fn copy_path(
        image: *mut libc::dl_phdr_info,
        _: usize,
        search: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader describes an image, and passes on the pointer given below. The last byte of
        // the path stays 0.
        unsafe {
            let search = &mut *search.cast::<Search>();
            let Some(to_skip) = search.to_skip.checked_sub(1) else {
                libc::strncpy(search.path.as_mut_ptr(), (*image).dlpi_name, search.path.len() - 1);
                return 1;
            };
            search.to_skip = to_skip;
        }
        0
    }

    let in_nth = |to_skip| {
        let mut search = Search { to_skip, path: [0; _] };
        // SAFETY: `copy_path` takes a `Search`, and leaves a path that ends in a zero.
        unsafe {
            (libc::dl_iterate_phdr(Some(copy_path), (&raw mut search).cast()) != 0)
                .then(|| under_path(search.path.as_ptr(), name))
        }
    };
    // The first image is the executable.
    (1..).map_while(in_nth).flatten().next()
}

/// Keeps a function's library loaded (2), and leaves `dlerror` nothing of the search for it.
pub(crate) fn keep(function: Option<Address>) -> Option<Address> {
    // SAFETY: the path is the loader's, and the handle is never closed.
    unsafe {
        if let Some(found) = function.and_then(|function| describe(function.get())) {
            libc::dlopen(found.dli_fname, libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        }
        libc::dlerror();
    }
    function
}

/// A function of another library's, which is looked for until it has been found.
pub(crate) struct Hidden {
    pub(crate) name: &'static CStr,
    found: AtomicUsize,
}

impl Hidden {
    pub(crate) const fn new(name: &'static CStr) -> Self {
        Self { name, found: AtomicUsize::new(0) }
    }

    pub(crate) fn get_or_find(
        &self,
        find: impl FnOnce(&CStr) -> Option<Address>,
    ) -> Option<Address> {
        Address::new(self.found.load(Relaxed)).or_else(|| {
            keep(find(self.name)).inspect(|found| self.found.store(found.get(), Relaxed))
        })
    }
}

/// A function's name as a C string.
macro_rules! c_name {
    ($name:ident) => {
        match std::ffi::CStr::from_bytes_with_nul(concat!(stringify!($name), "\0").as_bytes()) {
            Ok(name) => name,
            Err(_) => unreachable!(),
        }
    };
}
pub(crate) use c_name;
