use core_lifecycle::Subsystem;

struct Clock;
impl Subsystem for Clock {
    type Needs<'a> = ();
}

struct Physics(Option<&'static Clock>);
impl Subsystem for Physics {
    type Needs<'a> = &'a Clock;

    fn update(&mut self, clock: Self::Needs<'_>, _: &()) {
        self.0 = Some(clock); //~ error lifetime
    }
}

fn main() {}
