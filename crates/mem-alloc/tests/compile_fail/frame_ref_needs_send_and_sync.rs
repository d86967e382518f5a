use mem_alloc::FrameRing;

fn not_sync(ring: &FrameRing) {
    ring.keep(std::cell::Cell::new(1)); //~ E0277 Sync
}

fn not_send(ring: &FrameRing, guard: std::sync::MutexGuard<'static, u8>) {
    ring.keep(guard); //~ E0277 Send
}

fn main() {}
