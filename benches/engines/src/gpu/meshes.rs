//! Many meshes in one buffer.

use mem_defrag::{BlockId, Budget, Move, PendingMove, RangeAllocator, Step};
use wgpu::{Buffer, BufferUsages, COPY_BUFFER_ALIGNMENT, CommandEncoder, Device, Queue};

/// The most that one frame moves, so also the largest mesh that can move.
const STEP_BYTES: usize = 128 << 10;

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
        Self {
            ranges: RangeAllocator::with_capacity(size, 4096).named("meshes"),
            buffer: buffer(device, size, BufferUsages::VERTEX | BufferUsages::COPY_SRC),
            staging: buffer(device, STEP_BYTES as u64, BufferUsages::COPY_SRC),
        }
    }

    pub(super) fn add(&mut self, queue: &Queue, bytes: &[u8]) -> Option<BlockId> {
        let mesh = self.ranges.try_alloc(bytes.len() as u64, COPY_BUFFER_ALIGNMENT).ok()?;
        self.write(queue, mesh, bytes);
        Some(mesh)
    }

    pub(super) fn write(&mut self, queue: &Queue, mesh: BlockId, bytes: &[u8]) {
        let range = self.ranges.get_for_write(mesh).expect("the mesh is live");
        queue.write_buffer(&self.buffer, range.start, bytes);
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
