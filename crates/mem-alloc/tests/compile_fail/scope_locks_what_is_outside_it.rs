use allocator_api2::vec::Vec;
use mem_alloc::{Scope, Stack};

fn allocate_from_the_stack(mut stack: Stack) {
    stack.scope(|_| *stack.alloc(1)); //~ E0502
}

fn allocate_from_the_outer_scope(outer: &mut Scope) {
    outer.scope(|_| *outer.alloc(1)); //~ E0502
}

fn grow_an_outer_block(outer: &mut Scope) {
    let mut values = Vec::new_in(&*outer);
    outer.scope(|_| values.push(1)); //~ E0502
}

fn main() {}
