//! Names for the frames of C and C++, in the stacks of blocks from `malloc`.
//!
//! Invariant:
//! 1. The strings that the loader gives last while their library is loaded, and are copied at once.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::path::Path;
use std::ptr;

use super::calls::CodeLine;

/// `Dl_info`.
#[repr(C)]
struct Found {
    file: *const c_char,
    base: usize,
    symbol: *const c_char,
    start: usize,
}

type Demangle =
    unsafe extern "C" fn(*const c_char, *mut c_char, *mut usize, *mut c_int) -> *mut c_char;

unsafe extern "C" {
    fn dladdr(address: usize, found: *mut Found) -> c_int;
    fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void;
    fn free(block: *mut c_void);
}

/// Names an address in a stripped program as `addr2line` takes it: `libgame.so+0x1a2b`.
pub(super) fn by_offset(address: usize) -> Option<CodeLine> {
    let mut found = Found { file: ptr::null(), base: 0, symbol: ptr::null(), start: 0 };
    // SAFETY: the call takes any address and fills `found`, and invariant 1.
    let file = unsafe {
        (dladdr(address, &raw mut found) != 0 && !found.file.is_null())
            .then(|| CStr::from_ptr(found.file).to_string_lossy())?
    };
    let name = Path::new(&*file).file_name()?.display();
    // A return address lies just after its call.
    let function = format!("{name}+{:#x}", (address - found.base).saturating_sub(1));
    Some(CodeLine { function: Some(function), ..CodeLine::default() })
}

/// A C++ function's name as it is written. The C++ library does the work, so without one it is `None`.
pub(super) fn demangled(symbol: &str) -> Option<String> {
    let symbol = std::ffi::CString::new(symbol).ok().filter(|_| symbol.starts_with("_Z"))?;
    // SAFETY: this is the function's signature in the C++ ABI. With no buffer it gives null or a string
    // from `malloc`.
    unsafe {
        let function = dlsym(ptr::null_mut(), c"__cxa_demangle".as_ptr());
        let demangle = std::mem::transmute::<*mut c_void, Option<Demangle>>(function)?;
        let text = demangle(symbol.as_ptr(), ptr::null_mut(), ptr::null_mut(), &mut 0);
        let name = (!text.is_null()).then(|| CStr::from_ptr(text).to_string_lossy().into_owned());
        free(text.cast());
        name
    }
}
