use std::mem::MaybeUninit;

fn main() {
    let mut heap;
    {
        let mut bytes = [MaybeUninit::uninit(); 64];
        heap = mem_defrag::Heap::with_backing(mem_alloc::Buffer::new(&mut bytes), 1); //~ E0597
        heap.alloc(String::new());
    }
}
