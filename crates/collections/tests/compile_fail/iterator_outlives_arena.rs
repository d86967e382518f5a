use collections::array;
use mem_alloc::Stack;

fn main() {
    let stack = Stack::with_capacity(1024);
    let mut values = array![in &stack; 1, 2, 3].into_iter();
    drop(stack); //~ E0505
    values.next();
}
