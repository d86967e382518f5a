use std::cell::Cell;

struct Node<'a>(String, Cell<Option<&'a Node<'a>>>);

impl Drop for Node<'_> {
    fn drop(&mut self) {
        println!("{:?}", self.1.get().map(|other| &other.0));
    }
}

fn main() {
    let stack = mem_alloc::Stack::new();
    let first = stack.alloc_box(Node(String::new(), Cell::new(None)));
    let second = stack.alloc_box(Node(String::new(), Cell::new(Some(&first)))); //~ E0597
    first.1.set(Some(&second)); //~ E0597
}
