//! The pointers through which a list can hold an element.
//!
//! Invariant:
//! 1. From `into_element` until `rebuild`, the element stays alive and in place, and nothing
//!    borrows it mutably.

use alloc::rc::Rc;
use core::ops::Deref;
use core::ptr::{self, NonNull};

use mem_alloc::api::{self, Allocator};

/// What an [`IntrusiveList`](super::IntrusiveList) can hold an element by: `&T`, `Rc<T>`, `Box<T>`,
/// or a box on a reference to an allocator, such as a pool's. The boxes in one list are all from
/// one allocator. The trait is sealed.
pub trait Owner: Deref<Target: Sized> + sealed::Sealed {}

pub(super) mod sealed {
    use core::ptr::NonNull;

    pub trait Sealed {
        /// The allocator, if the owner's type does not say which it is.
        #[inline(always)]
        fn allocator_pointer(&self) -> Option<NonNull<()>> {
            None
        }

        /// The address that `deref` gives, with the owner's own provenance.
        fn into_element(self) -> *const ();

        /// # Safety
        ///
        /// `element` is from `into_element` of this type and is not used again. If that owner had
        /// an `allocator_pointer`, this is it or an equal one from the same type.
        unsafe fn rebuild(element: NonNull<()>, allocator: NonNull<()>) -> Self;
    }
}

macro_rules! owner {
    ($owner:ty, $into_raw:expr, $from_raw:expr) => {
        impl<T> Owner for $owner {}

        impl<T> sealed::Sealed for $owner {
            #[inline(always)]
            fn into_element(self) -> *const () {
                $into_raw(self).cast::<()>()
            }

            #[inline(always)]
            unsafe fn rebuild(element: NonNull<()>, _: NonNull<()>) -> Self {
                // SAFETY: the caller's promise; this is the very pointer that the owner gave.
                unsafe { $from_raw(element.cast::<T>().as_ptr()) }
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
    fn allocator_pointer(&self) -> Option<NonNull<()>> {
        Some(NonNull::<A>::from_ref(*Self::allocator(self)).cast())
    }

    #[inline(always)]
    fn into_element(self) -> *const () {
        Self::into_raw_with_allocator(self).0.cast::<()>()
    }

    #[inline(always)]
    unsafe fn rebuild(element: NonNull<()>, allocator: NonNull<()>) -> Self {
        // SAFETY: the caller's promise. The allocator is borrowed for `'a`, as our type says.
        unsafe { Self::from_raw_in(element.cast().as_ptr(), allocator.cast().as_ref()) }
    }
}
