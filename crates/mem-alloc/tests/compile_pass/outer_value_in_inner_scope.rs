fn main() {
    mem_alloc::Stack::with_capacity(64).scope(|outer| {
        let value = outer.alloc(1);
        outer.scope(|inner| *value += *inner.alloc(2));
        assert_eq!(*value, 3);
    });
}
