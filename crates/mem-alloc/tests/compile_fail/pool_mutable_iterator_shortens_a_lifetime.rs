use mem_alloc::pool::ValuesMut;

fn shorten<'a>(values: ValuesMut<'a, &'static str>) -> ValuesMut<'a, &'a str> {
    values //~ error lifetime
}

fn main() {
    let _ = shorten;
}
