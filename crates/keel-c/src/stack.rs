//! Stacks, and the two ends of a double stack, which C sees as stacks too.

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::ops::Range;

use mem_alloc::{DoubleStack, Marker, Stack};

use crate::error::keel_status::{self, *};
use crate::error::{
    Outcome, fail, layout, no_memory_for, null, optional_result, pointer, result, status,
};
use crate::figures::keel_stats;
use crate::slot::{Body, Kind, Side, keel_id};
use crate::text::keel_name;

/// Bump allocation for blocks that are freed together, or one end of a double stack.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct keel_stack {
    id: keel_id,
}

/// Two stacks in one range of memory, which fail only when they meet. One thread uses both.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct keel_double_stack {
    /// The end that grows upward.
    pub bottom: keel_stack,
    /// The end that grows downward.
    pub top: keel_stack,
}

/// A position in a stack to rewind to.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct keel_marker {
    stack: keel_stack,
    number: u64,
}

#[allow(clippy::large_enum_variant, reason = "the two differ little, and are boxed with the rest")]
enum Memory {
    Single(Stack),
    Double(DoubleStack),
}

/// Evaluates the body with one side of a `Memory`. The three types have these methods in common.
macro_rules! on_side {
    ($memory:expr, $side:expr, |$end:ident| $body:expr) => {
        match (&mut $memory, $side) {
            (Memory::Single($end), _) => $body,
            (Memory::Double(both), Side::Up) => {
                let $end = &mut both.split().0;
                $body
            }
            (Memory::Double(both), Side::Down) => {
                let $end = &mut both.split().1;
                $body
            }
        }
    };
}

struct Stacks {
    memory: Memory,
    /// Each side's open markers, oldest first. C can copy a marker, so it holds only the number.
    markers: [Vec<Open>; 2],
    markers_made: u64,
}

struct Open {
    number: u64,
    marker: Marker,
    is_of_scope: bool,
}

impl Body for Stacks {
    const KIND: Kind = Kind::Stack;
    const NOUN: &str = "stack";
    const LENDS: bool = true;

    #[inline]
    fn room(&mut self, side: Side) -> Option<Range<*mut u8>> {
        (side == Side::Up || self.is_double())
            .then(|| on_side!(self.memory, side, |end| end.room_ahead()))
    }

    #[inline]
    fn advance(&mut self, side: Side, bytes: usize) {
        let bytes = layout(Self::NOUN, bytes, 1).expect("it is part of the room");
        on_side!(self.memory, side, |end| end.try_alloc_layout(bytes)).expect("it is in the room");
    }
}

impl Stacks {
    fn new(memory: Memory) -> Self {
        Self { memory, markers: Default::default(), markers_made: 0 }
    }

    fn is_double(&self) -> bool {
        matches!(self.memory, Memory::Double(_))
    }

    fn mark(&mut self, stack: keel_stack, side: Side, is_of_scope: bool) -> Outcome<keel_marker> {
        let open = &mut self.markers[side as usize];
        open.try_reserve(1).map_err(|_| no_memory_for("a marker"))?;
        self.markers_made += 1;
        let (number, marker) = (self.markers_made, on_side!(self.memory, side, |end| end.marker()));
        open.push(Open { number, marker, is_of_scope });
        Ok(keel_marker { stack, number })
    }

    /// Takes `marker` off the side's open ones, of which it must be the newest. A scope's takes the plain
    /// markers that are newer with it.
    fn release(&mut self, stack: keel_stack, side: Side, marker: keel_marker) -> Outcome<Marker> {
        if marker.number == 0 {
            return Err(null("marker"));
        }
        if marker.stack.id != stack.id {
            return Err(fail(KEEL_ERROR_FOREIGN, "the marker belongs to another stack"));
        }
        let open = &mut self.markers[side as usize];
        if let Some(newest) = open.pop_if(|it| it.number == marker.number) {
            return Ok(newest.marker);
        }
        let stale =
            |_| fail(KEEL_ERROR_STALE, "the marker was released, or is from before a reset");
        let at = open.binary_search_by_key(&marker.number, |it| it.number).map_err(stale)?;
        if !open[at].is_of_scope || open[at + 1..].iter().any(|it| it.is_of_scope) {
            return Err(fail(KEEL_ERROR_ORDER, "a newer marker must be released before this one"));
        }
        for newer in open.drain(at + 1..).rev() {
            on_side!(self.memory, side, |end| end.unmark(newer.marker)).expect(NEWEST);
        }
        Ok(open.pop().expect("it was just found").marker)
    }
}

const NEWEST: &str = "the stack keeps its markers in the same order";

/// Makes a stack of exactly `capacity` bytes, or with 0 one that grows up to 1 GiB. Only the pages
/// that it touches cost memory. `name` is for messages, and may be null.
#[unsafe(no_mangle)]
pub extern "C" fn keel_stack_create(
    name: keel_name,
    capacity: usize,
    stack: Option<&mut MaybeUninit<keel_stack>>,
) -> keel_status {
    let make = || if capacity == 0 { Stack::try_new() } else { Stack::try_with_capacity(capacity) };
    result(stack, || {
        let [id, _] = keel_id::create(name, || Ok(Stacks::new(Memory::Single(make()?))))?;
        Ok(keel_stack { id })
    })
}

/// Frees the stack and all its blocks.
#[unsafe(no_mangle)]
pub extern "C" fn keel_stack_destroy(stack: keel_stack) -> keel_status {
    status(|| {
        stack.id.destroy(|stacks: &mut Stacks| match stacks.is_double() {
            true => Err(fail(KEEL_ERROR_ARGUMENT, "an end goes only with its double stack")),
            false => Ok(()),
        })
    })
}

/// As `keel_stack_create`, with the capacity shared by two ends.
#[unsafe(no_mangle)]
pub extern "C" fn keel_double_stack_create(
    name: keel_name,
    capacity: usize,
    stack: Option<&mut MaybeUninit<keel_double_stack>>,
) -> keel_status {
    let make = || match capacity {
        0 => DoubleStack::try_new(),
        _ => DoubleStack::try_with_capacity(capacity),
    };
    result(stack, || {
        let ids = keel_id::create(name, || Ok(Stacks::new(Memory::Double(make()?))))?;
        let [bottom, top] = ids.map(|id| keel_stack { id });
        Ok(keel_double_stack { bottom, top })
    })
}

/// Frees both ends and all their blocks.
#[unsafe(no_mangle)]
pub extern "C" fn keel_double_stack_destroy(stack: keel_double_stack) -> keel_status {
    status(|| {
        stack.bottom.id.destroy(|stacks: &mut Stacks| match stacks.is_double() {
            true if stack.bottom.id.shares_slot_with(stack.top.id) => Ok(()),
            true => Err(fail(KEEL_ERROR_FOREIGN, "the two ends are of different double stacks")),
            false => Err(fail(KEEL_ERROR_ARGUMENT, "the stack is no end of a double stack")),
        })
    })
}

/// `keel_stack_alloc` as a function of the library, for languages that cannot use an inline one.
#[unsafe(no_mangle)]
pub extern "C" fn keel_stack_alloc_slow(
    stack: keel_stack,
    size: usize,
    align: usize,
) -> *mut c_void {
    pointer(|| {
        stack.id.change_side(|stacks: &mut Stacks, side| {
            let layout = layout(Stacks::NOUN, size, align)?;
            Ok(on_side!(stacks.memory, side, |end| end.try_alloc_layout(layout))?)
        })
    })
}

/// Frees every block and cancels every marker. The pages of a spike go back to the OS within
/// seconds. Those that every frame has been using stay until a reset or a rewind finds them unused.
#[unsafe(no_mangle)]
pub extern "C" fn keel_stack_reset(stack: keel_stack) -> keel_status {
    status(|| {
        stack.id.change_side(|stacks: &mut Stacks, side| {
            stacks.markers[side as usize].clear();
            on_side!(stacks.memory, side, |end| end.reset());
            Ok(())
        })
    })
}

/// Marks the present top. Markers are released newest first, by a rewind or by `keel_stack_unmark`.
#[unsafe(no_mangle)]
pub extern "C" fn keel_stack_mark(
    stack: keel_stack,
    marker: Option<&mut MaybeUninit<keel_marker>>,
) -> keel_status {
    result(marker, || stack.id.change_side(|all: &mut Stacks, side| all.mark(stack, side, false)))
}

/// As `keel_stack_mark`, for the start of a scope. Releasing this marker also releases the plain ones
/// that were left open since, as by an exception, in time that grows with their number.
#[unsafe(no_mangle)]
pub extern "C" fn keel_stack_mark_scope(
    stack: keel_stack,
    marker: Option<&mut MaybeUninit<keel_marker>>,
) -> keel_status {
    result(marker, || stack.id.change_side(|all: &mut Stacks, side| all.mark(stack, side, true)))
}

/// Frees every block that was allocated since the marker, and releases the marker.
#[unsafe(no_mangle)]
pub extern "C" fn keel_stack_rewind(stack: keel_stack, marker: keel_marker) -> keel_status {
    status(|| {
        stack.id.change_side(|stacks: &mut Stacks, side| {
            let marker = stacks.release(stack, side, marker)?;
            on_side!(stacks.memory, side, |end| end.rewind(marker)).expect(NEWEST);
            Ok(())
        })
    })
}

/// Releases the marker, and keeps the blocks that were allocated since.
#[unsafe(no_mangle)]
pub extern "C" fn keel_stack_unmark(stack: keel_stack, marker: keel_marker) -> keel_status {
    status(|| {
        stack.id.change_side(|stacks: &mut Stacks, side| {
            let marker = stacks.release(stack, side, marker)?;
            on_side!(stacks.memory, side, |end| end.unmark(marker)).expect(NEWEST);
            Ok(())
        })
    })
}

/// For an end, `committed` and `capacity` are those of the whole double stack.
#[unsafe(no_mangle)]
pub extern "C" fn keel_stack_stats(
    stack: keel_stack,
    stats: Option<&mut MaybeUninit<keel_stats>>,
) -> keel_status {
    result(stats, || {
        stack.id.change_side(|stacks: &mut Stacks, side| {
            Ok(on_side!(stacks.memory, side, |end| end.stats()).into())
        })
    })
}

/// Takes time that grows with `bytes`. It touches the first that many (`SIZE_MAX` for all), so that
/// using them takes no page fault.
#[unsafe(no_mangle)]
pub extern "C" fn keel_stack_prefault(stack: keel_stack, bytes: usize) -> keel_status {
    status(|| {
        stack.id.change_side(|stacks: &mut Stacks, side| {
            Ok(match (&mut stacks.memory, side) {
                (Memory::Single(stack), _) => stack.prefault(bytes),
                (Memory::Double(both), Side::Up) => both.prefault(bytes, 0),
                (Memory::Double(both), Side::Down) => both.prefault(0, bytes),
            }?)
        })
    })
}

/// Takes time that grows with `max_bytes`. It gives up to that much of the free pages back to the OS.
/// `given` may be null.
#[unsafe(no_mangle)]
pub extern "C" fn keel_stack_trim(
    stack: keel_stack,
    max_bytes: usize,
    given: Option<&mut MaybeUninit<usize>>,
) -> keel_status {
    optional_result(given, || {
        stack.id.change(|stacks: &mut Stacks| match &mut stacks.memory {
            Memory::Single(stack) => Ok(stack.trim(max_bytes)),
            Memory::Double(both) => Ok(both.trim(max_bytes)),
        })
    })
}
