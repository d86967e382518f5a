fn main() {
    // Padding would be left in bytes that the caller can read afterwards.
    let lend: fn(&'static mut [u8]) -> mem_alloc::Buffer<'static> = mem_alloc::Buffer::new; //~ E0308
    lend(&mut []);
}
