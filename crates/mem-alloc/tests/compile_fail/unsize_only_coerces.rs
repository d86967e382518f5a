use std::any::Any;
use std::fmt::{Debug, Display};
use std::rc::Rc;

use mem_alloc::api::Box;
use mem_alloc::{ArenaBox, Stack, Tlsf, unsize};

fn no_cast(stack: &Stack, heap: &Tlsf) {
    let _: ArenaBox<u64> = unsize!(stack.alloc_box(1u8)); //~ E0308
    let _: Box<[u64], _> = unsize!(heap.alloc_box([1u8; 8])); //~ E0308
    let _: Box<str, _> = unsize!(heap.alloc_box(String::new())); //~ E0308
    let _: ArenaBox<dyn Display> = unsize!(stack.alloc_box(())); //~ E0277 Display
    let _: ArenaBox<dyn Debug + Send> = unsize!(stack.alloc_box(Rc::new(1))); //~ E0277 Send
}

fn no_other_trait(shown: ArenaBox<dyn Display>) {
    let _: ArenaBox<dyn Debug> = unsize!(shown); //~ E0308
}

fn no_other_pointer(stack: &Stack) {
    let _: ArenaBox<dyn Debug> = unsize!(stack.alloc(1)); //~ E0277 `unsize!` takes
}

fn the_arena_stays_borrowed(mut stack: Stack) {
    let _shown: ArenaBox<dyn Debug> = unsize!(stack.alloc_box(1));
    stack.reset(); //~ E0502
}

fn the_heap_stays_borrowed(heap: Tlsf) {
    let _shown: Box<dyn Debug, _> = unsize!(heap.alloc_box(1));
    drop(heap); //~ E0505
}

fn the_value_keeps_its_borrows(stack: &Stack) {
    let local = 1;
    let _: ArenaBox<dyn Any> = unsize!(stack.alloc_box(&local)); //~ E0597
}

fn the_argument_is_safe_code(stack: &Stack, address: *const u8) {
    let _: ArenaBox<dyn Debug> = unsize!(stack.alloc_box(*address)); //~ E0133
}

fn main() {}
