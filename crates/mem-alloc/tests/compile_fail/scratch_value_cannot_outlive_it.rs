fn main() {
    let temporary = mem_alloc::scratch();
    let value = temporary.alloc(1);
    drop(temporary); //~ E0505
    *value = 2;
}
