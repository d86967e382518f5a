//! Images on Unix.
//!
//! Invariant:
//! 1. A `Page` is a mapping of its own, which nothing else unmaps.

use core::ffi::c_void;
use core::mem::{ManuallyDrop, MaybeUninit};
use core::ptr::{self, NonNull};

pub(crate) fn executable() -> *const c_void {
    cfg_select! {
        any(target_os = "linux", target_os = "freebsd", target_os = "netbsd") => {
            /// The first image is the executable, and any result but 0 ends the search.
            unsafe extern "C" fn first(
                image: *mut libc::dl_phdr_info,
                _size: usize,
                headers: *mut c_void,
            ) -> libc::c_int {
                // SAFETY: the loader describes an image, and passes on the pointer given below.
                unsafe { headers.cast::<*const c_void>().write((*image).dlpi_phdr.cast()) };
                1
            }

            let mut headers = ptr::null::<c_void>();
            // SAFETY: `first` writes a pointer through its last argument.
            unsafe { libc::dl_iterate_phdr(Some(first), (&raw mut headers).cast()) };
            headers
        }
        target_vendor = "apple" => {
            // SAFETY: this is the signature in `crt_externs.h`, and the call only reads a pointer.
            unsafe extern "C" {
                safe fn _NSGetMachExecuteHeader() -> *const c_void;
            }
            _NSGetMachExecuteHeader()
        }
        _ => { ptr::null() }
    }
}

/// What the loader knows of an address.
fn describe(address: *const c_void) -> Option<libc::Dl_info> {
    let mut image = MaybeUninit::uninit();
    // SAFETY: the call takes any address, and fills `image` unless it gives 0.
    unsafe {
        (libc::dladdr(address.cast_mut(), image.as_mut_ptr()) != 0).then(|| image.assume_init())
    }
}

/// In a program that is linked statically, this may be 0 for every address.
pub(crate) fn image_of(address: *const c_void) -> usize {
    describe(address).map_or(0, |image| image.dli_fbase.addr())
}

#[cfg(feature = "std")]
pub(crate) fn is_exported_to_all(function: *const c_void) -> bool {
    let name = describe(function).map_or(ptr::null(), |image| image.dli_sname);
    // SAFETY: the name is a string of the loader's, and a null path opens the executable, which is
    // never unloaded.
    let find = || unsafe { libc::dlsym(libc::dlopen(ptr::null(), libc::RTLD_LAZY), name) };
    !name.is_null() && find().cast_const() == function
}

/// Has `handler` called when the caller's image is unloaded, or else when the process exits.
#[cfg(feature = "std")]
#[inline(always)]
pub(crate) fn at_unload(handler: extern "C" fn()) {
    // NetBSD does not tie the handler to its library, and would call it after that was unloaded.
    if !cfg!(target_os = "netbsd") {
        // SAFETY: the handler is a safe function.
        unsafe { libc::atexit(handler) };
    }
}

pub(crate) struct Page(NonNull<u8>);

impl Page {
    pub(crate) fn map_at(address: usize) -> Option<Self> {
        // Elsewhere a vacant address is granted when it is given as a hint.
        let exactly = cfg_select! {
            target_os = "freebsd" => { libc::MAP_FIXED | libc::MAP_EXCL }
            target_os = "netbsd" => { libc::MAP_TRYFIXED }
            _ => { 0 }
        };
        let (access, hint) =
            (libc::PROT_READ | libc::PROT_WRITE, ptr::without_provenance_mut(address));
        let flags = libc::MAP_PRIVATE | libc::MAP_ANON | exactly;
        // SAFETY: with these flags the kernel replaces no mapping.
        let start = unsafe { libc::mmap(hint, 1, access, flags, -1, 0) };
        let page = Self(NonNull::new(start).filter(|_| start != libc::MAP_FAILED)?.cast());
        (start == hint).then_some(page)
    }

    pub(crate) fn leak(self) -> NonNull<u8> {
        ManuallyDrop::new(self).0
    }
}

impl Drop for Page {
    fn drop(&mut self) {
        // SAFETY: invariant 1.
        unsafe { libc::munmap(self.0.as_ptr().cast(), 1) };
    }
}

/// The kernel reads a path where a load could fault, and needs no file descriptor for that.
pub(crate) fn peek(address: usize) -> Option<[u64; 2]> {
    let start = ptr::with_exposed_provenance::<[u64; 2]>(address);
    // SAFETY: the kernel checks the address. If it finds a path there, that page can be read, and
    // the words lie at its start.
    unsafe { (libc::access(start.cast(), libc::F_OK) == 0).then(|| start.read_volatile()) }
}
