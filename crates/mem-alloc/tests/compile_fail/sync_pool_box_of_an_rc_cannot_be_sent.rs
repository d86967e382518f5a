use std::rc::Rc;

// Not std's `spawn`, whose error message depends on whether std's source is installed.
fn on_another_thread(value: impl Send) {
    std::thread::scope(|threads| drop(threads.spawn(move || drop(value))));
}

fn main() {
    let pool = mem_alloc::SyncPool::new(std::alloc::Layout::new::<Rc<u8>>());
    on_another_thread(pool.alloc_box(1u8));
    on_another_thread(pool.alloc_box(Rc::new(1u8))); //~ E0277 Send
}
