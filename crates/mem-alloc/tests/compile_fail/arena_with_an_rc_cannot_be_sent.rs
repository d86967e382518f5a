fn main() {
    let stack = mem_alloc::Stack::new();
    let shared = stack.alloc_box(std::rc::Rc::new(1));
    std::thread::spawn(move || stack.stats()); //~ E0505
    drop(shared);
}
