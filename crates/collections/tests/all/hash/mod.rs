//! The hash tables' constructors and default hasher.

mod crowding;
mod order;
mod output;

use collections::{HashMap, HashSet, ReserveErrorKind, String};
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
        |capacity| HashSet::<u64, _, _>::try_with_capacity_in(capacity, &stack).unwrap_err().kind();
    assert!(matches!(kind(1000), ReserveErrorKind::Refused(layout) if layout.size() >= 8000));
    assert_eq!(kind(usize::MAX), ReserveErrorKind::Overflow);
    assert!(HashSet::<u64, _, _>::with_capacity_in(100, &stack).capacity() >= 100);
}

#[test]
#[cfg_attr(any(miri, target_family = "wasm"), ignore = "starts a process")]
fn iteration_order_is_the_same_in_another_process() {
    let (mut map, mut set) = (HashMap::new(), HashSet::with_capacity(8));
    map.extend((0..100).map(|key| (key.to_string(), key)));
    set.extend(0..100);
    let order = format!("{map:?} {set:?} {:?}", (0..100).collect::<HashSet<u32>>());
    let Some(printed) = crate::support::printed_by_child(|| println!("{order}")) else { return };
    assert!(printed.contains(&order));
}

#[test]
fn insert_with_no_room_gives_a_new_entry_back_and_still_updates_an_old_one() {
    let stack = Stack::with_capacity(1024);
    let (mut map, mut set) = (HashMap::new_in(&stack), HashSet::new_in(&stack));
    assert_eq!((map.try_insert(0, 0), set.try_insert(0)), (Ok(None), Ok(true)));
    let pair = (1..).find_map(|key| map.try_insert(key, -key).err()).unwrap().into_value();
    let key = (1..).find_map(|key| set.try_insert(key).err()).unwrap().into_value();
    assert_eq!((pair, key), ((map.len() as i32, -pair.0), set.len() as i32));
    assert_eq!((map.try_insert(0, 5), set.try_insert(0)), (Ok(Some(0)), Ok(false)));

    let rest = map.try_extend([(0, 6), (-1, 1), (-2, 2)]).unwrap_err().into_value();
    assert_eq!((Vec::from_iter(rest), map[&0]), (vec![(-1, 1), (-2, 2)], 6));
    let rest = set.try_extend([0, -1, -2]).unwrap_err().into_value();
    assert_eq!(Vec::from_iter(rest), [-1, -2]);
}

#[test]
fn program_for_std_runs_the_same_after_a_change_of_import() {
    macro_rules! program {
        ($($import:ident)::+) => {{
            use std::collections::BTreeSet;
            use $($import)::+::hash_map::Entry::{Occupied, Vacant};
            use $($import)::+::{HashMap, HashSet};

            #[derive(Clone, Debug, Default, PartialEq, Eq)]
            struct World {
                ids: HashMap<std::string::String, usize>,
                seen: HashSet<usize>,
            }

            let mut world = World { ids: HashMap::new(), seen: HashSet::with_capacity(4) };
            let (ids, seen) = (&mut world.ids, &mut world.seen);
            for name in ["orc", "elf", "imp"] {
                ids.insert(name.to_owned(), ids.len());
                seen.insert(seen.len());
            }
            for name in ["orc", "bat"] {
                match ids.entry(name.into()) {
                    Occupied(entry) => _ = entry.remove(),
                    Vacant(entry) => *entry.insert(5) += 1,
                }
            }
            *ids.entry("elf".into()).or_default() += ids["imp"];
            ids.retain(|name, _| name != "imp");
            ids.values_mut().for_each(|id| *id *= 2);
            for (_, id) in &mut *ids {
                *id += 1;
            }
            assert!(ids.contains_key("elf") && ids.get("orc").is_none() && seen.remove(&0));
            assert_ne!(world.clone(), World::default());

            let other = HashSet::from([2, 3]);
            let mut copy = HashMap::with_capacity(2);
            copy.extend(&HashMap::from([(1, 2)]));
            let mut keyed: HashMap<_, _, std::hash::RandomState> = copy.drain().collect();
            [
                BTreeSet::from_iter(world.ids.into_values()),
                BTreeSet::from_iter(&world.seen | &other),
                BTreeSet::from_iter(&world.seen - &other),
                world.seen.intersection(&other).copied().collect(),
                keyed.remove(&1).into_iter().chain(keyed.into_keys()).collect(),
            ]
        }};
    }
    assert_eq!(program!(collections), program!(std::collections));
}
