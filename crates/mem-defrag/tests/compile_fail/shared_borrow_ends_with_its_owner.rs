use mem_defrag::{HeapArc, HeapBox};

fn reference_outlives_guard(pointer: &HeapBox<u8>) -> &u8 {
    &pointer.read() //~ E0515
}

fn mutable_reference_outlives_guard(pointer: &HeapArc<u8>) -> &mut u8 {
    &mut pointer.write() //~ E0515
}

fn guard_outlives_pointer(pointer: HeapArc<u8>) {
    let _guard = pointer.read();
    drop(pointer); //~ E0505
}

fn write_beside_read(mut pointer: HeapBox<u8>) {
    let _guard = pointer.read();
    *pointer.write() = 1; //~ E0502
}

fn read_beside_write(mut pointer: HeapBox<u8>) {
    let _guard = pointer.write();
    drop(pointer.read()); //~ E0502
}

fn main() {}
