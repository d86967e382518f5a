//! One model test and one change-of-import program for any map.
//!
//! A map's tests take them like this:
//!
//! ```text
//! map_model_tests!(|allocator| ChainedMap::new_in(allocator));
//! same_program_test!(std::collections::{HashMap, hash_map}, collections::{ChainedMap, chained_map});
//! ```
#![allow(unreachable_pub, reason = "a test program exports nothing")]

use std::cell::RefCell;
use std::cmp::Ordering;
use std::hash::{Hash, Hasher};

use proptest::prelude::*;
use test_support::Random;

use crate::support::Element;

thread_local! {
    static LIES: RefCell<Option<Random>> = const { RefCell::new(None) };
}

/// With a seed, makes every [`Key`] on this thread hash and compare at random.
pub fn lie(seed: Option<u32>) {
    LIES.set(seed.map(|seed| Random::new(seed.into())));
}

fn next_lie() -> Option<u32> {
    LIES.with_borrow_mut(|lies| Some(lies.as_mut()?.below(256) as u32))
}

/// An element as a key. Its `Hash`, `Eq` and `Ord` obey the element's fuse, and [`lie`].
#[derive(Clone, Debug)]
pub struct Key<E>(pub E);

impl<E: Element> Key<E> {
    pub fn new(key: u8) -> Self {
        Self(E::new(key))
    }

    /// The element's key. Comparing the element is what burns its fuse.
    fn read(&self) -> u8 {
        assert!(self.0.eq(&self.0));
        self.0.key()
    }
}

impl<E: Element> Hash for Key<E> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u32(next_lie().unwrap_or(self.read().into()));
    }
}

impl<E: Element> Ord for Key<E> {
    fn cmp(&self, other: &Self) -> Ordering {
        let truth = self.read().cmp(&other.0.key());
        next_lie().map_or(truth, |lie| (lie % 9).cmp(&4))
    }
}

impl<E: Element> PartialOrd for Key<E> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<E: Element> PartialEq for Key<E> {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl<E: Element> Eq for Key<E> {}

/// Which operation, and two numbers for it: mostly a key and a value.
pub type Step = (u8, u8, u8);

pub fn steps() -> impl Strategy<Value = Vec<Step>> {
    // Miri runs one case, which must not be empty.
    prop::collection::vec(any::<Step>(), if cfg!(miri) { 8..9 } else { 0..160 })
}

pub fn pair<E: Element>(key: u8, value: u8) -> (Key<E>, E) {
    (Key::new(key), E::new(value))
}

/// The pairs' numbers, sorted and flattened. Checks that the iterator knew its length.
pub fn contents<'a, E: Element + 'a>(
    pairs: impl ExactSizeIterator<Item = (&'a Key<E>, &'a E)>,
) -> Vec<u8> {
    let len = pairs.len();
    let mut pairs: Vec<_> = pairs.map(|(key, value)| [key.0.key(), value.key()]).collect();
    assert_eq!(pairs.len(), len);
    pairs.sort_unstable();
    pairs.into_flattened()
}

pub fn sorted(numbers: impl Iterator<Item = u8>) -> Vec<u8> {
    let mut numbers = Vec::from_iter(numbers);
    numbers.sort_unstable();
    numbers
}

/// Does one [`Step`] to a map from `Key<$E>` to `$E`, and gives what it saw as numbers.
macro_rules! apply_step {
    ($map:ident, $E:ty, $step:expr) => {{
        use $crate::map_model::{Key, contents, pair, sorted};
        use $crate::support::{Element, Lying};
        let (operation, a, b): $crate::map_model::Step = $step;
        let (key, value) = (|| Key::<$E>::new(a), || <$E>::new(b));
        // Assigned in each arm: a block's value leaks if one of its temporaries panics in its drop.
        #[allow(clippy::needless_late_init)]
        let seen: Vec<u8>;
        match operation % 32 {
            0..=7 => seen = $map.insert(key(), value()).iter().map(Element::key).collect(),
            8..=11 => seen = $map.remove(&key()).iter().map(Element::key).collect(),
            12..=13 => seen = contents($map.remove_entry(&key()).iter().map(|(k, v)| (k, v))),
            14 => seen = $map.get(&key()).into_iter().map(Element::key).collect(),
            15 => seen = contents($map.get_key_value(&key()).into_iter()),
            16 => seen = $map.get_mut(&key()).map(|v| *v = value()).iter().map(|()| 1).collect(),
            17 => seen = vec![$map.contains_key(&key()).into(), $map.is_empty().into()],
            18 => seen = vec![$map.entry(key()).or_insert(value()).key()],
            19 => seen = vec![$map.entry(key()).or_insert_with_key(|k| k.0.clone()).key()],
            20 => seen = vec![$map.entry(key()).and_modify(|v| *v = value()).key().0.key()],
            21 => seen = vec![$map.entry(key()).insert_entry(value()).remove().key()],
            22..=23 => {
                let pairs = (0..b % 64).map(|n| pair::<$E>(a.wrapping_add(n), n));
                $map.extend(Lying(pairs, usize::from(a % 8)));
                seen = vec![];
            }
            24 => {
                $map.retain(|k, v| (k.0.key() ^ v.key()) % (a % 8 + 2) != 0);
                seen = vec![];
            }
            25 => {
                $map.iter_mut().for_each(|(k, v)| *v = <$E>::new(k.0.key() ^ b));
                seen = sorted($map.values().map(Element::key));
            }
            26 => {
                $map.values_mut().for_each(|v| *v = <$E>::new(v.key() ^ b));
                seen = sorted($map.keys().map(|k| k.0.key()));
            }
            27 => {
                let copy = $map.clone();
                let equal = copy == $map;
                $map.clone_from(&copy);
                seen = vec![equal.into()];
            }
            28 => seen = sorted($map.clone().into_keys().map(|k| k.0.key())),
            29 => seen = sorted($map.clone().into_values().map(|v| v.key())),
            30 => seen = vec![$map.clone().into_iter().take(a.into()).count() as u8],
            _ => {
                if a < 64 {
                    $map.clear();
                }
                seen = vec![];
            }
        }
        seen
    }};
}

/// Tests the map that `$new` makes on a `&TestAllocator`. It must have room for 256 entries.
macro_rules! map_model_tests {
    (|$allocator:ident| $new:expr) => {
        mod model {
            use proptest::prelude::*;
            use $crate::map_model::{Key, Step, contents, lie, steps};
            use $crate::support::{self, Element, TestAllocator, fuse, live, panics};

            use super::*;

            fn agrees<E: Element>(steps: &[Step]) {
                let $allocator = &TestAllocator::default();
                let mut map = $new;
                let mut model = std::collections::BTreeMap::<Key<E>, E>::new();
                for &step in steps {
                    assert_eq!(apply_step!(map, E, step), apply_step!(model, E, step), "{step:?}");
                    assert_eq!(map.len(), model.len());
                    if step.0 % 4 == 0 {
                        assert_eq!(contents(map.iter()), contents(model.iter()));
                    }
                }
                assert_eq!(contents(map.iter()), contents(model.iter()));
            }

            /// Calls `sabotage` before each step, which may then panic. `Counted` catches a double
            /// drop. If keys are `honest`, each one that is listed must also be found.
            fn survives(steps: &[Step], honest: bool, sabotage: impl Fn(&TestAllocator, u8)) {
                let $allocator = &TestAllocator::default();
                let mut map = $new;
                for &step in steps {
                    sabotage($allocator, step.1 ^ step.2);
                    panics(|| apply_step!(map, support::Counted, step));
                    fuse(None);
                    lie(None);
                    assert_eq!(contents(map.iter()).len(), 2 * map.len());
                    assert!(!honest || map.keys().all(|key| map.contains_key(key)));
                }
            }

            proptest! {
                #![proptest_config(test_support::config(32))]

                #[test]
                fn agrees_with_std(steps in steps()) {
                    agrees::<u8>(&steps);
                    agrees::<support::OverAligned>(&steps);
                    agrees::<support::CountedUnit>(&steps);
                    agrees::<support::Counted>(&steps);
                    assert_eq!(live(), 0);
                }

                #[test]
                #[cfg_attr(panic = "abort", ignore = "needs unwinding")]
                fn stays_valid_when_elements_panic(steps in steps()) {
                    survives(&steps, true, |_, nth| {
                        fuse(Some(usize::from(nth >> (nth % 8))));
                    });
                }

                #[test]
                #[cfg_attr(panic = "abort", ignore = "needs unwinding")]
                fn loses_nothing_when_keys_lie(steps in steps()) {
                    let before = live();
                    survives(&steps, false, |_, seed| lie((seed % 2 == 0).then_some(seed.into())));
                    assert_eq!(live(), before);
                }

                #[test]
                #[cfg_attr(panic = "abort", ignore = "needs unwinding")]
                fn loses_nothing_when_the_allocator_fails(steps in steps()) {
                    let before = live();
                    survives(&steps, true, |allocator, nth| allocator.fail_at((nth % 16).into()));
                    assert_eq!(live(), before);
                }
            }
        }
    };
}

/// A program for std's maps. `Map` and its module `map` are in scope, and `$new` is an empty map.
macro_rules! map_program {
    ($new:expr) => {{
        fn shorten<'a>(map: Map<&'static str, &'static str>) -> Map<&'a str, &'a str> {
            map
        }
        fn shorten_iter<'a>(iter: map::Iter<'a, u8, &'static str>) -> map::Iter<'a, u8, &'a str> {
            iter
        }
        fn needs_no_key_traits<K: std::fmt::Debug>(map: &Map<K, u8>) -> String {
            format!("{map:?} {} {} {:?}", map.len(), map.is_empty(), map.keys())
        }
        fn is_thread_safe<T: Send + Sync + Unpin>(_: &T) {}

        let mut log = Vec::new();
        let mut counts: Map<String, u32> = $new;
        for word in "the quick fox and the lazy dog and the cat".split(' ') {
            *counts.entry(word.to_owned()).or_default() += 1;
        }
        counts.entry("fox".into()).and_modify(|count| *count += 10).or_insert_with(|| 1);
        for word in ["dog", "owl"] {
            match counts.entry(word.to_owned()) {
                map::Entry::Occupied(mut entry) => {
                    *entry.get_mut() += 1;
                    log.push(format!("{} {:?}", entry.insert(7), entry.remove_entry()));
                }
                map::Entry::Vacant(entry) => log.push(format!("{entry:?} {}", entry.key())),
            }
        }
        for (_, count) in &mut counts {
            *count *= 2;
        }
        let cat = counts.remove("cat");
        log.push(format!("{} {:?} {cat:?}", counts["the"], counts.get("dog")));
        let keys: map::Keys<'_, String, u32> = counts.keys();
        let values: map::Values<'_, String, u32> = counts.values();
        log.push(format!("{:?} {} {}", keys.clone().max(), keys.len(), values.sum::<u32>()));
        is_thread_safe(&counts);
        is_thread_safe(&counts.iter());
        is_thread_safe(&counts.iter_mut());
        is_thread_safe(&counts.entry(String::new()));
        is_thread_safe(&counts.clone().into_iter());
        counts.retain(|word, _| word == "fox");
        log.push(format!("{:?}", counts.iter_mut()));
        log.push(format!("{:?}", counts.values_mut()));
        log.push(format!("{:?} {:?}", counts.clone().into_keys(), counts.clone().into_iter()));

        let squares: Map<u8, u8> = (0..4).map(|n| (n, n * n)).collect();
        let mut copy: Map<u8, u8> = $new;
        copy.extend(&squares);
        log.push(format!("{} {}", copy == squares, copy == Map::from([(1, 1)])));
        log.push(needs_no_key_traits(&Map::from([(1, 2)])));
        log.push(format!("{:?}", shorten(Map::default())));
        log.push(format!("{:?}", shorten_iter(Map::from([(1, "one")]).iter())));
        log
    }};
}

/// Runs [`map_program`] on std's map and on ours, which starts as `$new` or else as `Map::new()`.
macro_rules! same_program_test {
    (std::collections::{$($std:ident),*}, collections::{$($ours:ident),*}) => {
        same_program_test!(std::collections::{$($std),*}, collections::{$($ours),*}, Map::new());
    };
    (
        std::collections::{$std_map:ident, $std_module:ident},
        collections::{$our_map:ident, $our_module:ident},
        $new:expr
    ) => {
        #[test]
        fn a_program_for_std_runs_after_a_change_of_import() {
            let expected = {
                use std::collections::{$std_map as Map, $std_module as map};
                map_program!(Map::new())
            };
            use collections::{$our_map as Map, $our_module as map};
            assert_eq!(map_program!($new), expected);
        }
    };
}
