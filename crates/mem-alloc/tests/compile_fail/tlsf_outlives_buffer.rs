use mem_alloc::{Buffer, Tlsf};

fn main() {
    let mut bytes = vec![std::mem::MaybeUninit::uninit(); 64];
    let tlsf = Tlsf::with_backing(Buffer::new(&mut bytes));
    drop(bytes); //~ E0505
    tlsf.alloc_box(1);
}
