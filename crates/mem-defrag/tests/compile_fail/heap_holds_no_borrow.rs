fn main() {
    let mut heap = mem_defrag::Heap::new();
    let local = 1;
    heap.alloc(&local); //~ E0597
}
