use collections::array;
use mem_alloc::Stack;

fn main() {
    let mut stack = Stack::with_capacity(1024);
    let values = array![in &stack; 1, 2, 3].leak();
    stack.reset(); //~ E0502
    values[0] = 0;
}
