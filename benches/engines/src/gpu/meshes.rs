//! Many meshes in one buffer.

use std::ops::Range;

use mem_defrag::{BlockId, Budget, Move, PendingMove, RangeAllocator, Step};
use wgpu::{Buffer, BufferUsages, COPY_BUFFER_ALIGNMENT, CommandEncoder, Device, Queue};

/// The most that one frame moves, so also the largest mesh that can move.
const STEP_BYTES: usize = 128 << 10;
pub(super) const FRAMES_IN_FLIGHT: u32 = 3;

pub(super) struct Meshes {
    pub(super) ranges: RangeAllocator,
    pub(super) buffer: Buffer,
    staging: Buffer,
}

pub(super) fn buffer(device: &Device, size: u64, usage: BufferUsages) -> Buffer {
    let usage = usage | BufferUsages::COPY_DST;
    let descriptor = wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: false };
    device.create_buffer(&descriptor)
}

impl Meshes {
    pub(super) fn new(device: &Device, size: u64) -> Self {
        let mut ranges = RangeAllocator::with_capacity(size, 4096).named("meshes");
        ranges.set_frames_in_flight(FRAMES_IN_FLIGHT);
        Self {
            ranges,
            buffer: buffer(device, size, BufferUsages::VERTEX | BufferUsages::COPY_SRC),
            staging: buffer(device, STEP_BYTES as u64, BufferUsages::COPY_SRC),
        }
    }

    pub(super) fn add(&mut self, queue: &Queue, bytes: &[u8], stride: u64) -> Option<BlockId> {
        // wgpu writes and copies only whole words of 4 bytes, at multiples of 4.
        let size = (bytes.len() as u64).next_multiple_of(COPY_BUFFER_ALIGNMENT);
        let mut align = stride;
        while !align.is_multiple_of(COPY_BUFFER_ALIGNMENT) {
            align *= 2;
        }
        let mesh = self.ranges.try_alloc(size, align).ok()?;
        self.write(queue, mesh, bytes);
        Some(mesh)
    }

    pub(super) fn write(&mut self, queue: &Queue, mesh: BlockId, bytes: &[u8]) {
        let range = self.ranges.get_for_write(mesh).expect("the mesh is live");
        self.write_at(queue, range, bytes);
    }

    pub(super) fn write_at(&self, queue: &Queue, range: Range<u64>, bytes: &[u8]) {
        assert!(bytes.len() as u64 <= range.end - range.start, "the bytes fit the mesh");
        let (words, rest) = bytes.split_at(bytes.len() / 4 * 4);
        queue.write_buffer(&self.buffer, range.start, words);
        if !rest.is_empty() {
            let mut last = [0; 4];
            last[..rest.len()].copy_from_slice(rest);
            queue.write_buffer(&self.buffer, range.start + words.len() as u64, &last);
        }
    }

    pub(super) fn resize(&mut self, device: &Device, queue: &Queue, size: u64) {
        let size = size.min(device.limits().max_buffer_size) / 4 * 4;
        self.ranges.grow(size);
        let new = buffer(device, self.ranges.shrink_to(size), self.buffer.usage());
        let mut encoder = device.create_command_encoder(&Default::default());
        encoder.copy_buffer_to_buffer(&self.buffer, 0, &new, 0, self.ranges.defrag_stats().top);
        // Submit now: a later `write_buffer` would run ahead of this copy, which would then undo it.
        queue.submit([encoder.finish()]);
        self.buffer = new;
    }

    pub(super) fn plan(&mut self) -> (Vec<PendingMove>, Step) {
        let mut moves = Vec::new();
        let step = self.ranges.begin_moves(Budget::bytes(STEP_BYTES), |begun| moves.push(begun));
        (moves, step)
    }

    pub(super) fn copy(&self, encoder: &mut CommandEncoder, step: &Move) {
        // wgpu refuses a copy within one buffer.
        encoder.copy_buffer_to_buffer(&self.buffer, step.from, &self.staging, 0, step.size);
        encoder.copy_buffer_to_buffer(&self.staging, 0, &self.buffer, step.to, step.size);
    }
}
