use mem_alloc::{Key, Rollback};

fn written_after_a_save(pool: &mut Rollback<u8>, key: Key<u8>) {
    let value = &mut pool[key];
    pool.save(0); //~ E0499
    *value = 2;
}

fn read_after_a_restore(pool: &mut Rollback<u8>, key: Key<u8>) -> u8 {
    let value = &pool[key];
    pool.restore(0).unwrap(); //~ E0502
    *value
}

fn main() {
    let _ = (written_after_a_save, read_after_a_restore);
}
