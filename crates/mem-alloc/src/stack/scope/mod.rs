//! A part of a stack that is freed when a closure returns.
//!
//! Invariants:
//! 1. While a scope exists, nothing else can allocate from its stack: whatever opened it is
//!    mutably borrowed.
//! 2. `'s` is invariant and is known only inside the closure, so nothing that carries it leaves
//!    the closure, and no two scopes have the same type.

mod methods;

use core::fmt;
use core::marker::PhantomData;

use super::side::{Bottom, RawEnd, Side};
use crate::Stats;
use crate::bump::impl_allocator;

/// A part of a [`Stack`](crate::Stack) or an [`End`](crate::End) that is freed when a closure
/// returns, from [`Stack::scope`](crate::Stack::scope). It has a stack's `alloc` methods, and
/// `&Scope` is an [`Allocator`](crate::api::Allocator).
///
/// Its values live for `'s`, which is the whole closure. They do not borrow the scope itself, so
/// they stay usable while an inner scope is open. As in `std::thread::scope`, they may borrow from
/// outside the closure, for `'env`.
///
/// ```
/// let mut stack = mem_alloc::Stack::with_capacity(1024);
/// stack.scope(|outer| {
///     let total = outer.alloc(0u32);
///     outer.scope(|inner| *total = inner.alloc_iter(1..5).iter().sum());
///     assert_eq!(*total, 10);
///     assert_eq!(outer.stats().used, 8);
/// });
/// ```
pub struct Scope<'s, 'env: 's, S: Side = Bottom> {
    end: &'s RawEnd<S>,
    invariant: PhantomData<fn(&'s ()) -> &'s ()>,
    env: PhantomData<&'env ()>,
}

impl<'s, 'env, S: Side> Scope<'s, 'env, S> {
    /// Runs `body` in a new scope, and rewinds when it returns or panics.
    ///
    /// # Safety
    ///
    /// Invariant 1: nothing else can use `end` during this call.
    #[inline]
    pub(super) unsafe fn run<R>(
        end: &RawEnd<S>,
        body: impl for<'i> FnOnce(&mut Scope<'i, 'env, S>) -> R,
    ) -> R {
        struct Rewind<'a, S: Side>(&'a RawEnd<S>, usize);

        impl<S: Side> Drop for Rewind<'_, S> {
            #[inline]
            fn drop(&mut self) {
                // SAFETY: every block above came from this scope (1), and none has left it (2).
                unsafe { self.0.rewind(self.1) }
            }
        }

        let _rewind = Rewind(end, end.depth());
        body(&mut Scope { end, invariant: PhantomData, env: PhantomData })
    }

    /// Runs `body` in an inner scope, whose blocks are freed when it returns or panics.
    #[inline]
    pub fn scope<'e, R>(&'e mut self, body: impl for<'i> FnOnce(&mut Scope<'i, 'e, S>) -> R) -> R {
        // SAFETY: only this scope could use the stack (1), and it is mutably borrowed.
        unsafe { Scope::run(self.end, body) }
    }

    /// What the stack, or the end of a double stack, uses in all.
    #[must_use]
    pub fn stats(&self) -> Stats {
        self.end.stats()
    }

    /// How many bytes of the stack are in use.
    #[inline]
    pub(super) fn depth(&self) -> usize {
        self.end.depth()
    }

    #[inline(always)]
    fn arena(&self) -> &'s RawEnd<S> {
        self.end
    }
}

impl_allocator!([S: Side] Scope<'_, '_, S>);

impl<S: Side> fmt::Debug for Scope<'_, '_, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scope")
            .field("name", &self.end.stack().name)
            .field("stats", &self.stats())
            .finish()
    }
}
