fn main() {
    let temporary = mem_alloc::scratch();
    let value = temporary.alloc(1);
    drop(temporary);
    *value = 2;
}
