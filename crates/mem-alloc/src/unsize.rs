//! Turning a box of a sized value into a box of a trait object or a slice, on stable Rust.
//!
//! Stable Rust coerces raw pointers, but no smart pointer that std does not define. So the macro
//! takes the box apart, lets the compiler coerce the pointer, and puts the box together again.
//!
//! Invariant:
//! 1. A shell is joined only with the pointer that was split from it, changed by nothing but an
//!    implicit coercion. That keeps the address, the value, its layout and its destructor.

use core::marker::PhantomData;
use core::ptr::NonNull;

use crate::ArenaBox;
use crate::api::{Allocator, Box};

/// Turns a box of a value into a box of a trait object, or a box of an array into one of a slice.
/// It takes an [`ArenaBox`] or an [`api::Box`](crate::api::Box) on any allocator, and copies nothing.
///
/// The new type comes from where the result goes, as it does for std's `Box`. Whatever std would not
/// coerce does not compile.
///
/// ```
/// use std::fmt::Display;
/// use mem_alloc::{ArenaBox, Stack, Tlsf, api::Box, unsize};
///
/// let stack = Stack::with_capacity(1024);
/// let labels: [ArenaBox<dyn Display>; 2] =
///     [unsize!(stack.alloc_box(7)), unsize!(stack.alloc_box(String::from("lives")))];
/// assert_eq!(format!("{} {}", labels[0], labels[1]), "7 lives");
///
/// let (heap, mut score) = (Tlsf::with_capacity(1024), 0);
/// let mut on_hit: Box<dyn FnMut(u32), _> = unsize!(heap.alloc_box(|points| score += points));
/// on_hit(5);
/// drop(on_hit);
/// assert_eq!(score, 5);
///
/// let path: Box<[u8], _> = unsize!(Box::new_in([3, 1, 4], &heap));
/// assert_eq!(path.len(), 3);
/// ```
///
/// Stable Rust can call a `dyn FnOnce` only in std's own box. For a closure that runs once, box an
/// `FnMut` that takes it from an `Option`:
///
/// ```
/// # use mem_alloc::{ArenaBox, Stack, unsize};
/// # let stack = Stack::with_capacity(1024);
/// let name = String::from("bat");
/// let mut once = Some(move || name);
/// let mut job: ArenaBox<dyn FnMut() -> Option<String>> =
///     unsize!(stack.alloc_box(move || once.take().map(|job| job())));
/// assert_eq!([job(), job()], [Some("bat".into()), None]);
/// ```
#[macro_export]
macro_rules! unsize {
    ($boxed:expr $(,)?) => {{
        let (pointer, shell) = $crate::internal::Split::split($boxed);
        // SAFETY: invariant 1 of `mem_alloc::unsize`. The caller's code is outside this block.
        unsafe { shell.join(pointer) }
    }};
}

/// A box that [`unsize!`] can take apart.
#[diagnostic::on_unimplemented(
    message = "`unsize!` takes an `ArenaBox` or a `mem_alloc::api::Box`, and not `{Self}`",
    note = "a reference or std's `Box` needs no macro: it coerces by itself"
)]
pub trait Split: sealed::Sealed {
    /// The value.
    type Target: ?Sized;
    /// All of the box but its pointer. It has an inherent `join`, which no trait's can shadow.
    type Shell;

    /// Leaks the value, unless the two are joined again.
    fn split(self) -> (*mut Self::Target, Self::Shell);
}

mod sealed {
    pub trait Sealed {}
}

#[derive(Debug)]
pub struct BoxShell<A>(A);

impl<T: ?Sized, A: Allocator> sealed::Sealed for Box<T, A> {}

impl<T: ?Sized, A: Allocator> Split for Box<T, A> {
    type Target = T;
    type Shell = BoxShell<A>;

    #[inline(always)]
    fn split(self) -> (*mut T, BoxShell<A>) {
        let (pointer, allocator) = Box::into_raw_with_allocator(self);
        (pointer, BoxShell(allocator))
    }
}

impl<A: Allocator> BoxShell<A> {
    /// # Safety
    ///
    /// Invariant 1.
    #[inline(always)]
    pub unsafe fn join<U: ?Sized>(self, pointer: *mut U) -> Box<U, A> {
        // SAFETY: the block is this allocator's, and has the layout of the value in it (1).
        unsafe { Box::from_raw_in(pointer, self.0) }
    }
}

#[derive(Debug)]
pub struct ArenaShell<'a>(PhantomData<&'a ()>);

impl<T: ?Sized> sealed::Sealed for ArenaBox<'_, T> {}

impl<'a, T: ?Sized> Split for ArenaBox<'a, T> {
    type Target = T;
    type Shell = ArenaShell<'a>;

    #[inline(always)]
    fn split(self) -> (*mut T, ArenaShell<'a>) {
        (ArenaBox::into_raw(self).as_ptr(), ArenaShell(PhantomData))
    }
}

impl<'a> ArenaShell<'a> {
    /// # Safety
    ///
    /// Invariant 1.
    #[inline(always)]
    pub unsafe fn join<U: ?Sized>(self, pointer: *mut U) -> ArenaBox<'a, U> {
        // SAFETY: the value was a box's, whose bytes last for `'a`, and has had no owner since (1).
        unsafe { ArenaBox::new(NonNull::new_unchecked(pointer)) }
    }
}
