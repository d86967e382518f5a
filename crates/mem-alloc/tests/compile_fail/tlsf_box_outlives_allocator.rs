use mem_alloc::Tlsf;

fn main() {
    let tlsf = Tlsf::with_capacity(64);
    let value = tlsf.alloc_box(1);
    drop(tlsf); //~ E0505
    println!("{value}");
}
