//! Pools of equal blocks. A count beside each block tells a live one from a freed one, which is
//! what refuses a second free and a stale key.
//!
//! Invariants:
//! 1. Block number `n` is at `first + n * stride`, and has been handed out if `n < counts.len()`.
//! 2. A block's count rises at each allocation and each free, so it is odd exactly while that is live.

use std::alloc::Layout;
use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering::Relaxed;

use mem_alloc::api::Allocator;
use mem_alloc::internal::{Column, Owner, heap_count};
use mem_alloc::{AllocError, AllocErrorKind, BlockPool};
use mem_defrag::StaleError;

use crate::error::keel_status::{self, *};
use crate::error::{
    Failure, Outcome, fail, layout, no_memory_for, null, optional_result, pointer, result, status,
};
use crate::figures::keel_stats;
use crate::slot::{Body, Kind, keel_id};
use crate::text::keel_name;

/// Blocks of one size that never move, and are freed in any order.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct keel_pool {
    id: keel_id,
}

/// Names one block of a pool. Unlike a pointer, it is dead for ever once the block is freed.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct keel_key {
    owner: u32,
    index: u32,
    generation: u64,
}

struct Pool {
    blocks: BlockPool,
    /// Null until a block has been handed out.
    first: *mut u8,
    stride: usize,
    counts: Column<u64>,
    owner: u32,
}

impl Body for Pool {
    const KIND: Kind = Kind::Pool;
    const NOUN: &str = "pool";
}

impl Pool {
    fn new(size: usize, align: usize, capacity: usize) -> Outcome<Self> {
        // A free block holds a link. With room for that, the pool spaces its blocks by their size.
        let link = Layout::new::<usize>();
        let align = layout(Self::NOUN, size, align)?.align().max(link.align());
        let block = layout(Self::NOUN, size.max(link.size()), align)?.pad_to_align();
        if u32::try_from(capacity).is_err() {
            let why = format_args!("a pool has at most {} blocks, not {capacity}", u32::MAX);
            return Err(fail(KEEL_ERROR_OVERFLOW, why));
        }
        let blocks = BlockPool::try_end_to_end(block, (capacity != 0).then_some(capacity))?;
        let counts = Column::try_new(blocks.capacity(), Owner::ALLOCATORS)?;
        let before = heap_count().try_update(Relaxed, Relaxed, |last| last.checked_add(1));
        let too_many = |_| fail(KEEL_ERROR_TOO_MANY, "the process has made 2^32 pools and heaps");
        let owner = before.map_err(too_many)? + 1;
        Ok(Self { blocks, first: ptr::null_mut(), stride: block.size(), counts, owner })
    }

    #[inline]
    fn alloc(&mut self) -> Outcome<NonNull<u8>> {
        let layout = self.blocks.layout();
        let block = (&self.blocks).allocate(layout).map_err(|_| self.refusal())?.cast::<u8>();
        if self.first.is_null() {
            self.first = block.as_ptr();
        }
        let index = (block.addr().get() - self.first.addr()) / self.stride;
        if index >= self.counts.len() && !self.counts.grow_zeroed(index + 1) {
            // SAFETY: the block was just allocated, and nobody has seen it.
            unsafe { (&self.blocks).deallocate(block, layout) };
            return Err(no_memory_for("the pool's counts"));
        }
        self.counts[index] += 1;
        Ok(block)
    }

    #[cold]
    fn refusal(&self) -> Failure {
        let (stats, block) = (self.blocks.stats(), self.blocks.layout());
        let left = stats.capacity - stats.used;
        let cause = if left == 0 { AllocErrorKind::Full } else { AllocErrorKind::BackingRefused };
        let error = AllocError::new(Self::NOUN, cause, block.size(), block.align());
        error.in_allocator("", left, stats.capacity).into()
    }

    /// The number of the block that starts at `block`, live or not.
    #[inline]
    fn index_of(&self, block: *const c_void) -> Outcome<usize> {
        let offset = block.addr().wrapping_sub(self.first.addr());
        let (index, rest) = (offset / self.stride, offset % self.stride);
        match index < self.counts.len() {
            true if rest == 0 => Ok(index),
            true => Err(fail(KEEL_ERROR_ARGUMENT, "the pointer is not the start of its block")),
            false if block.is_null() => Err(null("block")),
            false => Err(StaleError::Foreign.into()),
        }
    }

    #[inline]
    fn live_index_of(&self, block: *const c_void) -> Outcome<usize> {
        let index = self.index_of(block)?;
        if self.counts[index] % 2 == 1 { Ok(index) } else { Err(StaleError::Freed.into()) }
    }

    #[inline]
    fn block(&self, index: usize) -> NonNull<u8> {
        NonNull::new(self.first.wrapping_add(index * self.stride)).expect("it was handed out (1)")
    }
}

/// Makes a pool of exactly `capacity` blocks, or with 0 one that grows up to 1 GiB. Each block takes
/// at least a pointer's size, and 8 more bytes in a table. `name` is for messages, and may be null.
#[unsafe(no_mangle)]
pub extern "C" fn keel_pool_create(
    name: keel_name,
    size: usize,
    align: usize,
    capacity: usize,
    pool: Option<&mut MaybeUninit<keel_pool>>,
) -> keel_status {
    let make = || Pool::new(size, align, capacity);
    result(pool, || Ok(keel_pool { id: keel_id::create(name, make)?[0] }))
}

/// Frees the pool and all its blocks.
#[unsafe(no_mangle)]
pub extern "C" fn keel_pool_destroy(pool: keel_pool) -> keel_status {
    status(|| pool.id.destroy(|_: &mut Pool| Ok(())))
}

/// A block whose bytes are not set, or null.
#[unsafe(no_mangle)]
pub extern "C" fn keel_pool_alloc(pool: keel_pool) -> *mut c_void {
    pointer(|| pool.id.change(Pool::alloc))
}

/// Frees a block. A second free is refused, unless the address has been handed out again since: only
/// a key can tell that.
#[unsafe(no_mangle)]
pub extern "C" fn keel_pool_free(pool: keel_pool, block: *mut c_void) -> keel_status {
    status(|| {
        pool.id.change(|pool: &mut Pool| {
            let index = pool.live_index_of(block)?;
            pool.counts[index] += 1;
            // SAFETY: the block was live (2), and was allocated with this layout.
            unsafe { (&pool.blocks).deallocate(pool.block(index), pool.blocks.layout()) };
            Ok(())
        })
    })
}

/// The key of a live block. This only reads the pool.
#[unsafe(no_mangle)]
pub extern "C" fn keel_pool_key(
    pool: keel_pool,
    block: *const c_void,
    key: Option<&mut MaybeUninit<keel_key>>,
) -> keel_status {
    result(key, || {
        pool.id.read(|pool: &Pool| {
            let index = pool.live_index_of(block)?;
            Ok(keel_key { owner: pool.owner, index: index as u32, generation: pool.counts[index] })
        })
    })
}

/// The key's block, or null. This only reads the pool.
#[unsafe(no_mangle)]
pub extern "C" fn keel_pool_get(pool: keel_pool, key: keel_key) -> *mut c_void {
    pointer(|| {
        pool.id.read(|pool: &Pool| match pool.counts.get(key.index as usize) {
            _ if key.owner == 0 => Err(null("key")),
            _ if key.owner != pool.owner => Err(StaleError::Foreign.into()),
            Some(&count) if count == key.generation => Ok(pool.block(key.index as usize)),
            _ => Err(StaleError::Freed.into()),
        })
    })
}

/// Takes time that grows with the free blocks that it passes. It finds the next live block above
/// `after`, which may have been freed, or with null the first. At the end `next` is null. This only
/// reads the pool.
#[unsafe(no_mangle)]
pub extern "C" fn keel_pool_next(
    pool: keel_pool,
    after: *const c_void,
    next: Option<&mut MaybeUninit<*mut c_void>>,
) -> keel_status {
    result(next, || {
        pool.id.read(|pool: &Pool| {
            let start = if after.is_null() { 0 } else { pool.index_of(after)? + 1 };
            let live = (start..pool.counts.len()).find(|&index| pool.counts[index] % 2 == 1);
            Ok(live.map_or(ptr::null_mut(), |index| pool.block(index).as_ptr().cast()))
        })
    })
}

/// The bytes that the blocks use, without the table. This only reads the pool.
#[unsafe(no_mangle)]
pub extern "C" fn keel_pool_stats(
    pool: keel_pool,
    stats: Option<&mut MaybeUninit<keel_stats>>,
) -> keel_status {
    result(stats, || pool.id.read(|pool: &Pool| Ok(pool.blocks.stats().into())))
}

/// Takes time that grows with `bytes`. It touches the first that many of the blocks (`SIZE_MAX` for
/// all), and their part of the table, so that using them takes no page fault.
#[unsafe(no_mangle)]
pub extern "C" fn keel_pool_prefault(pool: keel_pool, bytes: usize) -> keel_status {
    status(|| {
        pool.id.change(|pool: &mut Pool| {
            pool.blocks.prefault(bytes)?;
            let blocks = bytes.div_ceil(pool.stride).min(pool.blocks.capacity());
            pool.counts.prefault(blocks).then_some(()).ok_or_else(|| no_memory_for("its counts"))
        })
    })
}

/// Does a bounded slice of the work of finding free pages and giving them back, as each free does. Call it
/// once a frame on a pool that may get no more frees after a spike.
#[unsafe(no_mangle)]
pub extern "C" fn keel_pool_upkeep(pool: keel_pool) -> keel_status {
    status(|| {
        pool.id.change(|pool: &mut Pool| {
            pool.blocks.tick();
            Ok(())
        })
    })
}

/// Takes time that grows with `max_bytes`. It gives up to that much of the free pages back to the OS.
/// Between live blocks, those are whole stretches of 64 KiB. `given` may be null.
#[unsafe(no_mangle)]
pub extern "C" fn keel_pool_trim(
    pool: keel_pool,
    max_bytes: usize,
    given: Option<&mut MaybeUninit<usize>>,
) -> keel_status {
    optional_result(given, || pool.id.change(|pool: &mut Pool| Ok(pool.blocks.trim(max_bytes))))
}
