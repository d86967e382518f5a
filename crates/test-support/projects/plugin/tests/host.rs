//! A program that takes in another crate's subsystems, and adds one of its own the same way.
#![forbid(unsafe_code)]

use core_lifecycle::{Builder, register};
use engine_facade::Engine;
use test_plugin::{Part, Radio};

register!(|builder: Builder| builder.add(|()| Ok(Part::<0>)));

#[test]
fn registrations_come_in_by_module_path_and_line() {
    let running = Builder::<()>::new().add_registered().start().unwrap();
    let expected = [0, 1, 3, 2, 4, 5, 6].map(|n| format!("Part<{n}>"));
    assert_eq!(Vec::from_iter(running.names()), expected);
}

#[test]
fn subsystem_that_comes_in_by_two_routes_is_refused_by_name() {
    let builder = Builder::new().add::<Part<2>>(|()| unreachable!()).add_registered();
    assert_eq!(builder.start().unwrap_err().to_string(), "Part<2> is registered twice");
}

#[test]
fn engine_takes_its_own_registrations_and_gives_each_its_mem() {
    let engine = Engine::builder().add_registered().start().unwrap();
    assert!(engine.names().eq(["Radio"]));
    assert!(engine.mems().map(|mem| mem.name()).eq(["Radio"]));
    assert_eq!(engine.get::<Radio>().unwrap().0.name(), "Radio");
}
