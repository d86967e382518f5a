//! `dlsym`, which gives a stand-in for a watched function, and never one of this library's exports for a
//! function that is not there.
//!
//! Invariant:
//! 1. For any other name the real `dlsym` is reached by a jump. It goes by its return address to search
//!    the caller's own libraries, or those after the caller.

use std::arch::naked_asm;
use std::ffi::{CStr, c_char, c_void};

use super::{Watched, stand_ins};
use crate::lookup::{self, Address};

/// Jumps to the function that [`choose`] gives, with the return address as a third argument.
#[unsafe(no_mangle)]
#[unsafe(naked)]
unsafe extern "C" fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void {
    naked_asm!(
        ".cfi_startproc",
        "sub rsp, 24",
        ".cfi_adjust_cfa_offset 24",
        "mov [rsp], rdi",
        "mov [rsp + 8], rsi",
        "call {choose}",
        "mov rdi, [rsp]",
        "mov rsi, [rsp + 8]",
        "add rsp, 24",
        ".cfi_adjust_cfa_offset -24",
        "mov rdx, [rsp]",
        "jmp rax",
        ".cfi_endproc",
        choose = sym choose,
    )
}

/// # Safety
///
/// As for `dlsym`.
unsafe extern "C" fn choose(library: *mut c_void, name: *const c_char) -> *const () {
    // SAFETY: the caller's promise.
    let name = unsafe { CStr::from_ptr(name) };
    // Whoever asks for the next function is an overlay, which this library must stay behind or ahead of.
    let is_for_overlay = || library == libc::RTLD_NEXT && lookup::anywhere(name).is_some();
    match Watched::named(name).is_none() || is_for_overlay() {
        true => lookup::real_dlsym() as _,
        false => find_watched as _,
    }
}

/// # Safety
///
/// As for `dlsym`.
unsafe extern "C" fn find_watched(
    library: *mut c_void,
    name: *const c_char,
    caller: usize,
) -> Option<Address> {
    // SAFETY: the caller's promise.
    let (watched, found) = unsafe {
        let name = CStr::from_ptr(name);
        (Watched::named(name)?, lookup::in_library(library, name)?)
    };
    let behind_ours = || {
        let name = watched.name();
        let near = || (library == libc::RTLD_DEFAULT).then(|| lookup::near(caller, name))?;
        // The last try leaves the error that `dlerror` must tell of.
        lookup::next(name).or_else(near).or_else(|| lookup::next(name))
    };
    let real = if lookup::is_ours(found) { behind_ours()? } else { found };
    Some(stand_ins::of(watched, real))
}
