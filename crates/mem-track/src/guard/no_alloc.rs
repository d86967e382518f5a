//! The no-allocation guard.

use std::io::{self, Write};
use std::marker::PhantomData;
use std::panic::{AssertUnwindSafe, Location, catch_unwind};
use std::sync::Once;

use mem_alloc::internal::lasting;

use super::all_threads::{self, Start};
use crate::current::{self, NotTracked, as_tools};
use crate::sites::{Counts, HeapCalls, Stack, Stacks};
use crate::threads::{Guards, Open, Thread};

/// `None` if the thread has no state.
fn with_guards<R>(work: impl FnOnce(&mut Guards) -> R) -> Option<R> {
    let change = |thread: &Thread| {
        let guards = &mut *thread.guards.borrow_mut();
        let result = work(guards);
        thread.set_guarded(guards.open.last().is_some_and(|open| open.id >= guards.first_in_force));
        result
    };
    as_tools(|| current::with(|thread| thread.map(change)))
}

/// Counts a heap call for each guard that is in force.
pub(crate) fn note(call: Counts) {
    let count = |guards: &mut Guards| {
        let mut stack = None;
        for open in guards.open.iter_mut().filter(|open| open.id >= guards.first_in_force) {
            open.counts.add(call);
            if let Some(stacks) = &mut open.stacks {
                stacks.add(stack.get_or_insert_with(Stack::here), call);
            }
        }
        if all_threads::is_on() && !guards.are_shared_lifted {
            all_threads::note(call, stack.get_or_insert_with(Stack::here));
        }
    };
    // Nothing may unwind out of the allocator.
    as_tools(|| drop(catch_unwind(AssertUnwindSafe(|| with_guards(count)))));
}

/// Marks code that should make no heap call, and counts those that this thread makes, or that
/// [all threads](Self::on_all_threads) make.
///
/// The calls go through, and are reported when the guard ends. It needs
/// [`Tracked`](crate::Tracked) as the global allocator, and says so if that is missing.
/// Guards nest, and [`allow_alloc`] lifts them.
///
/// ```
/// use mem_alloc::GlobalHeap;
/// use mem_track::{NoAlloc, Tracked};
///
/// #[global_allocator]
/// static HEAP: Tracked<GlobalHeap> = Tracked::new(GlobalHeap::new());
///
/// let mut hits = Vec::with_capacity(100);
/// let guard = NoAlloc::begin();
/// hits.extend(0..100);
/// guard.assert_no_calls();
///
/// let guard = NoAlloc::begin();
/// hits.push(100);
/// assert_eq!(guard.end()?.resizes, 1);
/// # Ok::<(), mem_track::NotTracked>(())
/// ```
///
/// A guard that is simply dropped prints what it found, if anything, to standard error.
#[derive(Debug)]
#[must_use = "the guard ends when this is dropped"]
pub struct NoAlloc {
    /// `None` once it has ended.
    begun: Option<Result<Begun, NotTracked>>,
    /// The file, line and column.
    begun_at: (&'static str, u32, u32),
    _not_send: PhantomData<*const ()>,
}

#[derive(Debug)]
enum Begun {
    /// The ID among this thread's guards.
    ThisThread(u64),
    AllThreads(Start),
}

static_assertions::assert_not_impl_any!(NoAlloc: Send);

impl NoAlloc {
    /// Begins to count.
    #[track_caller]
    pub fn begin() -> Self {
        Self::open(false)
    }

    /// Begins to count, and to note where each call comes from.
    ///
    /// Each call then takes microseconds. Files and lines need debug info, for which
    /// `debug = "line-tables-only"` in a release profile is enough.
    #[cfg(feature = "call-sites")]
    #[track_caller]
    pub fn with_call_sites() -> Self {
        Self::open(true)
    }

    /// Begins to count the calls of every thread, in time that grows with the number of threads and
    /// call sites. With the default feature `call-sites`, it notes where each comes from.
    ///
    /// Each call then takes microseconds, but no thread waits for another. The guard may span any
    /// number of frames. [`allow_alloc`] lifts it on the thread that calls that.
    #[track_caller]
    pub fn on_all_threads() -> Self {
        Self::at_caller(NotTracked::check().map(|()| {
            with_guards(|guards| guards.are_shared_lifted = false);
            Begun::AllThreads(as_tools(Start::now))
        }))
    }

    #[track_caller]
    fn open(with_stacks: bool) -> Self {
        let open = |guards: &mut Guards| {
            let id = guards.next_id;
            guards.next_id += 1;
            guards.open.push(Open {
                id,
                counts: Counts::default(),
                stacks: with_stacks.then(Stacks::default),
            });
            id
        };
        let id = NotTracked::check().and_then(|()| with_guards(open).ok_or(NotTracked));
        Self::at_caller(id.map(Begun::ThisThread))
    }

    #[track_caller]
    fn at_caller(begun: Result<Begun, NotTracked>) -> Self {
        let at = Location::caller();
        // The guard may outlive a library that began it.
        let file = lasting(at.file());
        Self {
            begun: Some(begun),
            begun_at: (file, at.line(), at.column()),
            _not_send: PhantomData,
        }
    }

    /// Ends the guard and gives the calls that were made under it. With call sites, the time grows
    /// with the number of different stacks, and the first look-up reads the debug info.
    ///
    /// # Errors
    ///
    /// If the calls could not be seen.
    pub fn end(mut self) -> Result<HeapCalls, NotTracked> {
        self.close()
    }

    /// Ends the guard, in the time that [`end`](Self::end) takes.
    ///
    /// # Panics
    ///
    /// If a heap call was made under it, or if the calls could not be seen.
    #[track_caller]
    pub fn assert_no_calls(self) {
        match self.end() {
            Ok(calls) => assert!(calls.total() == 0, "expected no heap call, but found {calls}"),
            Err(error) => panic!("{error}"),
        }
    }

    /// As [`end`](Self::end), but it looks no address up.
    #[cfg(feature = "call-sites")]
    pub(super) fn end_unnamed(mut self) -> Result<(Counts, Option<Stacks>), NotTracked> {
        self.stop()
    }

    fn stop(&mut self) -> Result<(Counts, Option<Stacks>), NotTracked> {
        let id = match self.begun.take().unwrap_or(Err(NotTracked))? {
            Begun::ThisThread(id) => id,
            Begun::AllThreads(start) => {
                let (counts, stacks) = as_tools(|| start.end());
                return Ok((counts, cfg!(feature = "call-sites").then_some(stacks)));
            }
        };
        let remove = |guards: &mut Guards| {
            let index = guards.open.iter().rposition(|open| open.id == id)?;
            Some(guards.open.remove(index))
        };
        let Open { counts, stacks, .. } = with_guards(remove).flatten().ok_or(NotTracked)?;
        Ok((counts, stacks))
    }

    fn close(&mut self) -> Result<HeapCalls, NotTracked> {
        let (Counts { calls: [allocations, resizes, frees], bytes }, stacks) = self.stop()?;
        let sites = as_tools(|| stacks.map(|stacks| stacks.into_sites(Counts::all_calls)));
        Ok(HeapCalls { allocations, resizes, frees, bytes, sites: sites.unwrap_or_default() })
    }
}

impl Drop for NoAlloc {
    fn drop(&mut self) {
        if self.begun.is_none() {
            return;
        }
        let (found, (file, line, column)) = (self.close(), self.begun_at);
        let at = format_args!("{file}:{line}:{column}");
        // Not `eprintln!`, which panics if the write fails.
        let warn = |what: &dyn std::fmt::Display| {
            let _ = writeln!(io::stderr(), "warning: the no-allocation guard at {at}: {what}");
        };
        as_tools(|| match found {
            // A panic allocates, and is news enough.
            Ok(calls) if calls.total() == 0 || std::thread::panicking() => {}
            Ok(calls) => warn(&calls),
            Err(error) => {
                static ONCE: Once = Once::new();
                ONCE.call_once(|| warn(&error));
            }
        });
    }
}

/// Runs `work` with this thread's [`NoAlloc`] guards lifted. One that begins inside is in force.
pub fn allow_alloc<R>(work: impl FnOnce() -> R) -> R {
    struct Restore(Option<(u64, bool)>);

    impl Drop for Restore {
        fn drop(&mut self) {
            self.0.and_then(|was| {
                with_guards(|guards| (guards.first_in_force, guards.are_shared_lifted) = was)
            });
        }
    }

    let lift = |guards: &mut Guards| {
        let first = std::mem::replace(&mut guards.first_in_force, guards.next_id);
        (first, std::mem::replace(&mut guards.are_shared_lifted, true))
    };
    let _restore = Restore(with_guards(lift));
    work()
}
