//! The chain that holds a process's shared values, and each thread's seat.

use std::sync::Arc;

use loom::cell::UnsafeCell;
use loom::sync::atomic::AtomicPtr;
use loom::thread::spawn;
use mem_alloc::internal::Chain;

use crate::model;

/// loom sees the write that makes the cell, and each read of it.
struct Name(UnsafeCell<u8>);

// SAFETY: the cell is only read once it is shared.
unsafe impl Sync for Name {}

/// The address of the chain's value of that name.
fn intern(first: &AtomicPtr<()>, name: u8) -> usize {
    // SAFETY: the model's pointer began as null, and is used only here. The cell is only read.
    let found = unsafe {
        let is_wanted = |found: &Name| found.0.with(|found| *found) == name;
        Chain::at(first).find_or_push(is_wanted, || Some(Name(UnsafeCell::new(name))))
    };
    std::ptr::from_ref(found.unwrap()).addr()
}

#[test]
fn threads_that_race_to_add_a_value_get_the_same_one_and_lose_no_other() {
    model(3, || {
        let first = Arc::new(AtomicPtr::new(std::ptr::null_mut()));
        let others = [1, 2].map(|name| {
            let first = first.clone();
            spawn(move || intern(&first, name))
        });
        let ours = intern(&first, 1);
        let [same, other] = others.map(|thread| thread.join().unwrap());
        assert_eq!([same, intern(&first, 1), intern(&first, 2)], [ours, ours, other]);
        assert_ne!(ours, other);
    });
}
