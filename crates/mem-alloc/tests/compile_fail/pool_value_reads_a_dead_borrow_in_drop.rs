struct Reader<'a>(&'a String);

impl Drop for Reader<'_> {
    fn drop(&mut self) {
        println!("{}", self.0);
    }
}

fn main() {
    let mut pool = mem_alloc::Pool::with_capacity(1);
    let text = String::new();
    pool.insert(Reader(&text)); //~ E0597
}
