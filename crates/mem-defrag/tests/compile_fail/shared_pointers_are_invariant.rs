use mem_defrag::{HeapArc, HeapBox, WriteGuard};

// Stored types are `'static`, so these are the only subtypes that could be confused.
type Any = for<'a> fn(&'a u8);
type Static = fn(&'static u8);

fn unique(pointer: HeapBox<Any>) -> HeapBox<Static> {
    pointer
}

fn shared(pointer: HeapArc<Any>) -> HeapArc<Static> {
    pointer
}

fn guard(guard: WriteGuard<'_, Any>) -> WriteGuard<'_, Static> {
    guard
}

fn reversed(pointer: HeapArc<Static>) -> HeapArc<Any> {
    pointer
}

fn main() {}
