use core_lifecycle::{Builder, Subsystem};

struct Clock;
impl Subsystem for Clock {
    type Needs<'a> = ();
}

struct Physics(&'static Clock);
impl Subsystem for Physics {
    type Needs<'a> = &'a Clock;
}

fn main() {
    let _ = Builder::new().add::<Physics>(|clock| Ok(Physics(clock))); //~ error lifetime
}
