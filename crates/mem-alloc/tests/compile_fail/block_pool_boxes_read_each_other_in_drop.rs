use std::cell::Cell;

struct Node<'a>(Cell<Option<&'a Node<'a>>>);

impl Drop for Node<'_> {
    fn drop(&mut self) {
        println!("{:?}", self.0.get().map(|other| other.0.get().is_some()));
    }
}

fn main() {
    let pool = mem_alloc::BlockPool::new(std::alloc::Layout::new::<Node>());
    let first = pool.alloc_box(Node(Cell::new(None)));
    let second = pool.alloc_box(Node(Cell::new(Some(&first)))); //~ E0597
    first.0.set(Some(&second)); //~ E0597
}
