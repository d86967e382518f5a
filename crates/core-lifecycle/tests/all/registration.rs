//! The ways to write a registration, each of which must infer its types.

use std::cell::Cell;

use core_lifecycle::{BoxedError, Builder, Subsystem, name_of};

/// A host's context that is not `Sync`.
struct Frame(Cell<u32>);

struct Clock(u32);
impl Subsystem<Frame> for Clock {
    type Needs<'a> = ();
}

struct World(u32);
impl Subsystem<Frame> for World {
    type Needs<'a> = &'a Clock;
}

impl World {
    fn start(clock: &Clock) -> Result<Self, BoxedError> {
        Ok(Self(clock.0))
    }
}

struct Physics(u32);
impl Subsystem<Frame> for Physics {
    type Needs<'a> = (&'a Clock, &'a mut World);

    fn update(&mut self, _: Self::Needs<'_>, frame: &Frame) {
        frame.0.set(self.0);
    }
}

impl Physics {
    fn start((clock, world): (&Clock, &mut World)) -> Result<Self, BoxedError> {
        Ok(Self(clock.0 + world.0))
    }

    fn start_named(needs: (&Clock, &mut World), name: &str) -> Result<Self, BoxedError> {
        assert_eq!(name, "Physics");
        Self::start(needs)
    }
}

fn assert_physics_runs(builder: Builder<Frame>) {
    let mut running = builder.add(|()| Ok(Clock(2))).add(World::start).start().unwrap();
    let frame = Frame(Cell::new(0));
    running.update(&frame);
    assert_eq!(frame.0.get(), 4);
}

#[test]
fn closure_infers_its_needs_from_the_named_type() {
    assert_physics_runs(Builder::new().add::<Physics>(|(a, b)| Ok(Physics(a.0 + b.0))));
}

#[test]
fn function_infers_its_subsystem() {
    assert_physics_runs(Builder::new().add(Physics::start));
}

#[test]
fn host_wraps_start_closures_generically() {
    fn add<S: Subsystem<Frame>>(
        mut start: impl FnMut(S::Needs<'_>, &str) -> Result<S, BoxedError> + 'static,
    ) -> Builder<Frame> {
        let name = name_of::<S>();
        Builder::new().add::<S>(move |needs| start(needs, name))
    }
    assert_physics_runs(add(Physics::start_named));
    assert_physics_runs(add::<Physics>(|(a, b), _| Ok(Physics(a.0 + b.0))));
}

#[test]
fn wrappers_surround_the_start_each_update_and_the_stop_the_latest_outermost() {
    use std::sync::mpsc::{Sender, channel};

    struct Wrapped(Sender<&'static str>);
    impl core_lifecycle::Subsystem for Wrapped {
        type Needs<'a> = ();

        fn update(&mut self, (): (), (): &()) {
            self.0.send("update").unwrap();
        }

        fn stop(self, (): ()) -> Result<(), core_lifecycle::BoxedError> {
            Ok(self.0.send("stop")?)
        }
    }

    let (log, events) = channel();
    let wrapper = |open, close| {
        let log = log.clone();
        move |call: &mut dyn FnMut()| {
            log.send(open).unwrap();
            call();
            log.send(close).unwrap();
        }
    };
    let options =
        core_lifecycle::Options::new().around(wrapper("(", ")")).around(wrapper("[", "]"));
    let start = move |()| Ok(log.send("start").map(|()| Wrapped(log.clone()))?);
    let mut running =
        core_lifecycle::Builder::new().add_with::<Wrapped>(options, start).start().unwrap();
    running.update(&());
    running.stop().unwrap();
    assert_eq!(String::from_iter(events.try_iter()), "[(start)][(update)][(stop)]");
}
