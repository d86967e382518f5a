use mem_alloc::FrameRing;

fn not_sync(ring: &FrameRing) {
    ring.keep(std::cell::Cell::new(1));
}

fn not_send(ring: &FrameRing, guard: std::sync::MutexGuard<'static, u8>) {
    ring.keep(guard);
}

fn main() {}
