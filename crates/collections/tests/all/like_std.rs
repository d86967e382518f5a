//! What a program that was written for std's containers relies on, beyond the models' calls.

use std::borrow::Cow;
use std::cell::Cell;
use std::collections::BTreeMap;
use std::ops::Bound;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::rc::Rc;
use std::sync::MutexGuard;

use collections::growth::Never;
use collections::mem_alloc::api::Global;
use collections::{
    Array, ChainedMap, Deque, FixedMap, HandleList, HandleQueue, HashMap, List, PriorityQueue,
    SinglyList, String, TreeMap, TreeSet, VirtualVec, array, chained_map, deque, fixed_map,
    hash_map, list, tree_set,
};
use static_assertions::{assert_impl_all, assert_not_impl_any};
use test_support::{Random, seed};

use crate::support::{panics, steps};

/// Each type is covariant in `T`, and is `Send` and `Sync` exactly as a `T` that it owns is.
macro_rules! assert_owns_like_std {
    ($($owner:ty),* $(,)?) => {$(
        const _: () = {
            type Owner<'a, T> = (&'a (), $owner);
            fn _shorten<'a>(long: Owner<'a, &'static u8>) -> Owner<'a, &'a u8> {
                long
            }
            assert_impl_all!(Owner<'static, u8>: Send, Sync, Unpin, UnwindSafe, RefUnwindSafe);
            assert_impl_all!(Owner<'static, Cell<u8>>: Send);
            assert_not_impl_any!(Owner<'static, Cell<u8>>: Sync);
            assert_not_impl_any!(Owner<'static, MutexGuard<'static, u8>>: Send);
        };
    )*};
}

assert_owns_like_std! {
    Deque<T>, PriorityQueue<T>, HandleQueue<T>, TreeSet<T>, HandleList<T>,
    array::Drain<'a, T>, deque::Drain<'a, T>, deque::IntoIter<T>, tree_set::IntoIter<T>,
    fixed_map::Drain<'a, T, T>, chained_map::Drain<'a, T, T>,
}

assert_impl_all!(list::Handle: Send, Sync, Copy);
assert_not_impl_any!(Deque<u8, &'static mem_alloc::Stack>: Send);
assert_not_impl_any!(HandleList<u8, &'static mem_alloc::Stack>: Send);

#[test]
fn types_are_inferred_as_stds_are() {
    assert_eq!(TreeMap::from_iter([(1, 2)]).len() + TreeSet::from_iter([1]).len(), 2);
    assert_eq!(Deque::from_iter([1]).len() + PriorityQueue::from_iter([1]).len(), 2);
    assert_eq!(List::from_iter([1]).len(), 1);
}

#[test]
fn there_is_room_for_any_number_of_zero_sized_values() {
    let (mut array, mut deque) = (Array::<()>::new(), Deque::<()>::with_capacity(1));
    array.shrink_to_fit();
    deque.shrink_to_fit();
    let capacities = [array.capacity(), array.clone().capacity(), deque.capacity()];
    assert_eq!((capacities, PriorityQueue::<()>::new().capacity()), ([usize::MAX; 3], usize::MAX));
    assert_eq!(Array::<()>::from(Vec::new()).capacity(), usize::MAX);
    assert_eq!(
        [Array::<(), Global, Never>::default().capacity(), Array::<(), _, _>::fixed(2).capacity()],
        [0, 2]
    );
}

#[test]
fn push_can_lend_the_new_value() {
    let (mut array, mut vector) = (array![1], VirtualVec::from([1]));
    *array.push_mut(2) += 10;
    *array.insert_mut(0, 3) += 10;
    *vector.push_mut(2) += 10;
    assert!(array == [13, 1, 12] && vector == [1, 12]);
    assert_eq!(Array::fixed(0).try_push_mut(7).unwrap_err().into_value(), 7);

    let (mut list, mut singly) = (List::from([1]), SinglyList::from([1]));
    *list.push_back_mut(2) += *singly.push_back_mut(2);
    *list.push_front_mut(3) += *singly.push_front_mut(3);
    assert!(list.iter().eq(&[6, 1, 4]));
}

#[test]
fn extract_if_takes_what_it_reaches_and_leaves_the_rest() {
    let mut random = Random::new(seed(1));
    for len in [0, 1, steps(70), steps(2000)].map(|len| len as u32) {
        let pairs = (0..len).map(|key| (key, key));
        let (mut tree, mut model) =
            (TreeMap::from_iter(pairs.clone()), BTreeMap::from_iter(pairs.clone()));
        let select = |key: &u32, value: &mut u32| {
            *value += 1;
            !key.is_multiple_of(5)
        };
        // Some of these ranges are backward, and so empty.
        for _ in 0..6 {
            let range = [(); 2].map(|()| {
                let key = random.below(len as usize + 1) as u32;
                [Bound::Included(key), Bound::Excluded(key), Bound::Unbounded][random.below(3)]
            });
            let (range, count) = ((range[0], range[1]), random.size(9));
            assert!(
                tree.extract_if(range, select)
                    .take(count)
                    .eq(model.extract_if(range, select).take(count))
            );
            tree.assert_invariants();
            assert!(tree.iter().eq(&model));
        }

        let mut chained: ChainedMap<_, _> = pairs.collect();
        let mut taken = Vec::from_iter(chained.extract_if(select).take(3));
        taken.extend(chained.extract_if(select));
        assert!(taken.iter().all(|(key, _)| key % 5 != 0 && !chained.contains_key(key)));
        assert!((0..len).step_by(5).all(|key| chained[&key] > key));
        assert_eq!(taken.len() + chained.len(), len as usize);
    }

    let mut list = List::from_iter(0..8);
    let mut odd = list.extract_if(|value| *value % 2 == 1);
    assert_eq!((odd.next(), odd.next(), odd.size_hint()), (Some(1), Some(3), (0, Some(4))));
    assert!(list.iter().eq(&[0, 2, 4, 5, 6, 7]));
}

#[test]
#[cfg_attr(panic = "abort", ignore = "needs unwinding")]
fn disjoint_values_are_lent_at_once_and_a_repeated_key_is_refused() {
    macro_rules! check {
        ($($map:ident),*) => {$(
            let mut map = $map::from([(1u32, 10u32), (2, 20)]);
            let [Some(one), None, Some(two), None] = map.get_disjoint_mut([&1, &3, &2, &3]) else {
                panic!("two of the keys are there")
            };
            std::mem::swap(one, two);
            assert!(panics(|| map.get_disjoint_mut([&1, &2, &1]).len()));
            assert_eq!([map[&1], map[&2]], [20, 10]);
        )*};
    }
    check!(FixedMap, ChainedMap, HashMap);
}

#[test]
fn hash_maps_entry_has_stds_names() {
    let mut map = HashMap::new();
    let entry: hash_map::Entry<'_, u32, u32> = map.entry(1);
    assert_eq!(*entry.insert_entry(5).get(), 5);
    assert_eq!(*map.entry(1).and_modify(|value| *value += 1).or_default(), 6);
    assert_eq!(map.entry(1).insert_entry(7).remove(), 7);
    assert!(matches!(map.entry(1), hash_map::Entry::Vacant(entry) if *entry.key() == 1));
}

#[test]
fn arrays_convert_as_vectors_do() {
    let vector = vec![[1u8, 2], [3, 4]];
    let address = vector.as_ptr().cast();
    let (base, len, capacity) = Array::from(vector).into_flattened().into_raw_parts();
    assert_eq!((base.cast_const(), len, capacity), (address, 4, 4));
    // SAFETY: they are an array's parts.
    let mut array = unsafe { Array::from_raw_parts(base, len, capacity) };
    array.push(5);
    assert_eq!(Array::from(Box::<[u8]>::from(array.clone())), array);
    assert_eq!(Array::from(Cow::from(&array)), *Rc::<[u8]>::from(array.clone()));
    assert_eq!(Array::from("ab"), Array::from(&mut [97u8, 98]));
    assert_eq!(array![[0u8; 0]; 3].into_flattened().capacity(), 0);
    assert_eq!(array![[(); 2]; 3].into_flattened().len(), 6);
    assert_eq!(format!("{:?}", array.drain(3..)), "Drain([4, 5])");
    assert!(array::IntoIter::<u8>::default().as_ref().is_empty());
}

#[test]
fn strings_convert_as_stds_do() {
    let mut text = String::from_utf16(&[0xe9, 0x21]).unwrap();
    text.extend_from_within(..2);
    assert_eq!((&text[2..], String::len(&text)), ("!é", 5));
    assert_eq!(String::from(Cow::from(&text)), Cow::from("é!é"));
    assert_eq!(String::from(Box::<str>::from(String::from(&text))), text);
    assert_eq!(String::try_from(Array::from(text.clone())).unwrap(), text);
    assert_eq!(String::from_utf16_lossy(&[0xd800]), String::from_utf8_lossy(&[0xff]));
    text.reserve_exact(100);
    text.shrink_to(9);
    assert_eq!(text.capacity(), 9);
    assert_eq!(Box::<dyn std::error::Error>::from(text).to_string(), "é!é");
}

#[test]
fn tree_map_is_collected_on_any_allocator_that_has_a_default() {
    fn collect<A: mem_alloc::api::Allocator + Default>() -> TreeMap<u8, u8, A> {
        (0..3).zip(1..).collect()
    }
    let map = collect::<mem_alloc::api::Global>();
    assert!(map.iter().eq(&TreeMap::from_iter([(0, 1), (1, 2), (2, 3)])));
}
