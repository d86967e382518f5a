//! Functions that call a watched one and note the call, to hand out in its place.
//!
//! One name may stand for several functions at once: a library's, a driver's and each of Vulkan's
//! layers'. So each function gets a stand-in of its own.
//!
//! Invariant, beside the parent module's:
//! 2. A slot is 0, or for good holds a watched function's address with its `Watched` in the top byte,
//!    which no address of a program's uses.

use std::ffi::CStr;
use std::mem::transmute;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::{Arguments, Function, Kind, WATCHED, Watched, pace};
use crate::lookup::{self, Address};

const ADDRESS_BITS: u32 = usize::BITS - u8::BITS;

macro_rules! stand_ins {
    ($($high:literal)*) => { [$(stand_ins!($high; 0 1 2 3 4 5 6 7)),*] };
    ($high:literal; $($low:literal)*) => { [$(stand_in::<{ 8 * $high + $low }>),*] };
}

static STAND_INS: [[Function; 8]; 8] = stand_ins!(0 1 2 3 4 5 6 7);
static SLOTS: [AtomicUsize; 64] = [const { AtomicUsize::new(0) }; _];

unsafe extern "C-unwind" fn stand_in<const SLOT: usize>(
    a: usize,
    b: usize,
    c: usize,
    d: usize,
    e: usize,
) -> usize {
    let word = SLOTS[SLOT].load(Relaxed);
    let real = Address::new(word % (1 << ADDRESS_BITS));
    // SAFETY: the caller calls this as it would the slot's function (2).
    real.map_or(0, |real| unsafe { call(WATCHED[word >> ADDRESS_BITS].0, real, [a, b, c, d, e]) })
}

/// A function that does what `real` does. That is `real` itself once every stand-in is taken.
pub(super) fn of(watched: Watched, real: Address) -> Address {
    let word = (watched as usize) << ADDRESS_BITS | real.get();
    let take = |slot: &AtomicUsize| slot.compare_exchange(0, word, Relaxed, Relaxed);
    let slot = SLOTS.iter().position(|slot| take(slot).err().is_none_or(|held| held == word));
    slot.and_then(|slot| Address::new(STAND_INS.as_flattened()[slot] as usize)).unwrap_or(real)
}

/// # Safety
///
/// `real` is a function of that name, and may be called with these arguments.
#[inline(never)]
pub(super) unsafe fn call(watched: Watched, real: Address, arguments: Arguments) -> usize {
    let [a, b, c, d, e] = arguments;
    // SAFETY: the caller's promise and invariant 1.
    let forward = || unsafe { transmute::<Address, Function>(real)(a, b, c, d, e) };
    let Kind::Lookup(at) = watched.kind() else { return pace::around_swap(watched, forward) };
    let found = forward();
    // SAFETY: the argument is a name, since the function has found something by it.
    let name = || unsafe { CStr::from_ptr(arguments[at] as _) };
    let wanted = (found != 0 && arguments[at] != 0).then(|| Watched::named(name())).flatten();
    match wanted.zip(Address::new(found)) {
        Some((wanted, found)) if !lookup::is_ours(found) => of(wanted, found).get(),
        _ => found,
    }
}
