//! `Deque`, against `VecDeque`.

use std::collections::VecDeque;
use std::hash::BuildHasher;
use std::mem;

use collections::growth::{Add, Growth};
use collections::{Array, DefaultHashBuilder, Deque, ReserveErrorKind};
use test_support::{Random, seed};

use crate::support::{
    Counted, CountedUnit, Element, Lying, OverAligned, TestAllocator, burns, live, panics, steps,
};

type Tested<'a, T> = Deque<T, &'a TestAllocator, Add<3>>;

/// Makes one random call on both, and checks what it returns.
fn step<T: Element>(deque: &mut Tested<'_, T>, model: &mut VecDeque<u8>, random: &mut Random) {
    let key = |value: T| value.key();
    let new = T::new(random.below(256) as u8);
    let (len, new_key) = (model.len(), new.key());
    let [at, other] = [(); 2].map(|()| random.below(len + 1));
    let range = at.min(other)..at.max(other);
    match random.below(22) {
        0..=2 => assert_eq!(deque.push_back_mut(new).key(), *model.push_back_mut(new_key)),
        3..=5 => assert_eq!(deque.push_front_mut(new).key(), *model.push_front_mut(new_key)),
        6 => assert_eq!(deque.insert_mut(at, new).key(), *model.insert_mut(at, new_key)),
        7 => assert_eq!(deque.pop_front().map(key), model.pop_front()),
        8 => assert_eq!(deque.pop_back().map(key), model.pop_back()),
        9 => assert_eq!(deque.remove(at).map(key), model.remove(at)),
        10 => assert_eq!(deque.swap_remove_front(at).map(key), model.swap_remove_front(at)),
        11 => assert_eq!(deque.swap_remove_back(at).map(key), model.swap_remove_back(at)),
        12 => {
            let (mut ours, mut theirs) = (deque.drain(range.clone()), model.drain(range));
            assert_eq!(ours.next().map(key), theirs.next());
            assert_eq!(ours.next_back().map(key), theirs.next_back());
            assert_eq!(ours.len(), theirs.len());
        }
        13 => {
            deque.rotate_left(at);
            deque.rotate_right(other);
            model.rotate_left(at);
            model.rotate_right(other);
        }
        14 => {
            let hint = random.below(9);
            deque.extend(Lying((0..5).map(|_| new.clone()), hint));
            model.extend([new_key; 5]);
        }
        15 => {
            deque.resize(at + 3, new);
            model.resize(at + 3, new_key);
        }
        16 => {
            deque.retain(|value| value.key() % 8 != 1);
            model.retain(|key| key % 8 != 1);
        }
        17 => {
            let mut tail = deque.split_off(at);
            tail.append(deque);
            deque.clone_from(&tail);
            model.rotate_left(at);
        }
        18 => assert!(deque.make_contiguous().iter().map(T::key).eq(model.iter().copied())),
        19 => deque.shrink_to(at + other),
        20 => deque.reserve_exact(at),
        _ => {
            let (mut ours, mut theirs) = (deque.range_mut(range.clone()), model.range(range));
            assert_eq!(ours.nth(2).map(|value| value.key()), theirs.nth(2).copied());
            assert_eq!(ours.nth_back(1).map(|value| value.key()), theirs.nth_back(1).copied());
            assert!(ours.rev().map(|value| value.key()).eq(theirs.rev().copied()));
            assert_eq!(deque.get(at).map(T::key), model.get(at).copied());
        }
    }
}

fn agrees<T: Element>(allocator: &TestAllocator) {
    let mut random = Random::new(seed(1));
    let (mut deque, mut model) = (Deque::new_in(allocator).with_growth(), VecDeque::new());
    for _ in 0..steps(4000) {
        step::<T>(&mut deque, &mut model, &mut random);
        assert!(deque.iter().map(T::key).eq(model.iter().copied()));
    }
    assert!(Array::from(deque).iter().map(T::key).eq(model));
    assert_eq!(live(), 0);
}

#[test]
fn agrees_with_std() {
    agrees::<Counted>(&TestAllocator::fenced());
    agrees::<Counted>(&TestAllocator::generous(50));
    agrees::<CountedUnit>(&TestAllocator::default());
}

#[test]
#[cfg_attr(panic = "abort", ignore = "needs unwinding")]
fn panic_in_a_clone_or_a_drop_leaks_nothing_and_drops_nothing_twice() {
    let (allocator, mut random) = (TestAllocator::default(), Random::new(seed(2)));
    let (mut deque, mut panics) = (Deque::new_in(&allocator).with_growth(), 0);
    for _ in 0..steps(2000) {
        let mut model = deque.iter().map(Counted::key).collect();
        let nth = random.below(8);
        panics += usize::from(burns(nth, || step::<Counted>(&mut deque, &mut model, &mut random)));
        assert_eq!(live(), deque.len());
    }
    assert!(panics > 0);
}

/// `values`, of which the first `front` lie at the end of the block.
fn wrapped<T>(values: impl IntoIterator<Item = T>, front: usize) -> Deque<T> {
    let mut deque = Deque::from_iter(values);
    deque.shrink_to_fit();
    let mut first: Vec<T> = deque.drain(..front).collect();
    let mut deque = Deque::from(Array::from(deque));
    while let Some(value) = first.pop() {
        deque.push_front(value);
    }
    deque
}

#[test]
fn where_it_wraps_does_not_show() {
    let (values, hasher) = ([1, 3, 5, 7, 9], DefaultHashBuilder::default());
    let straight = Deque::from(values);
    for front in 1..5 {
        let deque = wrapped(values, front);
        assert_eq!(deque.as_slices(), values.split_at(front));
        assert!(deque == values && deque == straight && deque.cmp(&straight).is_eq());
        assert_eq!(hasher.hash_one(&deque), hasher.hash_one(&straight));
        for wanted in 0..11 {
            assert_eq!(deque.binary_search(&wanted), values.binary_search(&wanted));
            assert_eq!(deque.partition_point(|&value| value < wanted), wanted / 2);
            assert_eq!(deque.contains(&wanted), wanted % 2 == 1);
        }
    }
}

#[test]
fn fixed_deque_reports_what_does_not_fit() {
    let allocator = TestAllocator::generous(64);
    let mut deque = Deque::fixed_in(3, &allocator);
    assert!(deque.try_extend(0..5).unwrap_err().into_value().eq(3..5));
    assert!(deque.is_full() && deque == [0, 1, 2]);
    let error = deque.try_push_front(7).unwrap_err();
    assert!(matches!(error.kind(), ReserveErrorKind::Fixed(_)) && error.into_value() == 7);
    assert!(deque.try_insert(1, 7).is_err() && deque.try_resize(4, 7).is_err());
    deque.rotate_left(1);
    deque.reserve(0);
    assert_eq!((allocator.calls(), deque.clone().capacity()), (1, 3));

    let mut units = Deque::fixed(1);
    assert!(units.try_push_back(()).is_ok() && units.try_push_front(()).is_err());
}

#[test]
fn refusal_or_overflow_changes_nothing() {
    fn refuse(mut deque: Deque<u8, &TestAllocator, impl Growth>) {
        deque.rotate_left(1);
        deque.allocator().set_full(true);
        let mut other = Deque::from([9]);
        assert!(deque.try_push_back(9).is_err() && deque.try_append(&mut other).is_err());
        assert!(deque.try_clone().is_err() && deque.try_split_off(1).is_err());
        assert_eq!(deque.try_reserve(usize::MAX).unwrap_err().kind(), ReserveErrorKind::Overflow);
        assert!(deque == [2, 3, 1] && other == [9]);
    }
    refuse(Array::from_slice_in(&[1, 2, 3], &TestAllocator::default()).into());
}

#[test]
fn forgotten_drain_only_leaks() {
    let mut deque = wrapped((0..6).map(Counted::new), 2);
    let mut drain = deque.drain(1..4);
    drain.next();
    mem::forget(drain);
    deque.push_back(Counted::new(9));
    assert!(deque.iter().map(Counted::key).eq([0, 9]));
}

#[test]
fn clone_of_a_half_used_iterator_has_the_rest() {
    let mut values = wrapped((0..5).map(OverAligned::new), 2).into_iter();
    values.next();
    values.next_back();
    assert!(values.clone().map(|value| value.key()).eq(1..4));
}

#[test]
#[cfg_attr(panic = "abort", ignore = "needs unwinding")]
fn index_beyond_the_length_panics_though_it_is_within_the_capacity() {
    let mut deque = Deque::with_capacity(8);
    deque.push_back(1u8);
    assert!(panics(|| deque[1]) && panics(|| deque.swap(0, 1)) && panics(|| deque.insert(2, 0)));
    assert!(panics(|| deque.rotate_left(2)) && panics(|| deque.rotate_right(2)));
    assert!(panics(|| deque.range(..2).count()) && panics(|| deque.drain(..2).count()));
    assert_eq!(deque, [1]);
}

#[test]
#[cfg(feature = "std")]
fn bytes_pass_through_as_in_a_pipe() {
    use std::io::{BufRead, Read, Write};

    let (mut pipe, mut text) = (Deque::fixed(8), String::new());
    pipe.write_all(b"abc\nde").unwrap();
    assert_eq!(pipe.read_line(&mut text).unwrap(), 4);
    pipe.write_all(b"fghij").unwrap();
    assert!(pipe.write_all(b"kl").is_err());
    pipe.read_to_string(&mut text).unwrap();
    assert_eq!(text, "abc\ndefghij");
}
