use collections::ChainedMap;
use mem_alloc::Stack;

fn main() {
    let stack = Stack::with_capacity(1024);
    let mut entries = ChainedMap::<u8, u8, _, _>::new_in(&stack).into_iter();
    drop(stack); //~ E0505
    entries.next();
}
