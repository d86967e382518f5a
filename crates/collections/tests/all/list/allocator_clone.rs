//! Every container, on an allocator whose `Clone` makes another allocator. A block that is freed
//! on the wrong one makes that `TestAllocator` panic.

use std::ptr::NonNull;

use collections::{
    Array, ChainedMap, Deque, FixedMap, HandleList, HandleQueue, HashMap, HashSet, Interner, List,
    PriorityQueue, SameAllocator, SinglyList, TreeMap, TreeSet,
};
use mem_alloc::api::{Allocator, Layout, Refused};

use crate::support::{TestAllocator, panics};

#[derive(Default)]
struct Private(TestAllocator);

impl Clone for Private {
    fn clone(&self) -> Self {
        Self::default()
    }
}

// SAFETY: every call goes to the value's own `TestAllocator`, whose blocks are not inside it.
unsafe impl Allocator for Private {
    fn allocate(&self, layout: Layout) -> Result<NonNull<[u8]>, Refused> {
        (&self.0).allocate(layout)
    }

    unsafe fn deallocate(&self, block: NonNull<u8>, layout: Layout) {
        // SAFETY: the block is that allocator's.
        unsafe { (&self.0).deallocate(block, layout) }
    }
}

// SAFETY: it never claims to be another.
unsafe impl SameAllocator for Private {
    fn is_same(&self, _: &Self) -> bool {
        false
    }
}

macro_rules! filled {
    ($container:expr, $item:expr) => {{
        let mut container = $container;
        container.extend((0..if cfg!(miri) { 4 } else { 200 }).map($item));
        container
    }};
}

#[test]
#[cfg_attr(panic = "abort", ignore = "needs unwinding")]
fn split_that_would_hand_over_nodes_panics_and_changes_nothing() {
    let mut list = filled!(List::new_in(Private::default()), |n: u32| n);
    let mut map = filled!(TreeMap::new_in(Private::default()), |n: u32| (n, n));
    let (list_before, map_before) = (list.clone(), map.clone());
    assert!(panics(|| list.split_off(1)));
    assert!(panics(|| list.cursor_front_mut().split_after()));
    assert!(panics(|| list.cursor_back_mut().split_before()));
    assert!(panics(|| map.split_off(&1)) && panics(|| map.try_split_off(&1)));
    assert_eq!((list, map), (list_before, map_before));
}

#[test]
fn list_refuses_the_nodes_of_its_own_clone() {
    let mut list = filled!(List::new_in(Private::default()), |n: u32| n);
    let mut clone = list.clone();
    assert!(list.try_append(&mut clone).is_err());
    assert!(list.cursor_front_mut().splice_before(&mut clone).is_err());
    assert!(list.cursor_front_mut().splice_after(&mut clone).is_err());
    let mut singly = filled!(SinglyList::new_in(Private::default()), |n: u32| n);
    assert!(singly.try_append(&mut singly.clone()).is_err());
}

#[test]
fn split_and_append_that_move_values_free_each_block_where_it_came_from() {
    let mut array = filled!(Array::new_in(Private::default()), |n: u32| n);
    let mut tail = array.split_off(1);
    array.append(&mut tail);
    drop(array.into_iter().clone());
    let mut text = collections::String::from_str_in("keel", Private::default());
    assert_eq!(text.split_off(2), "el");
    let mut map = filled!(TreeMap::new_in(Private::default()), |n: u32| (n, n));
    let mut empty = TreeMap::new_in(map.allocator().clone());
    empty.append(&mut map);
}

#[test]
fn clone_frees_each_block_where_it_came_from() {
    fn check<C: Clone>(empty: impl Fn(Private) -> C, fill: impl Fn(C) -> C) {
        let full = fill(empty(Private::default()));
        let (mut clone, mut other) = (full.clone(), empty(Private::default()));
        clone.clone_from(&full);
        other.clone_from(&full);
        clone.clone_from(&empty(Private::default()));
    }

    let pair = |n: u32| (n, n);
    check(Array::new_in, |array| filled!(array, pair));
    check(List::new_in, |list| filled!(list, pair));
    check(SinglyList::new_in, |list| filled!(list, pair));
    check(TreeMap::new_in, |map| filled!(map, pair));
    check(ChainedMap::new_in, |map| filled!(map, pair));
    check(HashMap::new_in, |map| filled!(map, pair));
    check(HashSet::<(u32, u32), _, _>::new_in, |set| filled!(set, pair));
    check(|allocator| FixedMap::with_capacity_in(200, allocator), |map| filled!(map, pair));
    check(collections::String::new_in, |text| filled!(text, |_| 'a'));
    check(Interner::new_in, |mut names| {
        names.intern("keel");
        names
    });
}

#[test]
fn queues_and_sets_free_each_block_where_it_came_from() {
    let mut deque = filled!(Deque::new_in(Private::default()), |n: u32| n);
    let mut tail = deque.clone().split_off(1);
    deque.append(&mut tail);
    tail.clone_from(&deque);
    assert_eq!(tail, deque);

    let mut queue = filled!(PriorityQueue::new_in(Private::default()), |n: u32| n);
    let len = queue.len();
    queue.append(&mut queue.clone());
    assert_eq!(queue.len(), 2 * len);

    let mut queue = HandleQueue::new_in(Private::default());
    let handle = queue.push(7);
    assert_eq!(queue.clone().remove(handle), Some(7));

    let mut set = filled!(TreeSet::new_in(Private::default()), |n: u32| n);
    set.append(&mut (&set | &set.clone()));
    assert_eq!(set.len(), len);
}

#[test]
#[cfg_attr(panic = "abort", ignore = "needs unwinding")]
fn split_of_a_set_or_a_list_with_handles_does_not_trust_clone() {
    let mut set = filled!(TreeSet::new_in(Private::default()), |n: u32| n);
    let mut list = filled!(HandleList::with_handles_in(Private::default()), |n: u32| n);
    let handle = list.back_handle().unwrap();
    assert!(panics(|| set.split_off(&1)) && panics(|| list.split_off(1)));
    assert!(set.iter().eq(&list));
    assert_eq!(list.get(handle), set.last());
}
