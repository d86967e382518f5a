//! `TreeSet`, against `BTreeSet`.

use std::collections::BTreeSet;
use std::rc::Rc;

use collections::TreeSet;
use mem_alloc::BlockPool;
use test_support::{Random, seed};

use crate::support::{Counted, Element, TestAllocator, burns, live, steps};

type Tested<'a> = TreeSet<Counted, &'a TestAllocator>;

fn key(value: Counted) -> u8 {
    value.key()
}

fn step(set: &mut Tested<'_>, model: &mut BTreeSet<u8>, random: &mut Random) {
    let [one, other] = [(); 2].map(|()| random.below(256) as u8);
    let (value, range) = (Counted::new(one), one.min(other)..one.max(other));
    let counted_range = || Counted::new(range.start)..Counted::new(range.end);
    match random.below(20) {
        0..=8 => assert_eq!(set.insert(value), model.insert(one)),
        9..=11 => assert_eq!(set.replace(value).map(key), model.replace(one)),
        12 => assert_eq!(set.remove(&value), model.remove(&one)),
        13 => assert_eq!(set.take(&value).map(key), model.take(&one)),
        14 => assert_eq!(set.pop_first().map(key), model.pop_first()),
        15 => assert_eq!(set.pop_last().map(key), model.pop_last()),
        16 => {
            let ours = set.extract_if(counted_range(), |value| value.key() % 3 == 0).take(4);
            assert!(ours.map(key).eq(model.extract_if(range, |key| key % 3 == 0).take(4)));
        }
        17 => {
            let mut tail = set.split_off(&value);
            assert_eq!(tail.first().map(Counted::key), model.range(one..).next().copied());
            set.append(&mut tail);
        }
        18 => assert!(set.range(counted_range()).map(Counted::key).eq(model.range(range).copied())),
        _ => assert_eq!(set.clone().contains(&value), model.contains(&one)),
    }
}

#[test]
fn agrees_with_std() {
    let (allocator, mut random) = (TestAllocator::default(), Random::new(seed(1)));
    let (mut set, mut model) = (TreeSet::new_in(&allocator), BTreeSet::new());
    for _ in 0..steps(1500) {
        step(&mut set, &mut model, &mut random);
        assert!(set.iter().map(Counted::key).eq(model.iter().copied()));
        assert_eq!(live(), set.len());
    }
}

#[test]
#[cfg_attr(panic = "abort", ignore = "needs unwinding")]
fn panic_in_a_comparison_a_clone_or_a_drop_leaves_the_set_whole() {
    let (allocator, mut random) = (TestAllocator::default(), Random::new(seed(2)));
    let mut set = Tested::new_in(&allocator);
    for _ in 0..steps(600) {
        let mut model: BTreeSet<u8> = set.iter().map(Counted::key).collect();
        assert_eq!((live(), model.len()), (set.len(), set.len()));
        burns(random.below(40), || step(&mut set, &mut model, &mut random));
        assert!(set.iter().is_sorted());
    }
}

#[test]
fn sets_of_any_two_sizes_combine_as_stds() {
    fn agree<'a>(mut ours: impl Iterator<Item = &'a u16>, theirs: impl Iterator<Item = &'a u16>) {
        let theirs = Vec::from_iter(theirs);
        for (passed, &value) in theirs.iter().enumerate() {
            let (least, most) = ours.size_hint();
            assert!((least..=most.unwrap()).contains(&(theirs.len() - passed)));
            assert_eq!(ours.next(), Some(value));
        }
        assert_eq!((ours.next(), ours.next()), (None, None));
    }

    let mut random = Random::new(seed(3));
    for _ in 0..if cfg!(miri) { 3 } else { 150 } {
        let models = [(); 2].map(|()| {
            BTreeSet::from_iter((0..steps(random.size(8))).map(|_| random.below(100) as u16))
        });
        let [one, other] = models.clone().map(TreeSet::from_iter);
        let [left, right] = &models;
        agree(one.union(&other), left.union(right));
        agree(one.intersection(&other), left.intersection(right));
        agree(one.difference(&other), left.difference(right));
        agree(one.symmetric_difference(&other), left.symmetric_difference(right));
        assert_eq!(
            [one.is_subset(&other), one.is_superset(&other), one.is_disjoint(&other), one < other],
            [left.is_subset(right), left.is_superset(right), left.is_disjoint(right), left < right],
        );
        assert_eq!(&(&one | &other) - &(&one & &other), &one ^ &other);
    }
}

#[test]
fn insert_keeps_the_stored_value_and_replace_does_not() {
    let (old, new) = (Rc::new(1), Rc::new(1));
    let mut set = TreeSet::from([old.clone()]);
    assert!(!set.insert(new.clone()) && Rc::ptr_eq(set.get(&1).unwrap(), &old));
    assert!(Rc::ptr_eq(&set.replace(new.clone()).unwrap(), &old));
    assert!(Rc::ptr_eq(set.last().unwrap(), &new));
}

#[test]
fn set_on_a_full_pool_reports_what_does_not_fit() {
    let pool = BlockPool::with_capacity(TreeSet::<u16>::NODE_LAYOUT, 2);
    let mut set = TreeSet::new_in(&pool);
    let rest = set.try_extend(0..500u16).unwrap_err().into_value();
    assert_eq!(set.try_replace(999).unwrap_err().into_value(), 999);
    assert!(set.into_iter().chain(rest).eq(0..500));
}
