//! The watched functions under their own names, for code that is linked to them. The invariant is the
//! parent module's.

use std::arch::naked_asm;
use std::cell::Cell;

use super::{WATCHED, Watched, stand_ins, with_watched};
use crate::lookup::{self, Address, Hidden};

macro_rules! export {
    ($($name:ident: $kind:expr,)*) => {
        $(
            /// Passes the return address on as a sixth argument.
            #[unsafe(no_mangle)]
            #[unsafe(naked)]
            unsafe extern "C" fn $name() {
                naked_asm!("mov r9, [rsp]", "jmp {}", sym enter::<{ Watched::$name as usize }>)
            }
        )*

        /// In the order of `WATCHED`.
        pub(super) static EXPORTS: [unsafe extern "C" fn(); WATCHED.len()] = [$($name),*];
        static GLOBAL: [Hidden; WATCHED.len()] = [$(Hidden::new(lookup::c_name!($name))),*];
    };
}
with_watched!(export);

unsafe extern "C-unwind" fn enter<const INDEX: usize>(
    a: usize,
    b: usize,
    c: usize,
    d: usize,
    e: usize,
    caller: usize,
) -> usize {
    let watched = WATCHED[INDEX].0;
    // SAFETY: the caller calls this as it would the function of the same name.
    real(watched, caller)
        .map_or(0, |real| unsafe { stand_ins::call(watched, real, [a, b, c, d, e]) })
}

/// The function that the loader would have bound the caller to. A plugin may have been loaded with a
/// library that the rest of the program does not see.
fn real(watched: Watched, caller: usize) -> Option<Address> {
    thread_local! {
        /// For each function, the last plugin's call that was followed, and where it led.
        static LAST: [Cell<(usize, Option<Address>)>; WATCHED.len()] =
            const { [const { Cell::new((0, None)) }; _] };
    }

    LAST.with(|last| {
        let (last, name) = (&last[watched as usize], watched.name());
        let known = last.get().1.filter(|_| last.get().0 == caller);
        known.or_else(|| GLOBAL[watched as usize].get_or_find(lookup::next)).or_else(|| {
            let found = lookup::near(caller, name).or_else(|| lookup::anywhere(name));
            last.set((caller, lookup::keep(found)));
            found
        })
    })
}
