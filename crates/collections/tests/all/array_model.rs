//! `Array` and `VirtualVec` against `Vec`, on random sequences of calls.

use collections::growth::{Add, Double, Growth};
use collections::{Array, VirtualVec};
use mem_alloc::api::Allocator;
use proptest::prelude::*;

use crate::support::{
    Counted, CountedUnit, Element, Lying, OverAligned, TestAllocator, fuse, live, panics,
};

const CALLS: u8 = 25;

/// One call: which, two positions, and keys for the values that it adds.
type Step = (u8, usize, usize, Vec<u8>);

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let step = (0..CALLS, 0..64usize, 0..64usize, prop::collection::vec(0..4u8, 1..20));
    prop::collection::vec(step, 1..if cfg!(miri) { 12 } else { 40 })
}

fn keys<'a, T: Element + 'a>(values: impl IntoIterator<Item = &'a T>) -> Vec<u8> {
    values.into_iter().map(T::key).collect()
}

/// Takes up to `count` values, from each end in turn.
fn take<T: Element>(mut values: impl DoubleEndedIterator<Item = T>, count: usize) -> Vec<u8> {
    let next = |turn| if turn % 2 == 0 { values.next() } else { values.next_back() };
    let taken = (0..count).map_while(next).map(|value| value.key()).collect();
    // Rust leaks a function's result if an argument's `Drop` panics on the way out.
    drop(values);
    taken
}

/// Makes the call on any sequence, and gives the keys of the values that came out.
macro_rules! call {
    ($sequence:ident, $step:expr) => {{
        let (call, a, b, new_keys) = $step;
        let (a, b, key, len) = (*a, *b, new_keys[0], $sequence.len());
        let at = a % (len + 1);
        let range = at..at + b % (len - at + 1);
        let new = new_keys.iter().map(|&key| T::new(key));
        let mut out = Vec::new();
        match call {
            0 => $sequence.push(T::new(key)),
            1 => $sequence.insert(at, T::new(key)),
            2 => $sequence.extend(new),
            3 => $sequence.extend(Lying(new, b)),
            4 => $sequence.extend_from_slice(&new.collect::<Vec<_>>()),
            5 => $sequence.extend_from_within(range),
            6 => $sequence.resize(a, T::new(key)),
            7 => $sequence.resize_with(a, || T::new(key)),
            8 => out = take($sequence.splice(range, Lying(new, a)), b % 4),
            9 => out = keys(&$sequence.pop()),
            10 => out = keys(&$sequence.pop_if(|value| value.key() == key)),
            11 if at < len => out.push($sequence.remove(at).key()),
            12 if at < len => out.push($sequence.swap_remove(at).key()),
            13 => $sequence.truncate(a),
            14 => out = take($sequence.drain(range), b % 4),
            15 => $sequence.retain(|value| *value != T::new(key)),
            16 => $sequence.retain_mut(|value| std::mem::replace(value, T::new(key)).key() != 0),
            17 => $sequence.dedup(),
            18 => {
                let picked = $sequence.extract_if(range, |value| *value == T::new(key));
                out = picked.take(a % 4).map(|value| value.key()).collect();
            }
            19 => {
                let mut tail = $sequence.split_off(at);
                tail.reverse();
                $sequence.append(&mut tail);
                out = keys(&tail);
            }
            20 => $sequence.shrink_to(a),
            21 => {
                let mut rest = $sequence.clone().into_iter();
                out = take(rest.by_ref(), a % 4);
                out.extend(take(rest.clone(), b));
            }
            22 => {
                let mut source = $sequence.clone();
                source.reverse();
                source.resize(a, T::new(key));
                $sequence.clone_from(&source);
            }
            23 => $sequence.reserve_exact(a),
            24 => $sequence.dedup_by_key(|value| value.key() / 2),
            _ => {}
        }
        out
    }};
}

fn agree<T: Element, G: Growth>(steps: &[Step], allocator: impl Allocator + Clone) {
    let mut array = Array::new_in(allocator).with_growth::<G>();
    let mut model = Vec::<T>::new();
    for step in steps {
        assert_eq!(call!(array, step), call!(model, step), "{step:?}");
        assert_eq!(keys(&array), keys(&model), "{step:?}");
        assert!(array.len() <= array.capacity());
    }
    assert_eq!(keys(&*array.into_boxed_slice()), keys(&model));
    drop(model);
    assert_eq!(live(), 0);
}

/// Sets off a fault before each step, and checks that the array then owns exactly the live values.
fn survive<T: Element>(steps: &[Step], set_fault: impl Fn(&TestAllocator, usize)) {
    let allocator = TestAllocator::default();
    let mut array = Array::<T, _>::new_in(&allocator);
    for step in steps {
        set_fault(&allocator, step.1 ^ step.2);
        panics(|| call!(array, step));
        fuse(None);
        assert_eq!(keys(&array).len(), live(), "{step:?}");
    }
    drop(array);
    assert_eq!(live(), 0);
}

fn virtual_vec_agrees<T: Element>(steps: &[Step], mut vector: VirtualVec<T>) {
    let mut model = Vec::<T>::new();
    for step in steps {
        assert_eq!(call!(vector, step), call!(model, step), "{step:?}");
        assert_eq!(keys(&vector), keys(&model), "{step:?}");
        assert!(vector.len() <= vector.capacity() && vector.capacity() <= vector.max_len());
    }
    drop((vector, model));
    assert_eq!(live(), 0);
}

/// With panics in user code, or else so low a limit that many calls are refused. Both at once would
/// panic during a panic.
fn virtual_vec_survives<T: Element>(steps: &[Step], with_panics: bool) {
    let mut vector =
        if with_panics { VirtualVec::<T>::new() } else { VirtualVec::with_max_len(40) };
    for step in steps {
        fuse(with_panics.then_some((step.1 ^ step.2) % 24));
        panics(|| call!(vector, step));
        fuse(None);
        assert_eq!(keys(&vector).len(), live(), "{step:?}");
    }
    drop(vector);
    assert_eq!(live(), 0);
}

proptest! {
    #![proptest_config(test_support::config(256))]

    #[test]
    fn agrees_with_vec_for_every_kind_of_element(steps in steps(), surplus in 0..40usize) {
        let allocator = TestAllocator::generous(surplus);
        agree::<u8, Double>(&steps, &allocator);
        agree::<Counted, Double>(&steps, &allocator);
        agree::<Counted, Add<3>>(&steps, &allocator);
        agree::<CountedUnit, Double>(&steps, &allocator);
        agree::<OverAligned, Double>(&steps, &allocator);
    }

    #[test]
    fn agrees_with_vec_on_a_stack(steps in steps()) {
        let stack = mem_alloc::Stack::with_capacity(1 << 22);
        agree::<u8, Add<1>>(&steps, &stack);
        agree::<Counted, Double>(&steps, &stack);
        agree::<OverAligned, Double>(&steps, &stack);
    }

    #[test]
    #[cfg_attr(panic = "abort", ignore = "needs unwinding")]
    fn panic_in_user_code_neither_leaks_nor_drops_twice(steps in steps()) {
        let light = |_: &TestAllocator, nth: usize| _ = fuse(Some(nth % 24));
        survive::<Counted>(&steps, light);
        survive::<CountedUnit>(&steps, light);
    }

    #[test]
    #[cfg_attr(panic = "abort", ignore = "needs unwinding")]
    fn refused_allocation_neither_leaks_nor_drops_twice(steps in steps()) {
        survive::<Counted>(&steps, |allocator, nth| allocator.fail_at(nth % 3));
        survive::<Counted>(&steps, |allocator, nth| allocator.set_full(nth % 3 == 0));
    }

    #[test]
    fn virtual_vec_agrees_with_vec_for_every_kind_of_element(steps in steps()) {
        virtual_vec_agrees::<Counted>(&steps, VirtualVec::new());
        virtual_vec_agrees::<CountedUnit>(&steps, VirtualVec::new());
        virtual_vec_agrees::<OverAligned>(&steps, VirtualVec::with_capacity(3));
    }

    #[test]
    #[cfg_attr(panic = "abort", ignore = "needs unwinding")]
    fn virtual_vec_neither_leaks_nor_drops_twice(steps in steps(), with_panics: bool) {
        virtual_vec_survives::<Counted>(&steps, with_panics);
        virtual_vec_survives::<CountedUnit>(&steps, with_panics);
    }
}

#[test]
fn program_for_vec_runs_the_same_after_a_change_of_import() {
    macro_rules! program {
        ($import:path) => {{
            use $import as Vec;

            #[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
            struct Path(Vec<u8>);

            fn shorten<'a>(names: Vec<&'static str>) -> Vec<&'a str> {
                names
            }

            let empty: Vec<u8> = Vec::new();
            let mut values = Vec::with_capacity(2);
            values.extend(&[5, 3, 8]);
            values.push(values.len() as u8);
            values.insert(1, values[0]);
            values.sort_unstable();
            values.dedup();
            for value in &mut values {
                *value += 1;
            }
            values[..2].swap(0, 1);
            values.append(&mut Vec::from([1, 2]));
            values.shrink_to_fit();
            assert!(values.contains(&9) && values != empty && values[3..] == [1, 2]);
            let doubled: Vec<_> = values.iter().map(|value| value * 2).collect();
            let mut paths = Vec::from([Path(doubled), Path::default(), Path(values.clone())]);
            paths.sort();
            let names = shorten(Vec::from(&["a", "b"][..])).join("/");
            format!("{paths:?} {names} {:?}", values.into_iter().rev().max())
        }};
    }
    const EMPTY: collections::Array<u8> = collections::Array::new();
    assert!(EMPTY.is_empty());
    let expected = program!(std::vec::Vec);
    assert_eq!(program!(collections::Array), expected);
    assert_eq!(program!(collections::VirtualVec), expected);
}
