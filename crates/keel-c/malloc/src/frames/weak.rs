//! Undoes the weak references that the loader has bound to this library's exports, where no other
//! library has the function. A program tests such a reference for null, to see whether it may call it.
//!
//! Invariants:
//! 1. The loader has relocated every image that it describes, so its tables are whole and its addresses
//!    absolute. The kernel's own image has no relocations.
//! 2. This runs as the library is loaded, before the program has started a thread.

use std::ffi::{c_int, c_void};
use std::{ptr, slice};

use libc::{Elf64_Rela, Elf64_Sym, dl_phdr_info};

use super::WATCHED;
use super::exports::EXPORTS;
use crate::lookup;

// From the ELF specification, and its supplement for x86-64.
const DT_SYMTAB: usize = 6;
const DT_RELA: usize = 7;
const DT_RELASZ: usize = 8;
const DT_RELACOUNT: usize = 0x6fff_fff9;
const STB_WEAK: u8 = 2;
const R_X86_64_GLOB_DAT: u32 = 6;
const PAGE: usize = 4096;

pub(crate) fn unbind_weak_references() {
    unsafe extern "C" fn each(image: *mut dl_phdr_info, _: usize, _: *mut c_void) -> c_int {
        // SAFETY: the loader describes an image.
        unsafe { unbind_in(&*image) };
        0
    }

    // SAFETY: `each` ignores the pointer.
    unsafe { libc::dl_iterate_phdr(Some(each), ptr::null_mut()) };
}

/// # Safety
///
/// The invariants hold of this image.
unsafe fn unbind_in(image: &dl_phdr_info) -> Option<()> {
    let base = image.dlpi_addr as usize;
    // SAFETY: invariant 1. The dynamic section is pairs of a tag and a value, up to a tag of 0.
    unsafe {
        let headers = slice::from_raw_parts(image.dlpi_phdr, image.dlpi_phnum.into());
        let segment = |kind| {
            let header = headers.iter().find(|header| header.p_type == kind)?;
            let start = base + header.p_vaddr as usize;
            Some(start..start + header.p_memsz as usize)
        };
        let dynamic = segment(libc::PT_DYNAMIC)?.start as *const [usize; 2];
        let entries = || (0..).map(|at| dynamic.add(at).read()).take_while(|entry| entry[0] != 0);
        let value = |tag| entries().find(|entry| entry[0] == tag).map(|entry| entry[1]);
        // The loader cannot make the addresses absolute in a dynamic section that is read-only.
        let address =
            |tag| value(tag).map(|address| if address < base { base + address } else { address });
        let (symbols, count) = (address(DT_SYMTAB)? as *const Elf64_Sym, value(DT_RELASZ)?);
        let table = address(DT_RELA).filter(|_| count != 0)? as *const Elf64_Rela;
        let relocations = slice::from_raw_parts(table, count / size_of::<Elf64_Rela>());
        // Those that name no symbol come first, and are most of them.
        for relocation in relocations.iter().skip(value(DT_RELACOUNT).unwrap_or(0)) {
            let slot = (base + relocation.r_offset as usize) as *mut usize;
            if relocation.r_info as u32 == R_X86_64_GLOB_DAT
                && let Some(at) = EXPORTS.iter().position(|&export| export as usize == slot.read())
                && (*symbols.add((relocation.r_info >> 32) as usize)).st_info >> 4 == STB_WEAK
                && lookup::keep(lookup::next(WATCHED[at].1)).is_none()
            {
                let sealed = segment(libc::PT_GNU_RELRO).unwrap_or(0..0);
                clear(
                    slot,
                    (sealed.start / PAGE..sealed.end / PAGE).contains(&(slot.addr() / PAGE)),
                );
            }
        }
    }
    Some(())
}

/// # Safety
///
/// `slot` is in an image's table of addresses, on a page that is read-only if it `is_sealed`.
unsafe fn clear(slot: *mut usize, is_sealed: bool) {
    let page = slot.map_addr(|address| address / PAGE * PAGE).cast();
    // SAFETY: the caller's promise and invariant 2.
    unsafe {
        let allow = |access| !is_sealed || libc::mprotect(page, PAGE, access) == 0;
        if allow(libc::PROT_READ | libc::PROT_WRITE) {
            slot.write(0);
            allow(libc::PROT_READ);
        }
    }
}
