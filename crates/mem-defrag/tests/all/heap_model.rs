//! Nothing is lost: every operation of a heap, in random order, against plain vectors.

use mem_alloc::api::Global;
use mem_alloc::{AllocErrorKind, Backing, Buffer, Parent, Virtual};
use mem_defrag::{Budget, Handle, Heap, Move, ResizeError, Split, StaleError};

use crate::support::{Counted, Drops, Limits, Random, address, for_seeds, pattern};

const CAPACITY: usize = 48 << 10;
const SEPARATE: usize = 8 << 10;
const OPERATIONS: usize = if cfg!(miri) { 40 } else { 1500 };

struct Bytes {
    handle: Handle<[u8]>,
    contents: Vec<u8>,
    align: usize,
    /// As a user would cache it, from the reports of moves.
    address: usize,
    pins: usize,
    immovable: bool,
}

struct Model<B: Backing> {
    heap: Heap<B>,
    bytes: Vec<Bytes>,
    values: Vec<(Handle<Counted>, Drops)>,
    splits: Vec<(Split, Vec<u8>)>,
    freed: Vec<Handle<[u8]>>,
}

fn follow(bytes: &mut [Bytes], moved: Move) {
    if let Some(block) = bytes.iter_mut().find(|block| block.handle.block() == moved.block) {
        assert!(block.pins == 0 && block.address as u64 == moved.from);
        block.address = moved.to as usize;
    }
}

impl<B: Backing> Model<B> {
    fn allocate(&mut self, random: &mut Random) {
        let (len, align, immovable) = (random.size(13), random.align(10), random.one_in(10));
        let room = (!immovable && random.one_in(3)).then(|| {
            self.heap.make_room_with(len, align, |moved| follow(&mut self.bytes, moved)).is_ok()
        });
        let free = self.heap.defrag_stats().free;
        let result = match immovable {
            true => self.heap.try_alloc_immovable_bytes(len, align),
            false => self.heap.try_alloc_bytes(len, align),
        };
        match result {
            Ok(handle) => {
                assert!(self.heap[handle] == vec![0; len]);
                let (contents, address) =
                    (pattern(random.below(256), len), address(&self.heap, handle));
                self.heap[handle].copy_from_slice(&contents);
                self.bytes.push(Bytes { handle, contents, align, address, pins: 0, immovable });
            }
            Err(error) => {
                let cause = if len as u64 > free {
                    AllocErrorKind::Full
                } else {
                    AllocErrorKind::Fragmented
                };
                assert!(room != Some(true) && (immovable || error.kind() == cause), "{error}");
            }
        }
    }

    fn change_bytes(&mut self, random: &mut Random) {
        let Some(at) = random.pick(&self.bytes) else { return };
        let (heap, block) = (&mut self.heap, &mut self.bytes[at]);
        match random.below(12) {
            0..5 => {
                heap.free(block.handle).unwrap();
                self.freed.push(self.bytes.swap_remove(at).handle);
            }
            5..7 => {
                let (len, old_len) = (random.size(13), block.contents.len());
                match heap.try_resize(block.handle, len, 9) {
                    Ok(()) => block.contents.resize(len, 9),
                    Err(error) => assert!(matches!(error, ResizeError::NoRoom(_)) && len > old_len),
                }
                if len.min(old_len) == 0 || (block.pins == 0 && !block.immovable) {
                    block.address = address(heap, block.handle);
                }
            }
            7..9 => {
                block.contents = pattern(random.below(256), block.contents.len());
                heap[block.handle].copy_from_slice(&block.contents);
            }
            9 => {
                heap.pin(block.handle).unwrap();
                block.pins += 1;
            }
            _ => {
                block.pins = block.pins.saturating_sub(1);
                assert_eq!(heap.unpin(block.handle), Ok(block.pins > 0));
            }
        }
    }

    fn change_values(&mut self, random: &mut Random) {
        if let Some(at) = random.pick(&self.values).filter(|_| random.one_in(2)) {
            let (handle, drops) = self.values.swap_remove(at);
            match random.one_in(2) {
                true => self.heap.free(handle).unwrap(),
                false => assert!(self.heap.take(handle).unwrap().is_from(&drops)),
            }
            assert_eq!((self.heap.free(handle), drops.count()), (Err(StaleError::Freed), 1));
            return;
        }
        let drops = Drops::default();
        let result = match random.one_in(4) {
            true => self.heap.try_alloc_immovable(drops.value()),
            false => self.heap.try_alloc(drops.value()),
        };
        match result {
            Ok(handle) => self.values.push((handle, drops)),
            Err(error) => assert!(drops.count() == 0 && error.into_value().is_from(&drops)),
        }
    }

    fn change_splits(&mut self, random: &mut Random) {
        match random.pick(&self.splits).filter(|_| !random.one_in(4)) {
            Some(at) if random.one_in(2) => {
                self.heap.free_split(self.splits.swap_remove(at).0).unwrap();
            }
            Some(at) => {
                let (split, contents) = &mut self.splits[at];
                let offset = random.below(contents.len() + 1);
                let new = pattern(offset, random.below(contents.len() - offset + 1));
                self.heap.write_split(*split, offset, &new).unwrap();
                contents[offset..][..new.len()].copy_from_slice(&new);
            }
            None => {
                let (len, before) = (random.size(13), self.heap.defrag_stats().used);
                match self.heap.try_alloc_split(len, 200 + random.below(900), random.align(6)) {
                    Ok(split) => self.splits.push((split, vec![0; len])),
                    Err(_) => assert_eq!(self.heap.defrag_stats().used, before),
                }
            }
        }
    }

    fn step(&mut self, budget: Budget) -> mem_defrag::Step {
        self.heap.defragment_with(budget, |moved| follow(&mut self.bytes, moved))
    }

    fn check(&self) {
        for block in &self.bytes {
            assert!(self.heap[block.handle] == block.contents);
            assert_eq!(address(&self.heap, block.handle), block.address);
            assert!(block.address.is_multiple_of(block.align));
        }
        for (handle, drops) in &self.values {
            assert!(self.heap.address(*handle).unwrap().is_aligned());
            assert!(self.heap[*handle].is_from(drops) && drops.count() == 0);
        }
        for (split, contents) in &self.splits {
            let mut read = vec![1; contents.len()];
            self.heap.read_split(*split, 0, &mut read).unwrap();
            assert!(read == *contents);
        }
        let stats = self.heap.stats();
        assert!(stats.used <= stats.peak.min(stats.committed) && stats.peak <= stats.capacity);
    }
}

fn run<B: Backing>(backing: B, separate: B, random: &mut Random) {
    let mut heap = Heap::with_backing(backing, CAPACITY);
    heap.add_separate_region(separate);
    let mut model = Model { heap, bytes: vec![], values: vec![], splits: vec![], freed: vec![] };
    for _ in 0..OPERATIONS {
        match random.below(20) {
            0..4 => model.allocate(random),
            4..12 => model.change_bytes(random),
            12 => model.change_values(random),
            13 => model.change_splits(random),
            14 => drop(model.heap.trim(random.size(17))),
            _ => {
                let limits = Limits::any(random);
                for _ in 0..if random.one_in(20) { 80 } else { 1 } {
                    limits.check(|budget| model.step(budget));
                }
                model.check();
            }
        }
    }
    Limits::bytes(64 + random.size(12)).settle(|budget| model.step(budget));
    model.check();
    assert!(model.freed.iter().all(|&handle| model.heap.get(handle).is_none()));
    drop(model.heap);
    assert!(model.values.iter().all(|(_, drops)| drops.count() == 1));
}

#[test]
fn nothing_is_lost_on_virtual_memory() {
    for_seeds(15, |random| run(Virtual::new(2 * CAPACITY), Virtual::new(SEPARATE), random));
}

#[test]
fn nothing_is_lost_on_an_unaligned_buffer() {
    for_seeds(15, |random| {
        let mut bytes = Box::new_uninit_slice(CAPACITY);
        let (separate, moving) = bytes.split_at_mut(SEPARATE + random.below(32));
        run(Buffer::new(moving), Buffer::new(separate), random);
    });
}

#[test]
fn nothing_is_lost_on_a_parent_allocator() {
    for_seeds(15, |random| {
        run(Parent::new(Global, CAPACITY / 2), Parent::new(Global, SEPARATE), random);
    });
}
