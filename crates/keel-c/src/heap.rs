//! The heap whose blocks move.
//!
//! Invariants:
//! 1. Every block of a heap that is made here is a `[u8]`.
//! 2. A block that C knows only by its address is pinned, and has a *header* just before that address.
//!    The header begins with the block's handle.
//! 3. A header is read only from the heap's committed bytes, and is believed only if its block is there.

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::ptr::NonNull;

use mem_defrag::internal::{
    address_for_write, block_from_numbers, bytes_of_heap, handle_of_bytes, numbers_of_block,
};
use mem_defrag::{BlockId, Handle, Move, StaleError};

use crate::error::keel_status::{self, KEEL_ERROR_ARGUMENT};
use crate::error::{Failure, Out, Outcome, fail, null, optional_result, pointer, result, status};
use crate::figures::{keel_budget, keel_defrag_stats, keel_stats, keel_step};
use crate::slot::{Body, Kind, keel_id};
use crate::text::keel_name;

/// A heap whose blocks move, a few in each frame, so that it never stays fragmented.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct keel_heap {
    id: keel_id,
}

/// Names a block of a heap, wherever it moves. Once the block is freed it is dead for ever.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct keel_handle {
    owner: u32,
    index: u32,
    generation: u32,
}

/// A block of a heap that has just moved.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct keel_heap_move {
    /// The block.
    pub handle: keel_handle,
    /// Where it was. Those bytes are no longer its own.
    pub from: *const c_void,
    /// Where it is.
    pub to: *mut c_void,
    /// Its size, rounded up to 16.
    pub size: usize,
}

/// Hears of a move. It must return, with no exception or `longjmp`, and cannot call its heap.
pub type keel_heap_move_fn = Option<extern "C" fn(user: *mut c_void, moved: &keel_heap_move)>;

impl keel_handle {
    #[inline]
    fn new(block: BlockId) -> Self {
        let [owner, index, generation] = numbers_of_block(block);
        Self { owner, index, generation }
    }

    #[inline]
    fn open(self) -> Outcome<Handle<[u8]>> {
        let block = block_from_numbers([self.owner, self.index, self.generation]);
        // SAFETY: invariant 1.
        Ok(unsafe { handle_of_bytes(block.ok_or_else(|| null("handle"))?) })
    }
}

struct Heap {
    blocks: mem_defrag::Heap,
    /// That of its handles, once it has given one out.
    owner: u32,
}

impl Body for Heap {
    const KIND: Kind = Kind::Heap;
    const NOUN: &str = "heap";
}

impl Heap {
    fn alloc(&mut self, size: usize, align: usize) -> Outcome<Handle<[u8]>> {
        let handle = self.blocks.try_alloc_bytes(size, align)?;
        self.owner = keel_handle::new(handle.block()).owner;
        Ok(handle)
    }

    fn pin(&mut self, handle: Handle<[u8]>) -> Outcome<NonNull<u8>> {
        self.blocks.pin(handle)?;
        Ok(self.blocks.address(handle).expect("it was just pinned").cast())
    }

    fn is_pinned(&mut self, handle: Handle<[u8]>) -> Outcome<bool> {
        Ok(self.blocks.pin(handle).and_then(|()| self.blocks.unpin(handle))?)
    }

    /// The handle of what [`keel_heap_alloc_pinned`] gave, for a pointer that may be any.
    fn handle_before(&self, block: *const c_void) -> Outcome<Handle<[u8]>> {
        let bytes = bytes_of_heap(&self.blocks);
        let offset = block.addr().wrapping_sub(bytes.addr().get()).wrapping_sub(HEADER);
        // SAFETY: it is called only for committed bytes (3), and any will do for a handle.
        let read = || unsafe { bytes.byte_add(offset).cast::<keel_handle>().read_unaligned() };
        let is_readable = offset < bytes.len() && bytes.len() - offset >= HEADER;
        let header = is_readable.then(read).filter(|it| it.owner == self.owner);
        // Old bytes, or another block's, may name a block that lies elsewhere.
        let is_here = |&handle: &Handle<[u8]>| {
            let whole = self.blocks.address(handle);
            whole.is_some_and(|it| block.addr().wrapping_sub(it.addr().get()) <= it.len())
        };
        header.and_then(|it| it.open().ok()).filter(is_here).ok_or_else(|| {
            match offset < self.blocks.stats().capacity {
                true => StaleError::Freed.into(),
                false if block.is_null() => null("block"),
                false => StaleError::Foreign.into(),
            }
        })
    }
}

/// The size of a header (2).
const HEADER: usize = 16;

#[cold]
fn dead(handle: keel_handle, owner: u32) -> Failure {
    if handle.owner == owner { StaleError::Freed } else { StaleError::Foreign }.into()
}

/// The body of a function that gives a block's address, and its size if C wants that.
#[inline(always)]
fn sized_pointer(
    size: Out<'_, usize>,
    work: impl FnOnce() -> Outcome<NonNull<[u8]>>,
) -> *mut c_void {
    let mut len = 0;
    let block = pointer(|| work().inspect(|block| len = block.len()).map(NonNull::cast));
    if let Some(size) = size {
        size.write(len);
    }
    block
}

fn reporter(
    heap: &Heap,
    on_move: keel_heap_move_fn,
    user: *mut c_void,
) -> impl FnMut(Move) + use<> {
    let start = bytes_of_heap(&heap.blocks).cast::<c_void>().as_ptr();
    move |Move { block, from, to, size, .. }| {
        if let Some(on_move) = on_move {
            let [from, to] = [from, to].map(|at| start.with_addr(at as usize));
            let handle = keel_handle::new(block);
            on_move(user, &keel_heap_move { handle, from, to, size: size as usize });
        }
    }
}

/// Makes a heap with room for `capacity` bytes of blocks, or with 0 one that grows up to 1 GiB. Only
/// the pages that it touches cost memory. `name` is for messages, and may be null.
#[unsafe(no_mangle)]
pub extern "C" fn keel_heap_create(
    name: keel_name,
    capacity: usize,
    heap: Option<&mut MaybeUninit<keel_heap>>,
) -> keel_status {
    let make = || match capacity {
        0 => mem_defrag::Heap::try_new(),
        _ => mem_defrag::Heap::try_with_capacity(capacity),
    };
    result(heap, || {
        let [id, _] = keel_id::create(name, || Ok(Heap { blocks: make()?, owner: 0 }))?;
        Ok(keel_heap { id })
    })
}

/// Frees the heap and all its blocks.
#[unsafe(no_mangle)]
pub extern "C" fn keel_heap_destroy(heap: keel_heap) -> keel_status {
    status(|| heap.id.destroy(|_: &mut Heap| Ok(())))
}

/// Allocates `size` zeroes, which keep their alignment wherever they move. No other block moves.
#[unsafe(no_mangle)]
pub extern "C" fn keel_heap_alloc(
    heap: keel_heap,
    size: usize,
    align: usize,
    handle: Option<&mut MaybeUninit<keel_handle>>,
) -> keel_status {
    result(handle, || {
        heap.id.change(|heap: &mut Heap| Ok(keel_handle::new(heap.alloc(size, align)?.block())))
    })
}

/// Frees a block, pinned or not.
#[unsafe(no_mangle)]
pub extern "C" fn keel_heap_free(heap: keel_heap, handle: keel_handle) -> keel_status {
    status(|| heap.id.change(|heap: &mut Heap| Ok(heap.blocks.free(handle.open()?)?)))
}

/// Allocates `size` zeroes that never move, for code that keeps a pointer and no handle. Gives their
/// address, or null. The block takes 16 bytes more, or `align` more if that is larger.
#[unsafe(no_mangle)]
pub extern "C" fn keel_heap_alloc_pinned(
    heap: keel_heap,
    size: usize,
    align: usize,
) -> *mut c_void {
    pointer(|| {
        heap.id.change(|heap: &mut Heap| {
            let before = align.max(HEADER);
            let handle = heap.alloc(size.saturating_add(before), align)?;
            // SAFETY: the block has the bytes before the caller's, and a header is the last of those (2).
            unsafe {
                let block = heap.pin(handle)?.add(before);
                block.sub(HEADER).cast().write_unaligned(keel_handle::new(handle.block()));
                Ok(block)
            }
        })
    })
}

/// Frees a block of `keel_heap_alloc_pinned`. A second free is refused, unless the address has been
/// handed out again since.
#[unsafe(no_mangle)]
pub extern "C" fn keel_heap_free_pinned(heap: keel_heap, block: *mut c_void) -> keel_status {
    status(|| heap.id.change(|heap: &mut Heap| Ok(heap.blocks.free(heap.handle_before(block)?)?)))
}

/// Where the block is now, for reading and writing, or null. Unless the block is pinned, the pointer
/// lasts until it is resized, or the heap is next defragmented or makes room. `size` may be null.
#[unsafe(no_mangle)]
pub extern "C" fn keel_heap_get(
    heap: keel_heap,
    handle: keel_handle,
    size: Option<&mut MaybeUninit<usize>>,
) -> *mut c_void {
    sized_pointer(size, || {
        heap.id.change(|Heap { blocks, owner }| {
            address_for_write(blocks, handle.open()?).ok_or_else(|| dead(handle, *owner))
        })
    })
}

/// As `keel_heap_get`, for reading alone. This only reads the heap, and does not cancel the move of a
/// large block that is copied over several steps.
#[unsafe(no_mangle)]
pub extern "C" fn keel_heap_read(
    heap: keel_heap,
    handle: keel_handle,
    size: Option<&mut MaybeUninit<usize>>,
) -> *const c_void {
    sized_pointer(size, || {
        heap.id.read(|Heap { blocks, owner }| {
            blocks.address(handle.open()?).ok_or_else(|| dead(handle, *owner))
        })
    })
}

/// Takes time that grows with `size`. It gives the block that size, and fills what is new with zeroes.
/// The block moves if it has to, unless it is pinned. No other block moves. An empty block has no
/// place, so a pinned one can neither become empty nor stop being so.
#[unsafe(no_mangle)]
pub extern "C" fn keel_heap_resize(
    heap: keel_heap,
    handle: keel_handle,
    size: usize,
) -> keel_status {
    status(|| {
        heap.id.change(|heap: &mut Heap| {
            let handle = handle.open()?;
            let was_empty = heap.blocks.address(handle).map(|it| it.is_empty());
            if was_empty == Some(size != 0) && heap.is_pinned(handle)? {
                let why = "a pinned block cannot be resized from or to 0, where it has no place";
                return Err(fail(KEEL_ERROR_ARGUMENT, why));
            }
            Ok(heap.blocks.try_resize(handle, size, 0)?)
        })
    })
}

/// Keeps the block where it is, until it has been unpinned as often as pinned. Gives its address,
/// or null.
#[unsafe(no_mangle)]
pub extern "C" fn keel_heap_pin(heap: keel_heap, handle: keel_handle) -> *mut c_void {
    pointer(|| heap.id.change(|heap: &mut Heap| heap.pin(handle.open()?)))
}

/// Takes away one pin, if the block has any.
#[unsafe(no_mangle)]
pub extern "C" fn keel_heap_unpin(heap: keel_heap, handle: keel_handle) -> keel_status {
    status(|| heap.id.change(|heap: &mut Heap| Ok(heap.blocks.unpin(handle.open()?).map(drop)?)))
}

/// One step: moves blocks within the budget, and gives back a slice of the idle pages. Call it once a
/// frame. `on_move` and `step` may be null.
#[unsafe(no_mangle)]
pub extern "C" fn keel_heap_defragment(
    heap: keel_heap,
    budget: keel_budget,
    on_move: keel_heap_move_fn,
    user: *mut c_void,
    step: Option<&mut MaybeUninit<keel_step>>,
) -> keel_status {
    optional_result(step, || {
        heap.id.change(|heap: &mut Heap| {
            let report = reporter(heap, on_move, user);
            Ok(heap.blocks.defragment_with(budget.into(), report).into())
        })
    })
}

/// Takes time that grows with the number of blocks and the bytes that move, so it suits a loading
/// screen. It moves blocks until a request for `size` bytes at `align` succeeds. `on_move` may be null.
#[unsafe(no_mangle)]
pub extern "C" fn keel_heap_make_room(
    heap: keel_heap,
    size: usize,
    align: usize,
    on_move: keel_heap_move_fn,
    user: *mut c_void,
) -> keel_status {
    status(|| {
        heap.id.change(|heap: &mut Heap| {
            let report = reporter(heap, on_move, user);
            Ok(heap.blocks.make_room_with(size, align, report).map(drop)?)
        })
    })
}

/// The heap's use of its memory. This only reads the heap.
#[unsafe(no_mangle)]
pub extern "C" fn keel_heap_stats(
    heap: keel_heap,
    stats: Option<&mut MaybeUninit<keel_stats>>,
) -> keel_status {
    result(stats, || heap.id.read(|heap: &Heap| Ok(heap.blocks.stats().into())))
}

/// How fragmented the heap is. This only reads the heap.
#[unsafe(no_mangle)]
pub extern "C" fn keel_heap_defrag_stats(
    heap: keel_heap,
    stats: Option<&mut MaybeUninit<keel_defrag_stats>>,
) -> keel_status {
    result(stats, || heap.id.read(|heap: &Heap| Ok(heap.blocks.defrag_stats().into())))
}

/// Takes time that grows with `bytes`. It touches the first that many (`SIZE_MAX` for all), so that
/// using them takes no page fault.
#[unsafe(no_mangle)]
pub extern "C" fn keel_heap_prefault(heap: keel_heap, bytes: usize) -> keel_status {
    status(|| heap.id.change(|heap: &mut Heap| Ok(heap.blocks.prefault(bytes)?)))
}

/// As `keel_heap_prefault`, for the tables of this many blocks.
#[unsafe(no_mangle)]
pub extern "C" fn keel_heap_prefault_blocks(heap: keel_heap, blocks: usize) -> keel_status {
    status(|| heap.id.change(|heap: &mut Heap| Ok(heap.blocks.prefault_blocks(blocks)?)))
}

/// Takes time that grows with `max_bytes`. It gives up to that much of the pages above the last block
/// back to the OS now. `given` may be null.
#[unsafe(no_mangle)]
pub extern "C" fn keel_heap_trim(
    heap: keel_heap,
    max_bytes: usize,
    given: Option<&mut MaybeUninit<usize>>,
) -> keel_status {
    optional_result(given, || heap.id.change(|heap: &mut Heap| Ok(heap.blocks.trim(max_bytes))))
}
