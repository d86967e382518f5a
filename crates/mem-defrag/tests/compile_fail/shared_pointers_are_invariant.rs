use mem_defrag::{HeapArc, HeapBox, HeapWeak, WriteGuard};

// Stored types are `'static`, so these are the only subtypes that could be confused.
type Any = for<'a> fn(&'a u8);
type Static = fn(&'static u8);

fn unique(pointer: HeapBox<Any>) -> HeapBox<Static> {
    pointer //~ E0308 general
}

fn shared(pointer: HeapArc<Any>) -> HeapArc<Static> {
    pointer //~ E0308 general
}

fn weak(pointer: HeapWeak<Any>) -> HeapWeak<Static> {
    pointer //~ E0308 general
}

fn guard(guard: WriteGuard<'_, Any>) -> WriteGuard<'_, Static> {
    guard //~ E0308 general
}

fn reversed(pointer: HeapArc<Static>) -> HeapArc<Any> {
    pointer //~ E0308 general
}

fn main() {}
