//! Finds a game's frames, by standing between it and the functions that show one.
//!
//! ```text
//! game --calls by name--------------------------> `exports` --.
//! game --dlsym, or a GetProcAddress--> `lookups` --> `stand_ins` --+--> the real function, then `pace`
//! ```
//!
//! A program that only asks whether such a function exists gets the answer that it would get without
//! this library: from `lookups` if it asks `dlsym`, and from `weak` if it has a weak reference.
//!
//! Invariant:
//! 1. Every watched function takes at most five integers or pointers, and gives one or nothing. On
//!    x86-64 those all pass in registers, so each can be called as a [`Function`].

mod exports;
mod lookups;
mod pace;
mod stand_ins;
mod weak;

pub(crate) use weak::unbind_weak_references;

type Arguments = [usize; 5];
/// A thread can be cancelled inside one, which unwinds.
type Function = unsafe extern "C-unwind" fn(usize, usize, usize, usize, usize) -> usize;

/// What a watched function does.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    /// It shows a frame.
    Swap,
    /// It gives the function that its argument with this index names.
    Lookup(usize),
}

/// The functions that are watched, as `NAME: KIND` for a macro.
macro_rules! with_watched {
    ($macro:ident) => {
        $macro! {
            SDL_GL_SwapWindow: Swap,
            SDL_RenderPresent: Swap,
            SDL_UpdateWindowSurface: Swap,
            SDL_UpdateWindowSurfaceRects: Swap,
            SDL_GL_SwapBuffers: Swap,
            SDL_Flip: Swap,
            glXSwapBuffers: Swap,
            eglSwapBuffers: Swap,
            eglSwapBuffersWithDamageEXT: Swap,
            eglSwapBuffersWithDamageKHR: Swap,
            vkQueuePresentKHR: Swap,
            glXGetProcAddress: Lookup(0),
            glXGetProcAddressARB: Lookup(0),
            eglGetProcAddress: Lookup(0),
            vkGetInstanceProcAddr: Lookup(1),
            vkGetDeviceProcAddr: Lookup(1),
        }
    };
}
use with_watched;

macro_rules! list {
    ($($name:ident: $kind:expr,)*) => {
        /// One of the watched functions.
        #[derive(Clone, Copy, PartialEq, Eq)]
        #[allow(non_camel_case_types, reason = "these are C's names")]
        enum Watched {
            $($name,)*
        }

        const WATCHED: &[(Watched, &std::ffi::CStr, Kind)] = {
            use Kind::{Lookup, Swap};
            &[$((Watched::$name, crate::lookup::c_name!($name), $kind),)*]
        };
    };
}
with_watched!(list);

impl Watched {
    fn named(name: &std::ffi::CStr) -> Option<Self> {
        WATCHED.iter().find(|watched| watched.1 == name).map(|watched| watched.0)
    }

    fn name(self) -> &'static std::ffi::CStr {
        WATCHED[self as usize].1
    }

    fn kind(self) -> Kind {
        WATCHED[self as usize].2
    }
}
