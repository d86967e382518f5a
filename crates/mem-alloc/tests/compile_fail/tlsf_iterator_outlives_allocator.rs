use mem_alloc::Tlsf;

fn main() {
    let tlsf = Tlsf::with_capacity(64);
    let mut values = allocator_api2::vec::Vec::<u8, _>::new_in(&tlsf).into_iter();
    drop(tlsf); //~ E0505
    values.next();
}
