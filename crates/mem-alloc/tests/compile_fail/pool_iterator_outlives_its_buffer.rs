use mem_alloc::{Buffer, Pool};

fn main() {
    let mut values = {
        let mut bytes = [std::mem::MaybeUninit::uninit(); 256];
        Pool::<u8, _>::with_backing(Buffer::new(&mut bytes)).into_iter() //~ E0597
    };
    values.next();
}
