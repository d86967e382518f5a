fn main() {
    let mut pool = mem_alloc::Pool::with_capacity(1);
    let key = pool.insert(1);
    let value = &pool[key];
    pool.remove(key); //~ E0502
    println!("{value}");
}
