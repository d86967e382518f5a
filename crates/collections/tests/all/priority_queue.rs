//! `PriorityQueue` against `BinaryHeap`, and `HandleQueue` against a list of its values.

use std::cell::RefCell;
use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::{iter, mem};

use collections::priority_queue::{Handle, PeekMut};
use collections::{HandleQueue, PriorityQueue};
use test_support::{Random, seed};

use crate::support::{Counted, Element, Lying, TestAllocator, burns, live, panics, steps};

type Plain<'a> = PriorityQueue<Counted, &'a TestAllocator>;
type Handled<'a> = HandleQueue<Counted, &'a TestAllocator>;

fn key(value: Counted) -> u8 {
    value.key()
}

fn step(queue: &mut Plain<'_>, model: &mut BinaryHeap<u8>, random: &mut Random) {
    let new = random.below(256) as u8;
    let many = Vec::from_iter((0..random.size(6)).map(|_| random.below(256) as u8));
    match random.below(40) {
        0..=9 => {
            queue.push(Counted::new(new));
            model.push(new);
        }
        10..=29 => assert_eq!(queue.pop().map(key), model.pop()),
        30..=34 => {
            let Some((mut ours, mut theirs)) = queue.peek_mut().zip(model.peek_mut()) else {
                return;
            };
            (*ours, *theirs) = (Counted::new(new), new);
            if new.is_multiple_of(2) {
                assert_eq!(
                    PeekMut::pop(ours).key(),
                    std::collections::binary_heap::PeekMut::pop(theirs)
                );
            }
        }
        35 => {
            queue.extend(Lying(many.iter().copied().map(Counted::new), 3));
            model.extend(many);
        }
        36 => {
            let values = many.iter().copied().map(Counted::new);
            queue.append(&mut PriorityQueue::from_iter_in(values, *queue.allocator()));
            model.extend(many);
        }
        37 => {
            queue.retain(|value| value.key() % 8 != new % 8);
            model.retain(|key| key % 8 != new % 8);
        }
        38 => queue.clone_from(&queue.clone()),
        _ => assert!(
            queue
                .clone()
                .into_sorted_vec()
                .into_iter()
                .map(key)
                .eq(model.clone().into_sorted_vec())
        ),
    }
}

#[test]
fn agrees_with_std() {
    let (allocator, mut random) = (TestAllocator::fenced(), Random::new(seed(1)));
    let (mut queue, mut model) = (PriorityQueue::new_in(&allocator), BinaryHeap::new());
    for _ in 0..steps(5000) {
        step(&mut queue, &mut model, &mut random);
        assert_eq!((queue.peek().map(Counted::key), live()), (model.peek().copied(), model.len()));
    }
}

#[test]
fn every_length_sorts() {
    let mut random = Random::new(seed(2));
    // The last is large enough to be prefetched.
    for len in (0..steps(90)).chain([steps(20_000)]) {
        let mut values = Vec::from_iter((0..len).map(|_| random.below(len) as u64));
        let mut queue = PriorityQueue::from(values.clone());
        values.sort_unstable();
        assert!(iter::from_fn(|| queue.pop()).eq(values.into_iter().rev()));
    }
    assert_eq!(PriorityQueue::from([(); 9]).into_sorted_vec(), [(); 9]);
}

#[test]
#[cfg_attr(panic = "abort", ignore = "needs unwinding")]
fn panic_in_a_comparison_a_clone_or_a_drop_leaks_nothing_and_drops_nothing_twice() {
    let (allocator, mut random) = (TestAllocator::default(), Random::new(seed(3)));
    let (mut queue, mut panics) = (PriorityQueue::new_in(&allocator), 0);
    for _ in 0..steps(1000) {
        let (mut model, nth) = (queue.iter().map(Counted::key).collect(), random.below(20));
        panics += usize::from(burns(nth, || step(&mut queue, &mut model, &mut random)));
        assert_eq!(live(), queue.len());
        // A comparison that panics may leave values out of order.
        queue = queue.into_vec().into();
    }
    assert!(panics > 0);
}

#[test]
#[cfg_attr(panic = "abort", ignore = "needs unwinding")]
fn closure_or_iterator_that_panics_leaves_the_order() {
    let mut queue = PriorityQueue::from_iter(0..9u64);
    assert!(panics(|| queue.extend((20..).inspect(|&value| assert!(value < 23)))));
    assert!(panics(|| queue.retain(|&value| value != 22 && (value != 0 || panic!()))));
    assert!(iter::from_fn(|| queue.pop()).eq((0..9).chain(20..22).rev()));

    let mut queue = HandleQueue::new();
    let [_, low] = [5, 1].map(|value| queue.push(value));
    assert!(panics(|| queue.update(low, |value| assert_eq!(mem::replace(value, 9), 0))));
    assert_eq!(queue.peek_handle(), Some(low));
}

#[test]
fn forgotten_guard_leaves_a_queue_that_is_in_order() {
    let mut queue = PriorityQueue::from_iter(0..9u64);
    mem::forget(queue.peek_mut());
    assert_eq!(queue.len(), 9);
    let mut top = queue.peek_mut().unwrap();
    *top = 0;
    mem::forget(top);
    queue.push(3);
    assert_eq!([queue.pop(), queue.pop(), queue.pop()], [Some(3), Some(0), None]);
}

#[test]
fn order_that_answers_at_random_loses_no_value() {
    struct Fickle<'a>(usize, &'a RefCell<Random>);
    impl Ord for Fickle<'_> {
        fn cmp(&self, _: &Self) -> Ordering {
            self.1.borrow_mut().below(3).cmp(&1)
        }
    }
    impl PartialOrd for Fickle<'_> {
        fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
            Some(self.cmp(other))
        }
    }
    impl PartialEq for Fickle<'_> {
        fn eq(&self, other: &Self) -> bool {
            self.cmp(other).is_eq()
        }
    }
    impl Eq for Fickle<'_> {}

    let random = RefCell::new(Random::new(seed(4)));
    let mut queue = PriorityQueue::from_iter((0..steps(300)).map(|id| Fickle(id, &random)));
    let mut ids = Vec::from_iter(iter::from_fn(|| queue.pop()).map(|value| value.0));
    ids.sort_unstable();
    assert!(ids.into_iter().eq(0..steps(300)));
}

#[test]
fn fixed_queues_report_what_does_not_fit() {
    let allocator = TestAllocator::generous(64);
    let mut queue = PriorityQueue::fixed_in(3, &allocator);
    assert!(queue.try_extend(0..5u64).unwrap_err().into_value().eq(3..5));
    assert_eq!((queue.try_push(7).unwrap_err().into_value(), queue.peek()), (7, Some(&2)));

    let mut queue = HandleQueue::fixed_in(2, &allocator);
    for value in 0..50 {
        let handles = [queue.push(value), queue.push(99)];
        assert_eq!(queue.try_push(7).unwrap_err().into_value(), 7);
        assert_eq!(handles.map(|handle| queue.remove(handle)), [Some(value), Some(99)]);
    }
    assert_eq!((allocator.calls(), queue.capacity(), queue.clone().capacity()), (3, 2, 2));
}

/// Makes one random call, with a handle that may be stale. The model has each handle's value.
fn step_with_handles(
    queue: &mut Handled<'_>,
    model: &mut Vec<(Handle, Option<u8>)>,
    random: &mut Random,
) {
    let new = random.below(256) as u8;
    let Some(index) = random.pick(model).filter(|_| !random.one_in(3)) else {
        return model.push((queue.push(Counted::new(new)), Some(new)));
    };
    let (handle, value) = &mut model[index];
    match random.below(200) {
        0 => {
            queue.clear();
            model.iter_mut().for_each(|entry| entry.1 = None);
        }
        1..=9 => queue.clone_from(&queue.clone()),
        10..=14 => queue.shrink_to_fit(),
        15..=49 => assert_eq!(queue.remove(*handle).map(key), value.take()),
        50..=89 => {
            let first = queue.peek_handle();
            let entry = model.iter_mut().find(|entry| Some(entry.0) == first);
            assert_eq!(queue.pop().map(key), entry.and_then(|entry| entry.1.take()));
        }
        _ => {
            let old = value.as_mut().map(|value| mem::replace(value, new));
            assert_eq!(
                queue.replace(*handle, Counted::new(new)).map(key).map_err(key),
                old.ok_or(new)
            );
        }
    }
    if model.len() > 100 {
        model.retain(|entry| entry.1.is_some() || random.one_in(2));
    }
}

#[test]
fn handles_follow_their_values() {
    let (allocator, mut random) = (TestAllocator::default(), Random::new(seed(5)));
    let (mut queue, mut model) = (HandleQueue::new_in(&allocator), Vec::new());
    for _ in 0..steps(3000) {
        step_with_handles(&mut queue, &mut model, &mut random);
        assert!(model.iter().all(|&(handle, value)| queue.get(handle).map(Counted::key) == value));
        assert_eq!(queue.peek().map(Counted::key), model.iter().filter_map(|entry| entry.1).max());
        assert_eq!(live(), queue.len());
    }
}

#[test]
#[cfg_attr(panic = "abort", ignore = "needs unwinding")]
fn handles_follow_their_values_through_panics() {
    let (allocator, mut random) = (TestAllocator::default(), Random::new(seed(6)));
    let mut queue = Handled::new_in(&allocator);
    for _ in 0..steps(1000) {
        let mut model = queue.iter().map(|(handle, value)| (handle, Some(value.key()))).collect();
        burns(random.below(12), || step_with_handles(&mut queue, &mut model, &mut random));
        assert!(
            queue.iter().all(|(handle, value)| std::ptr::eq(queue.get(handle).unwrap(), value))
        );
        assert_eq!(live(), queue.len());
    }
}

#[test]
fn refused_push_takes_no_slot() {
    let allocator = TestAllocator::default();
    let mut queue = HandleQueue::new_in(&allocator);
    for value in 0..40 {
        allocator.set_full(true);
        let handle = queue.try_push(value).unwrap_or_else(|error| {
            allocator.set_full(false);
            queue.push(error.into_value())
        });
        assert_eq!((queue.peek_handle(), queue.get(handle)), (Some(handle), Some(&value)));
    }
}

#[test]
fn handle_of_another_queue_finds_nothing() {
    let mut queues = vec![HandleQueue::new(); 2];
    let [first, second] = [0, 1].map(|index| queues[index].push(index));
    assert_eq!((queues[0].get(second), queues[1].get(first)), (None, None));
    assert_eq!(queues[1].remove(first), None);
}

#[test]
fn rolling_back_allocates_nothing_and_gives_the_same_handles() {
    let allocator = TestAllocator::default();
    let mut queue = HandleQueue::with_capacity_in(8, &allocator);
    let [first, second] = [1, 2].map(|value| queue.push(value));
    queue.remove(first);
    let (saved, calls) = (queue.clone(), allocator.calls());
    let [one, other] = [(); 2].map(|()| {
        queue.clone_from(&saved);
        (queue.remove(second), queue.get(first).copied(), queue.push(3), queue.push(4))
    });
    assert_eq!((one, one.0, one.1, allocator.calls()), (other, Some(2), None, calls));
}
