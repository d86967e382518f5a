//! The no-allocation guard.
#![forbid(unsafe_code)]

use std::io::{self, Write};
use std::marker::PhantomData;
use std::panic::{AssertUnwindSafe, Location, catch_unwind};
use std::sync::Once;

use mem_alloc::internal::lasting;

use crate::current::{self, NotTracked, as_tools};
use crate::sites::{HeapCalls, Stack, Stacks};
use crate::threads::{Guards, Open, Thread};

#[derive(Clone, Copy)]
pub(crate) enum Call {
    Allocate,
    Resize,
    Free,
}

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
pub(crate) fn note(call: Call) {
    let count = |guards: &mut Guards| {
        let mut stack = None;
        for open in guards.open.iter_mut().filter(|open| open.id >= guards.first_in_force) {
            open.counts[call as usize] += 1;
            if let Some(stacks) = &mut open.stacks {
                stacks.add(stack.get_or_insert_with(Stack::here));
            }
        }
    };
    // Nothing may unwind out of the allocator.
    as_tools(|| drop(catch_unwind(AssertUnwindSafe(|| with_guards(count)))));
}

/// Marks code that should make no heap call, and counts those that this thread makes.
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
    id: Option<Result<u64, NotTracked>>,
    /// The file, line and column.
    begun_at: (&'static str, u32, u32),
    _not_send: PhantomData<*const ()>,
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

    #[track_caller]
    fn open(with_stacks: bool) -> Self {
        let open = |guards: &mut Guards| {
            let id = guards.next_id;
            guards.next_id += 1;
            guards.open.push(Open {
                id,
                counts: [0; 3],
                stacks: with_stacks.then(Stacks::default),
            });
            id
        };
        let id = NotTracked::check().and_then(|()| with_guards(open).ok_or(NotTracked));
        let at = Location::caller();
        // The guard may outlive a library that began it.
        let file = lasting(at.file());
        Self { id: Some(id), begun_at: (file, at.line(), at.column()), _not_send: PhantomData }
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

    fn close(&mut self) -> Result<HeapCalls, NotTracked> {
        let id = self.id.take().unwrap_or(Err(NotTracked))?;
        let remove = |guards: &mut Guards| {
            let index = guards.open.iter().rposition(|open| open.id == id)?;
            Some(guards.open.remove(index))
        };
        let Open { counts: [allocations, resizes, frees], stacks, .. } =
            with_guards(remove).flatten().ok_or(NotTracked)?;
        let sites = as_tools(|| stacks.map(Stacks::into_sites).unwrap_or_default());
        Ok(HeapCalls { allocations, resizes, frees, sites })
    }
}

impl Drop for NoAlloc {
    fn drop(&mut self) {
        if self.id.is_none() {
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
    struct Restore(Option<u64>);

    impl Drop for Restore {
        fn drop(&mut self) {
            self.0.and_then(|first| with_guards(|guards| guards.first_in_force = first));
        }
    }

    let lift = |guards: &mut Guards| std::mem::replace(&mut guards.first_in_force, guards.next_id);
    let _restore = Restore(with_guards(lift));
    work()
}
