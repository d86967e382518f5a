//! The stack allocators: [`Stack`], [`DoubleStack`], their scopes, and each thread's scratches. All
//! of them are built on `RawStack`, which holds the cursors and the pages.
//!
//! Invariants:
//! 1. `raw` is the only user of `backing`'s span.
//! 2. Whatever lowers the top takes `&mut self`, so no borrow of a block is alive then.

// First, so that rustdoc lists the constructors first.
mod new;

mod double;
mod end;
mod habit;
mod marker;
mod methods;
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

use crate::bump::impl_allocator;
use crate::pages::Return;
use crate::{AllocError, Backing, Stats, Virtual};

/// An arena for values that are freed together, such as the temporaries of a path search or the
/// data of a loading screen. Allocating moves a cursor forward, and [`reset`](Self::reset) moves it
/// back. Every call is O(1) but for the bytes that it copies, and a reset runs no destructors.
///
/// ```
/// let mut stack = mem_alloc::Stack::with_capacity(4096);
/// let health = stack.alloc(100u32);
/// *health -= 30;
/// assert_eq!(stack.alloc_fmt(format_args!("{health} hp")), "70 hp");
/// stack.reset();
/// assert_eq!(stack.stats().used, 0);
/// ```
///
/// Each block takes a multiple of 8 bytes. A stack serves one thread at a time.
///
/// `&Stack` is an [`Allocator`](crate::api::Allocator), so containers can live in it. The newest
/// block grows, shrinks and frees in place. Any other block keeps its bytes until the stack is
/// reset.
///
/// # When to choose another
///
/// | If the data | Choose |
/// |---|---|
/// | Is needed only inside one function | `scratch()`, a stack that needs no set-up |
/// | Lasts for a frame or two, or comes from several threads | [`FrameRing`](crate::FrameRing) |
/// | Is loaded with the help of temporaries, in one budget | [`DoubleStack`] |
/// | Is freed one value at a time | [`Pool`](crate::Pool) for one type, or [`Tlsf`](crate::Tlsf) for any size |
pub struct Stack<B: Backing = Virtual> {
    raw: RawStack,
    markers: Markers,
    _backing: B,
}

static_assertions::assert_impl_all!(Stack: Send);
static_assertions::assert_not_impl_any!(Stack: Sync);
static_assertions::assert_not_impl_any!(Scope<'static, 'static>: Send, Sync);

impl<B: Backing> Stack<B> {
    /// A stack that hands out all of `backing`: a borrowed [`Buffer`](crate::Buffer), or a block of
    /// a [`Parent`](crate::Parent) allocator.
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

    /// Frees every block and cancels every marker.
    ///
    /// The stack keeps its pages while it goes on using them. When a reset finds that less than
    /// half were used, the rest go back to the OS within seconds, unless they were
    /// [prefaulted](Self::prefault). So do those of a spike of more than 2 MiB, unless it comes again
    /// before then. A [`rewind`](Self::rewind) and the end of a [`scope`](Self::scope) do the same.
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

    /// Runs `body` in a [`Scope`], whose blocks are freed when it returns or panics. Blocks from
    /// before the call stay. A reference that would leave the closure does not compile.
    ///
    /// ```
    /// let mut stack = mem_alloc::Stack::with_capacity(1024);
    /// let nearest = stack.scope(|scope| {
    ///     let distances = scope.alloc_slice(&[9, 2, 5]);
    ///     distances.sort_unstable();
    ///     distances[0]
    /// });
    /// assert_eq!((nearest, stack.stats().used), (2, 0));
    /// ```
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

    /// Remembers how full the stack is, so that [`rewind`](Self::rewind) can later free all that
    /// came after. Use it where the two moments are not in one function. Otherwise a
    /// [`scope`](Self::scope) is simpler.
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

    /// Frees every block that was allocated after `marker` was made.
    ///
    /// # Errors
    ///
    /// If `marker` is not this stack's newest open one. Nothing is freed, and the error holds the
    /// marker.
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

    /// Closes the newest marker without freeing anything, as when a step that might have been
    /// undone has succeeded. It fails as [`rewind`](Self::rewind) does.
    ///
    /// ```
    /// let stack = mem_alloc::Stack::with_capacity(1024);
    /// let before_parsing = stack.marker();
    /// let name = stack.alloc_str("forest");
    /// stack.unmark(before_parsing)?; // The file was valid, so what was parsed stays.
    /// assert_eq!(name, "forest");
    /// # Ok::<(), mem_alloc::MarkerError>(())
    /// ```
    pub fn unmark(&self, marker: Marker) -> Result<(), MarkerError> {
        self.markers.close(marker).map(drop)
    }

    /// The stack's use of its backing.
    #[must_use]
    pub fn stats(&self) -> Stats {
        self.raw.stats()
    }

    /// Brings the first `bytes` into memory (`usize::MAX` for all), in time that grows with
    /// `bytes`. Using them then takes no page fault, so call it while loading. They stay until a
    /// [`trim`](Self::trim).
    ///
    /// ```
    /// let mut stack = mem_alloc::Stack::with_capacity(1 << 20);
    /// stack.prefault(64 << 10)?;
    /// assert!(stack.stats().committed >= 64 << 10);
    /// # Ok::<(), mem_alloc::AllocError>(())
    /// ```
    pub fn prefault(&mut self, bytes: usize) -> Result<(), AllocError> {
        self.raw.prefault(bytes, 0)
    }

    /// Gives up to `max_bytes` of free pages back to the OS now, in time that grows with
    /// `max_bytes`, and returns how many bytes that was. You seldom need it, since a spike's pages
    /// [go back by themselves](Self::reset).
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
