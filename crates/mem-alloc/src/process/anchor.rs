//! The one page that every copy of Keel in a process can find.
//!
//! An executable exports no symbols, and a library's go with it, so the copies cannot meet by name.
//! They meet by address. Each works out the same few *places*, looks for the anchor in all of them,
//! and if it is in none, maps it at the first that is vacant. A copy does this as it is loaded, and
//! the system loads one library at a time, so no two make an anchor at once.
//!
//! Invariants:
//! 1. A page that begins with `signature` of its own address is the anchor of this build of Keel.
//! 2. The anchor is never unmapped, and all zeroes are a valid one.

// These atomics hand over no data, but for the chain's, so they stay core's under loom.
#[cfg(not(target_has_atomic = "64"))]
use core::sync::atomic::AtomicU32 as Counter;
#[cfg(target_has_atomic = "64")]
use core::sync::atomic::AtomicU64 as Counter;
use core::sync::atomic::Ordering::{AcqRel, Acquire};
use core::sync::atomic::{AtomicBool, AtomicPtr, AtomicU8, AtomicU32};
use core::{iter, ptr};

use crate::os::image;

/// Copies that were built from the same source by the same compiler have the same number.
const BUILD: u64 = match u64::from_str_radix(env!("KEEL_BUILD"), 10) {
    Ok(build) => build,
    Err(_) => panic!("the build script gives a number"),
};

/// There is one place in each zone. The zones are far from where systems put executables, heaps
/// and stacks, and from the sanitizers' readable shadow memory. The first two fit in the 39 bits
/// that many Arm kernels have, above what macOS keeps for its GPU.
#[cfg(target_pointer_width = "64")]
const ZONES: [usize; 4] = [0x72 << 32, 0x76 << 32, 0x2a00 << 32, 0x3b00 << 32];
#[cfg(not(target_pointer_width = "64"))]
const ZONES: [usize; 4] = [0x2a << 24, 0x3b << 24, 0x1c << 24, 0x6a << 24];
const ZONE_BYTES: usize = 1 << if usize::BITS >= 64 { 32 } else { 24 };
/// Windows maps at multiples of this, and no system has larger pages.
const PLACE_ALIGN: usize = 64 << 10;

/// What an empty container can point to in place of a table.
pub type Zeroes = [u64; 4];

/// Zeroes that stay where they are after this copy of Keel is unloaded, as no constant does.
#[inline]
#[must_use]
pub fn lasting_zeroes() -> &'static Zeroes {
    &Anchor::get().zeroes
}

/// Whether huge pages are allowed, for every copy. It starts as 0.
pub(crate) fn huge_page_switch() -> &'static AtomicU8 {
    &Anchor::get().huge_page_switch
}

/// The same layout whatever the features, since copies may differ in those.
#[repr(C)]
pub(super) struct Anchor {
    signature: [u64; 2],
    zeroes: Zeroes,
    /// How many identities have been given out.
    pub(super) identities: Counter,
    /// How many heaps have been made. They count apart, since their handles have room for 32 bits.
    pub(super) heaps: AtomicU32,
    /// The first link of the chain of process-wide values.
    pub(super) values: AtomicPtr<()>,
    /// Whether a copy has been loaded whose std lies in another library.
    pub(super) saw_dynamic_std: AtomicBool,
    huge_page_switch: AtomicU8,
}

/// The anchor where nothing is loaded at run time, and where the system grants no place.
static OWN: Anchor = Anchor {
    signature: [0; 2],
    zeroes: [0; _],
    identities: Counter::new(0),
    heaps: AtomicU32::new(0),
    values: AtomicPtr::new(ptr::null_mut()),
    saw_dynamic_std: AtomicBool::new(false),
    huge_page_switch: AtomicU8::new(0),
};
static FOUND: AtomicPtr<Anchor> = AtomicPtr::new(ptr::null_mut());

image::on_load!(|| _ = Anchor::get());

impl Anchor {
    #[inline]
    pub(super) fn get() -> &'static Self {
        // SAFETY: the pointer is null or an anchor's, which lasts (2).
        unsafe { FOUND.load(Acquire).as_ref() }.unwrap_or_else(Self::find)
    }

    #[cold]
    fn find() -> &'static Self {
        let anchor = ptr::from_ref(Self::meet(places(BUILD)).unwrap_or(&OWN)).cast_mut();
        let first = FOUND.compare_exchange(ptr::null_mut(), anchor, AcqRel, Acquire);
        // SAFETY: each pointer is an anchor's, which lasts (2).
        unsafe { &*first.err().unwrap_or(anchor) }
    }

    /// Every place is looked at, since one that was taken when the anchor was made may be vacant now.
    fn meet(places: [usize; ZONES.len()]) -> Option<&'static Self> {
        let vacant = places.map(image::Page::map_at);
        let taken = iter::zip(places, &vacant).filter(|(_, page)| page.is_none());
        let mut taken = taken.map(|(place, _)| place);
        if let Some(place) = taken.find(|&place| image::peek(place) == Some(signature(place))) {
            // SAFETY: this is the anchor (1), whose maker exposed it, and it lasts (2).
            return Some(unsafe { &*ptr::with_exposed_provenance(place) });
        }
        let page = vacant.into_iter().flatten().next()?.leak();
        // SAFETY: the page is new, so it is ours and all zeroes, which are an anchor (2).
        unsafe {
            page.cast().write(signature(page.expose_provenance().get()));
            Some(page.cast().as_ref())
        }
    }
}

fn signature(place: usize) -> [u64; 2] {
    [image::PEEKABLE, BUILD ^ place as u64]
}

/// The places follow the executable's address, so that they are as hard to guess as that is.
fn places(build: u64) -> [usize; ZONES.len()] {
    const GOLDEN: u64 = 0x9E37_79B9_7F4A_7C15;
    let mixed = (image::executable().addr() as u64 ^ build).wrapping_mul(GOLDEN) >> u32::BITS;
    ZONES.map(|zone| zone + mixed as usize % (ZONE_BYTES / PLACE_ALIGN) * PLACE_ALIGN)
}

#[cfg(all(test, any(unix, windows), not(miri)))]
mod tests {
    use super::*;

    #[test]
    fn a_second_copy_finds_the_anchor_of_the_first() {
        assert!(ptr::eq(Anchor::meet(places(BUILD)).unwrap(), Anchor::get()));
    }

    #[test]
    #[cfg_attr(any(asan, tsan), ignore = "a sanitizer leaves only some of the places vacant")]
    fn the_anchor_is_found_past_a_strangers_page_also_after_that_is_gone() {
        let places = places(!BUILD);
        let stranger = image::Page::map_at(places[0]).unwrap();
        let made = Anchor::meet(places).unwrap();
        assert!(places[1..].contains(&ptr::from_ref(made).addr()));
        assert!(ptr::eq(Anchor::meet(places).unwrap(), made));
        drop(stranger);
        assert!(ptr::eq(Anchor::meet(places).unwrap(), made));
        assert!(image::Page::map_at(places[0]).is_some(), "looking left a page behind");
    }

    #[test]
    fn a_place_that_cannot_be_read_is_passed_over() {
        let reserved = crate::Virtual::new(PLACE_ALIGN);
        let place = crate::backing::sealed::Sealed::span(&reserved).base().addr().get();
        assert!(Anchor::meet([place; ZONES.len()]).is_none());
    }
}
