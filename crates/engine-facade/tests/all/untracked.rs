//! A `Mem` counts under its tag in a program that has no `Tracked`.

use engine_facade::collections::Array;
use engine_facade::{Limit, Mem};

#[test]
fn a_mems_blocks_count_under_its_tag_as_they_grow_shrink_and_go() {
    let mem = Mem::new("untracked, counted");
    let mut bytes = Array::from_elem_in(0u8, 100, mem.clone());
    bytes.reserve_exact(900);
    assert_eq!(mem.tag().usage().live, 1000);
    bytes.shrink_to_fit();
    assert_eq!(mem.tag().usage().live, 100);
    drop(bytes);
    assert_eq!(mem.tag().usage().live, 0);
}

#[test]
fn a_strict_budget_refuses_a_mems_blocks() {
    let mem = Mem::new("untracked, limited");
    mem.tag().set_budget(Some(Limit::Fail(1000)));
    let mut bytes = Array::<u8, _>::with_capacity_in(1000, mem.clone());
    assert!(bytes.try_reserve_exact(1001).is_err());
    mem.tag().set_budget(None);
    assert!(bytes.try_reserve_exact(1001).is_ok());
}
