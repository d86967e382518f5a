use std::mem::MaybeUninit;

use mem_alloc::{Buffer, Parent, Stack};

fn buffer_is_written(bytes: &mut [MaybeUninit<u8>]) {
    let stack = Stack::with_backing(Buffer::new(bytes));
    let value = stack.alloc(true);
    bytes[0].write(9); //~ E0503 //~ E0499
    *value = !*value;
}

fn parent_is_reset(mut parent: Stack) {
    let _child = Stack::with_backing(Parent::new(&parent, 64));
    parent.reset(); //~ E0502
}

fn main() {}
