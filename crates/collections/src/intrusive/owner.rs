//! The pointers through which a list can hold an element.
//!
//! Invariant:
//! 1. From `into_parts` until `from_parts`, the element stays alive and in place, and nothing
//!    borrows it mutably.

use alloc::rc::Rc;
use core::ops::Deref;
use core::ptr::{self, NonNull};

use mem_alloc::api::{self, Allocator};

/// An owner, taken apart.
#[derive(Clone, Copy, Debug)]
pub struct Parts {
    pub(super) element: NonNull<()>,
    pub(super) allocator: *const (),
}

impl Parts {
    /// # Safety
    ///
    /// `element` is from an `into_raw` or a reference, so it is not null.
    #[inline(always)]
    unsafe fn new<T>(element: *const T) -> Self {
        // SAFETY: the caller's promise.
        let element = unsafe { NonNull::new_unchecked(element.cast_mut()) };
        Self { element: element.cast(), allocator: ptr::null() }
    }
}

/// What an [`IntrusiveList`](super::IntrusiveList) can hold an element by: `&T`, `Rc<T>`, `Box<T>`,
/// or a box on a reference to an allocator, such as a pool's. The trait is sealed.
pub trait Owner: Deref<Target: Sized> + sealed::Sealed {}

pub(super) mod sealed {
    pub trait Sealed {
        fn into_parts(self) -> super::Parts;

        /// # Safety
        ///
        /// `parts` are from `into_parts` of this type, and are not used again.
        unsafe fn from_parts(parts: super::Parts) -> Self;
    }
}

macro_rules! owner {
    ($owner:ty, $into_raw:expr, $from_raw:expr) => {
        impl<T> Owner for $owner {}

        impl<T> sealed::Sealed for $owner {
            #[inline(always)]
            fn into_parts(self) -> Parts {
                // SAFETY: an owner's pointer is not null.
                unsafe { Parts::new($into_raw(self)) }
            }

            #[inline(always)]
            unsafe fn from_parts(parts: Parts) -> Self {
                // SAFETY: the caller's promise; this is the very pointer that the owner gave.
                unsafe { $from_raw(parts.element.cast::<T>().as_ptr()) }
            }
        }
    };
}

owner!(&T, ptr::from_ref, <*mut T>::as_ref_unchecked);
owner!(Rc<T>, Rc::into_raw, Rc::from_raw);
owner!(alloc::boxed::Box<T>, alloc::boxed::Box::into_raw, alloc::boxed::Box::from_raw);

impl<'a, T, A> Owner for api::Box<T, &'a A> where &'a A: Allocator {}

impl<'a, T, A> sealed::Sealed for api::Box<T, &'a A>
where
    &'a A: Allocator,
{
    #[inline(always)]
    fn into_parts(self) -> Parts {
        let (element, allocator) = Self::into_raw_with_allocator(self);
        // SAFETY: a box's pointer is not null.
        Parts { allocator: ptr::from_ref(allocator).cast(), ..unsafe { Parts::new(element) } }
    }

    #[inline(always)]
    unsafe fn from_parts(parts: Parts) -> Self {
        // SAFETY: the caller's promise. The allocator is borrowed for `'a`, as our type says.
        unsafe { Self::from_raw_in(parts.element.cast().as_ptr(), &*parts.allocator.cast()) }
    }
}
