//! `HandleList`, against a vector of handles for each list.

use std::ptr;

use collections::list::{Handle, HandleList};
use mem_alloc::BlockPool;
use test_support::{Random, seed};

use crate::support::{Counted, Element, TestAllocator, burns, live, panics, steps};

type Tested<'a> = HandleList<Counted, &'a TestAllocator>;

/// A list, and the handle and key of each of its values.
struct Side<'a> {
    list: Tested<'a>,
    model: Vec<(Handle, u8)>,
}

impl Side<'_> {
    fn position(&self, handle: Handle) -> Option<usize> {
        self.model.iter().position(|entry| entry.0 == handle)
    }

    /// Gives new handles to the model's values from `start` on.
    fn renew(&mut self, start: usize) {
        let mut handle = self.list.front_handle();
        for (index, entry) in self.model.iter_mut().enumerate() {
            if index >= start {
                entry.0 = handle.unwrap();
            }
            handle = self.list.next_handle(handle.unwrap());
        }
    }

    /// Makes one random call with handles that may be stale or foreign.
    fn step(&mut self, other: &mut Self, [handle, anchor]: [Handle; 2], random: &mut Random) {
        let (found, key) = (self.position(handle), random.below(256) as u8);
        let (len, entry) = (self.model.len(), found.map(|index| self.model[index]));
        let lent = |value: Option<&mut Counted>| value.map(|value| value.key());
        let expected = entry.map(|entry| entry.1);
        match random.below(60) {
            0..=7 => self.model.push((self.list.push_back_handle(Counted::new(key)), key)),
            8..=15 => self.model.insert(0, (self.list.push_front_handle(Counted::new(key)), key)),
            16..=19 => assert_eq!(
                self.list.pop_back().map(|value| value.key()),
                self.model.pop().map(|entry| entry.1)
            ),
            20..=29 => {
                assert_eq!(self.list.remove(handle).map(|value| value.key()), expected);
                self.model.retain(|entry| entry.0 != handle);
            }
            30..=33 => {
                assert_eq!(lent(self.list.move_to_front(handle)), expected);
                self.model[..found.map_or(0, |index| index + 1)]
                    .rotate_right(found.map_or(0, |_| 1));
            }
            34..=37 => {
                assert_eq!(lent(self.list.move_to_back(handle)), expected);
                self.model[found.unwrap_or(len)..].rotate_left(found.map_or(0, |_| 1));
            }
            38..=49 => {
                let (is_after, is_valid) = (key % 2 == 1, self.position(anchor).is_some());
                let relink = if is_after { Tested::move_after } else { Tested::move_before };
                assert_eq!(
                    lent(relink(&mut self.list, handle, anchor)),
                    expected.filter(|_| is_valid)
                );
                if let Some(index) = found.filter(|_| is_valid && handle != anchor) {
                    let entry = self.model.remove(index);
                    self.model
                        .insert(self.position(anchor).unwrap() + usize::from(is_after), entry);
                }
            }
            50..=52 => {
                assert_eq!(lent(self.list.rotate_to(handle)), expected);
                self.model.rotate_left(found.unwrap_or(0));
            }
            53..=54 => {
                let at = random.below(len + 1);
                (other.list, other.model) = (self.list.split_off(at), self.model.split_off(at));
                other.renew(0);
            }
            55..=56 => {
                self.list.append(&mut other.list);
                self.model.append(&mut other.model);
                self.renew(len);
            }
            57 => {
                (other.list, other.model) = (self.list.clone(), self.model.clone());
                other.renew(0);
            }
            58 => {
                self.list.free_spare_nodes();
                self.renew(0);
            }
            _ => {
                self.list.clear();
                self.model.clear();
            }
        }
    }
}

#[test]
fn handle_finds_its_own_value_or_nothing() {
    let (allocator, mut random) = (TestAllocator::fenced(), Random::new(seed(1)));
    let mut sides =
        [(); 2].map(|()| Side { list: Tested::with_handles_in(&allocator), model: Vec::new() });
    // It starts with the handle of a list that is gone.
    let mut given = vec![HandleList::with_handles().push_back_handle(0)];
    for _ in 0..steps(2500) {
        sides.rotate_left(random.below(2));
        let [side, other] = &mut sides;
        let handles = [(); 2].map(|()| match random.pick(&side.model) {
            Some(index) if !random.one_in(4) => side.model[index].0,
            _ => given[random.below(given.len())],
        });
        side.step(other, handles, &mut random);
        given.extend(random.pick(&side.model).map(|index| side.model[index].0));
        given.drain(..given.len().saturating_sub(40));
        for side @ Side { list, model } in &sides {
            assert!(
                list.iter().rev().map(Counted::key).eq(model.iter().rev().map(|entry| entry.1))
            );
            assert!(
                list.iter()
                    .zip(model)
                    .all(|(value, entry)| ptr::eq(value, list.get(entry.0).unwrap()))
            );
            assert!(
                given
                    .iter()
                    .all(|&handle| list.get(handle).is_some() == side.position(handle).is_some())
            );
        }
        assert_eq!(live(), sides[0].list.len() + sides[1].list.len());
    }
}

#[test]
fn handle_stays_dead_when_its_address_is_used_again() {
    let pool = BlockPool::with_capacity(HandleList::<u8>::NODE_LAYOUT, 1);
    let (mut list, mut dead) = (HandleList::with_handles_in(&pool), Vec::new());
    for round in 0..12u8 {
        let handle = list.push_back_handle(round);
        assert!(list.try_push_back_handle(0).is_err());
        assert!(dead.iter().all(|&handle| list.remove(handle).is_none()));
        assert_eq!(list.get(handle), Some(&round));
        dead.push(handle);
        match round % 3 {
            0 => _ = list.pop_front(),
            1 => list.clear(),
            _ => list = HandleList::with_handles_in(&pool),
        }
    }
}

#[test]
fn node_that_came_from_another_list_does_not_revive_a_handle() {
    let [mut list, mut other] = [(); 2].map(|()| HandleList::with_handles());
    let foreign = other.push_back_handle(1u8);
    list.cursor_front_mut().splice_before(&mut other).unwrap();
    let stale = list.cursor_front().handle().unwrap();
    list.pop_front();
    let fresh = list.push_back_handle(2);
    assert_eq!([foreign, stale, fresh].map(|handle| list.get(handle)), [None, None, Some(&2)]);
    other.append(&mut list);
    assert_eq!([foreign, stale, fresh].map(|handle| other.get(handle)), [None; 3]);
    assert_eq!(list.get(fresh), None);
}

#[test]
fn split_at_the_front_and_splice_of_nothing_keep_the_handles() {
    let mut list = HandleList::with_handles();
    let [first, second] = [1u8, 2].map(|value| list.push_back_handle(value));
    let mut cursor = list.cursor_front_mut();
    let mut nothing = cursor.split_before();
    cursor.splice_after(&mut nothing).unwrap();
    assert_eq!((list.previous_handle(second), list.back_handle()), (Some(first), Some(second)));
    let front = list.cursor_back_mut().split_before();
    assert_eq!((front.get(first), list.get(first), list.get(second)), (None, None, Some(&2)));
}

#[test]
#[cfg_attr(panic = "abort", ignore = "needs unwinding")]
fn refused_split_or_panicking_drop_leaves_no_handle_dangling() {
    let allocator = TestAllocator::default();
    let mut list = Tested::with_handles_in(&allocator);
    let handles = [0, 1, 2, 3].map(|key| list.push_back_handle(Counted::new(key)));
    allocator.fail_at(2);
    assert!(panics(|| list.split_off(1)));
    assert_eq!(handles.map(|handle| list.get(handle).unwrap().key()), [0, 1, 2, 3]);
    assert!(burns(1, || list.clear()));
    assert!(live() == 0 && handles.iter().all(|&handle| list.get(handle).is_none()));
}
