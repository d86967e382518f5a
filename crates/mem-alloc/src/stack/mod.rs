//! The stack allocators.
//!
//! Invariants:
//! 1. `raw` is the only user of `backing`'s span.
//! 2. Whatever lowers the top takes `&mut self`, so no borrow of a block is alive then.

mod double;
mod end;
mod marker;
mod raw;
mod recycling;
mod scope;
#[cfg(feature = "std")]
mod scratch;
mod side;

use core::fmt;

pub use double::DoubleStack;
pub use end::End;
use marker::Markers;
pub use marker::{Marker, MarkerError};
use raw::RawStack;
pub use recycling::RecyclingStack;
pub use scope::Scope;
#[cfg(feature = "std")]
pub use scratch::{Scratch, scratch, trim_scratch, try_scratch};
use side::RawEnd;
pub use side::{Bottom, Side, Top};

use crate::bump::{arena_methods, impl_allocator};
use crate::error::or_panic;
use crate::pages::Return;
use crate::{AllocError, Backing, Stats, Virtual};

/// Bump allocation for values that are freed together. Every call is O(1) but for the bytes that
/// it copies, and a reset runs no user code.
///
/// Each block takes a multiple of 8 bytes. `&Stack` is an [`Allocator`](crate::api::Allocator),
/// through which the last block grows, shrinks and frees in place. A stack serves one thread at a
/// time.
///
/// ```
/// let mut stack = mem_alloc::Stack::with_capacity(4096);
/// let health = stack.alloc(100u32);
/// *health -= 30;
/// assert_eq!(stack.alloc_fmt(format_args!("{health} hp")), "70 hp");
/// stack.reset();
/// assert_eq!(stack.stats().used, 0);
/// ```
pub struct Stack<B: Backing = Virtual> {
    raw: RawStack,
    markers: Markers,
    _backing: B,
}

static_assertions::assert_impl_all!(Stack: Send);
static_assertions::assert_not_impl_any!(Stack: Sync);
static_assertions::assert_not_impl_any!(Scope<'static, 'static>: Send, Sync);

impl Default for Stack {
    #[track_caller]
    fn default() -> Self {
        Self::new()
    }
}

impl Stack {
    /// A stack that grows as it is used, up to [`Virtual::DEFAULT_BYTES`].
    ///
    /// # Panics
    ///
    /// If the OS refuses the address space.
    #[must_use]
    #[track_caller]
    pub fn new() -> Self {
        or_panic(Self::try_new())
    }

    /// As [`new`](Self::new), but a refusal is an error.
    pub fn try_new() -> Result<Self, AllocError> {
        Virtual::try_default().map(Self::with_backing)
    }

    /// A stack of exactly `bytes`. Only the pages that it touches cost memory.
    ///
    /// # Panics
    ///
    /// If the OS refuses the address space.
    #[must_use]
    #[track_caller]
    pub fn with_capacity(bytes: usize) -> Self {
        or_panic(Self::try_with_capacity(bytes))
    }

    /// As [`with_capacity`](Self::with_capacity), but a refusal is an error.
    pub fn try_with_capacity(bytes: usize) -> Result<Self, AllocError> {
        Virtual::try_new(bytes).map(Self::with_backing)
    }
}

#[allow(clippy::mut_from_ref, reason = "each call returns a new block")]
impl<B: Backing> Stack<B> {
    /// A stack over all of `backing`.
    #[must_use]
    pub fn with_backing(backing: B) -> Self {
        // SAFETY: we own the backing and give its span to nothing else (1).
        let raw = unsafe { RawStack::new(backing.span(), false) };
        Self { raw, markers: Markers::default(), _backing: backing }
    }

    /// Names the stack in its errors.
    #[must_use]
    pub fn named(mut self, name: &'static str) -> Self {
        self.raw.name = crate::process::lasting(name);
        self
    }

    #[inline(always)]
    fn arena(&self) -> &RawEnd<Bottom> {
        self.raw.end()
    }

    arena_methods!('_, arena);

    /// Frees every block and cancels every marker.
    ///
    /// The pages stay for as long as they are used again. Once a reset finds that far fewer were
    /// needed, the rest go back to the OS within seconds, unless they were [prefaulted](Self::prefault).
    #[inline]
    pub fn reset(&mut self) {
        self.reset_until(Return::Certain);
    }

    #[inline(always)]
    fn reset_until(&mut self, next_reset: Return) {
        self.markers.close_all();
        // A scratch may sleep for ever after a spike, so it cannot keep as much as it last used.
        let used = if next_reset == Return::Certain { self.arena().depth() } else { 0 };
        // SAFETY: invariant 2, and the rewind frees every block.
        unsafe {
            self.arena().rewind(0);
            self.raw.settle(used, next_reset);
        }
    }

    /// Runs `body` in a [`Scope`], whose blocks are freed when it returns or panics.
    #[inline]
    pub fn scope<'env, R>(
        &'env mut self,
        body: impl for<'s> FnOnce(&mut Scope<'s, 'env>) -> R,
    ) -> R {
        // SAFETY: the stack is mutably borrowed for the whole call.
        let (result, used) = unsafe {
            Scope::run(self.arena(), |scope: &mut Scope<'_, 'env>| (body(scope), scope.depth()))
        };
        // SAFETY: no block lies beyond the present depth.
        unsafe { self.raw.settle(used.max(self.arena().depth()), Return::Certain) };
        result
    }

    /// Marks the present top, for a rewind that does not fit the shape of a closure.
    ///
    /// ```
    /// let mut stack = mem_alloc::Stack::with_capacity(1024);
    /// stack.alloc(1u64);
    /// let marker = stack.marker();
    /// stack.alloc([0u8; 500]);
    /// stack.rewind(marker)?;
    /// assert_eq!(stack.stats().used, 8);
    /// # Ok::<(), mem_alloc::MarkerError>(())
    /// ```
    pub fn marker(&self) -> Marker {
        self.markers.open(self.arena().depth())
    }

    /// Frees everything above `marker`, which must be the newest that is not yet released.
    pub fn rewind(&mut self, marker: Marker) -> Result<(), MarkerError> {
        let depth = self.markers.close(marker)?;
        let used = self.arena().depth();
        // SAFETY: this was our depth when the marker was made; invariant 2. No block is left beyond
        // `used`, since a rewind only lowers the top.
        unsafe {
            self.arena().rewind(depth);
            self.raw.settle(used, Return::Certain);
        }
        Ok(())
    }

    /// Releases the newest marker and keeps the blocks above it.
    pub fn unmark(&self, marker: Marker) -> Result<(), MarkerError> {
        self.markers.close(marker).map(drop)
    }

    /// The stack's use of its backing.
    #[must_use]
    pub fn stats(&self) -> Stats {
        self.raw.stats()
    }

    /// Takes time that grows with `bytes`. It commits and touches the first that many (`usize::MAX`
    /// for all), so that using them takes no page fault.
    pub fn prefault(&mut self, bytes: usize) -> Result<(), AllocError> {
        self.raw.prefault(bytes, 0)
    }

    /// Takes time that grows with `max_bytes`. It gives up to that much of the free pages back to the
    /// OS, and says how many bytes that was.
    pub fn trim(&mut self, max_bytes: usize) -> usize {
        self.raw.trim(max_bytes)
    }
}

impl_allocator!([B: Backing] Stack<B>);

impl<B: Backing> fmt::Debug for Stack<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stack").field("name", &self.raw.name).field("stats", &self.stats()).finish()
    }
}
