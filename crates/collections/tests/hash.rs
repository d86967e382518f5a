//! The hash tables' constructors and default hasher.

use std::process::Command;

use collections::{HashMap, HashSet, NewIn, ReserveErrorKind, String};
use mem_alloc::Stack;

#[test]
fn map_on_a_stack_finds_string_keys_by_str() {
    let stack = Stack::with_capacity(4096);
    let mut map = HashMap::new_in(&stack);
    map.insert(String::from_str_in("orc", &stack), 3);
    assert_eq!((map.get("orc"), map.get("elf")), (Some(&3), None));
}

#[test]
fn capacity_that_cannot_be_had_is_an_error() {
    let stack = Stack::with_capacity(4096);
    let kind =
        |capacity| HashSet::<u64, _>::try_with_capacity_in(capacity, &stack).unwrap_err().kind();
    assert!(matches!(kind(1000), ReserveErrorKind::Refused(layout) if layout.size() >= 8000));
    assert_eq!(kind(usize::MAX), ReserveErrorKind::Overflow);
    assert!(HashSet::<u64, _>::with_capacity_in(100, &stack).capacity() >= 100);
}

#[test]
#[cfg_attr(miri, ignore = "starts a process")]
fn iteration_order_is_the_same_in_another_process() {
    const IS_CHILD: &str = "KEEL_PRINT_SET_ORDER";
    let order = format!("{:?}", (0..100).collect::<HashSet<u32>>());
    if std::env::var_os(IS_CHILD).is_some() {
        return println!("{order}");
    }
    let child = Command::new(std::env::current_exe().unwrap())
        .args(["iteration_order", "--nocapture"])
        .env(IS_CHILD, "1")
        .output()
        .unwrap();
    assert!(str::from_utf8(&child.stdout).unwrap().contains(&order));
}
