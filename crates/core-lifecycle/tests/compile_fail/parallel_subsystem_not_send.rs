use core_lifecycle::{Builder, Options, Subsystem};

struct Window(*const u8);
impl Subsystem for Window {
    type Needs<'a> = ();
}

fn main() {
    let _ = Builder::new().add_parallel::<Window>(Options::new(), |()| Err("none".into())); //~ E0277 Send
}
