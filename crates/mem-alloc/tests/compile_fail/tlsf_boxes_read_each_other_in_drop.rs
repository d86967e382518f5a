use std::cell::Cell;

use mem_alloc::Tlsf;

struct Node<'a>(Cell<Option<&'a Node<'a>>>);

impl Drop for Node<'_> {
    fn drop(&mut self) {
        self.0.get().map(|other| other.0.get());
    }
}

fn main() {
    let tlsf = Tlsf::with_capacity(64);
    let first = tlsf.alloc_box(Node(Cell::new(None)));
    let second = tlsf.alloc_box(Node(Cell::new(Some(&first)))); //~ E0597
    first.0.set(Some(&second)); //~ E0597
}
