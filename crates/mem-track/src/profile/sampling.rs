//! Taking a sample, from inside an allocator.

use std::num::NonZeroUsize;
use std::sync::atomic::Ordering::Relaxed;

use crate::current::{self, as_tools};
use crate::sites::Stack;
use crate::sites::store::{Key, store};
use crate::tag::Tag;
use crate::threads::Thread;

/// Samples one block in each `bytes` on average, on every thread. With 1, the figures are exact until
/// 32,768 samples are live, and each heap call takes microseconds.
///
/// `None`, the default, lets each thread choose an interval that keeps the cost low. This thread
/// follows at once, and another within 1 MiB of allocations. The estimates stay unbiased.
pub fn set_sample_interval(bytes: Option<NonZeroUsize>) {
    store().fixed_interval.store(bytes.map_or(0, NonZeroUsize::get), Relaxed);
    current::with(|thread| thread.iter().for_each(|thread| thread.sampler.restart()));
}

/// Shows a new block to the thread's sampler, and says whether a sample of it is kept under `key`.
#[inline(always)]
pub(crate) fn offer(thread: &Thread, key: Key, size: usize, tag: Tag) -> bool {
    #[cold]
    #[inline(never)]
    fn decide(thread: &Thread, key: Key, size: usize, tag: Tag) -> bool {
        let blocks = store().decide(&thread.sampler, size);
        blocks != 0 && !thread.in_tools.get() && take(key, size, tag, blocks)
    }

    match thread.sampler.left_after(size) {
        Some(left) => (thread.sampler.pass(left), false).1,
        None => decide(thread, key, size, tag),
    }
}

fn take(key: Key, size: usize, tag: Tag, blocks: u64) -> bool {
    // The system's unwinder may allocate.
    let walk = || store().site(Stack::here().addresses(), tag);
    // Miri's walk needs a flag, and takes far too long for every program.
    let site = || as_tools(|| if cfg!(miri) { store().site(&[], tag) } else { walk() });
    tag != Tag::TOOLS
        && site().is_some_and(|site| store().allocate(key, site, tag, size as u64, blocks))
}

/// Offers the sampler a block of another allocator than the global one, and says whether it was
/// taken. `key` is below 2^62, and no other live block has it. An address will do.
#[inline]
pub fn sample_block(key: u64, size: usize, tag: Tag) -> bool {
    current::with(|thread| thread.is_some_and(|thread| offer(thread, Key::other(key), size, tag)))
}

/// As [`sample_block`], for a block that is sure to be taken. That takes microseconds.
pub fn record_block(key: u64, size: usize, tag: Tag) -> bool {
    current::with(|thread| thread.is_some_and(|thread| !thread.in_tools.get()))
        && take(Key::other(key), size, tag, 1)
}

/// Gives the block with `key` a new size, if it was sampled. It keeps its site, and 0 frees it.
pub(crate) fn resize_block(key: u64, size: usize) {
    if size == 0 {
        return release_block(key);
    }
    let Some(mut sample) = store().remove(Key::other(key)) else { return };
    let [_, old] = sample.amount();
    sample.size = size as u64;
    let [_, new] = sample.amount();
    if let Some(entry) = store().entry(sample.site) {
        entry.counters.allocate([0, new.saturating_sub(old)]);
        entry.counters.free([0, old.saturating_sub(new)]);
    }
    store().insert(Key::other(key), sample);
}

/// Has this thread take a sample of each of its next `more` blocks, after any that it owes already.
/// It owes at most `most`.
pub fn sample_next(more: u32, most: u32) {
    current::with(|thread| thread.iter().for_each(|thread| thread.sampler.owe(more, most)));
}

/// Counts the free of the block with `key`, if it was sampled. Call it before the key is used again.
pub fn release_block(key: u64) {
    store().remove(Key::other(key)).inspect(|sample| store().count_free(sample));
}

/// Gives a block another key, if it was sampled.
pub fn move_block(from: u64, to: u64) {
    store().remove(Key::other(from)).map(|sample| store().insert(Key::other(to), sample));
}
