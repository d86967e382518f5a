use allocator_api2::vec::Vec;
use mem_alloc::Stack;

fn reset(mut stack: Stack) {
    let value = stack.alloc(1);
    stack.reset(); //~ E0502
    *value = 2;
}

fn rewind(mut stack: Stack) {
    let marker = stack.marker();
    let text = stack.alloc_str("a");
    let _ = stack.rewind(marker); //~ E0502
    text.make_ascii_uppercase();
}

fn box_dropped_after_reset(mut stack: Stack) {
    let _owner = stack.alloc_box(String::new());
    stack.reset(); //~ E0502
}

fn owning_iterator_outlives_the_stack(stack: Stack) {
    let mut values = Vec::<u8, _>::new_in(&stack).into_iter();
    drop(stack); //~ E0505
    values.next();
}

fn main() {}
