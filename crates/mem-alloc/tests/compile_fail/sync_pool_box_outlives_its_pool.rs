fn main() {
    let pool = mem_alloc::SyncPool::new(std::alloc::Layout::new::<u8>());
    let value = pool.alloc_box(1u8);
    drop(pool); //~ E0505
    println!("{value}");
}
