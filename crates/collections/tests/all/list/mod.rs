//! `List` and `SinglyList` against std's `LinkedList` and `VecDeque`.

mod allocator_clone;
mod circle;
mod cursor;
mod handles;

use std::collections::VecDeque;
use std::hash::{BuildHasher, RandomState};

use collections::{List, SameAllocator, SinglyList};
use mem_alloc::api::Global;
use mem_alloc::{BlockPool, FrameRing, Stack, SyncPool, Tlsf};
use proptest::prelude::*;
use static_assertions::{assert_impl_all, assert_not_impl_any};

use crate::support::*;

/// An operation's number, and its argument.
type Step = (u8, u8);

fn steps() -> impl Strategy<Value = Vec<Step>> {
    prop::collection::vec(any::<Step>(), 0..if cfg!(miri) { 16 } else { 48 })
}

fn keys<'a, T: Element + 'a>(values: impl IntoIterator<Item = &'a T>) -> Vec<u8> {
    values.into_iter().map(T::key).collect()
}

fn some<T: Element>(key: u8) -> impl Iterator<Item = T> {
    (0..key % 4).map(move |at| T::new(key ^ at))
}

/// The tests that are the same for both lists. `$more` takes a step that only one of them has.
macro_rules! list_tests {
    ($module:ident, $list:ident, $more:ident) => {
        mod $module {
            use std::cell::Cell;
            use std::marker::PhantomPinned;
            use std::rc::Rc;
            use std::sync::MutexGuard;

            use collections::$module::{IntoIter, Iter, IterMut};

            use super::*;

            assert_impl_all!($list<u8>: Send, Sync);
            assert_impl_all!($list<PhantomPinned>: Unpin);
            assert_impl_all!(IterMut<'static, Cell<u8>>: Send, Default);
            assert_impl_all!(Iter<'static, MutexGuard<'static, u8>>: Send, Sync, Default);
            assert_not_impl_any!($list<Rc<u8>>: Send, Sync);
            assert_not_impl_any!($list<Cell<u8>>: Sync);
            assert_not_impl_any!($list<u8, &'static BlockPool>: Send, Sync);
            assert_not_impl_any!(IntoIter<u8, &'static BlockPool>: Send, Sync);
            assert_not_impl_any!(Iter<'static, Cell<u8>>: Send, Sync);
            assert_not_impl_any!(IterMut<'static, MutexGuard<'static, u8>>: Send);

            fn _covariant<'a>(
                all: ($list<&'static u8>, Iter<'a, &'static u8>, IntoIter<&'static u8>),
            ) -> ($list<&'a u8>, Iter<'a, &'a u8>, IntoIter<&'a u8>) {
                all
            }

            fn step<T: Element, A: SameAllocator + Clone>(
                list: &mut $list<T, A>,
                model: &mut VecDeque<T>,
                (operation, key): Step,
            ) {
                let new = || T::new(key);
                match operation % 24 {
                    0 | 1 => {
                        list.push_back(new());
                        model.push_back(new());
                    }
                    2 | 3 => {
                        list.push_front(new());
                        model.push_front(new());
                    }
                    4 => assert_eq!(list.pop_front(), model.pop_front()),
                    5 => {
                        list.extend(Lying(some::<T>(key), usize::from(key % 7)));
                        model.extend(some(key));
                    }
                    6 => {
                        let mut other = $list::new_in(list.allocator().clone());
                        other.extend(some::<T>(key));
                        list.append(&mut other);
                        model.extend(some(key));
                        other.push_back(new());
                        assert_eq!(keys(&other), [new().key()]);
                    }
                    7 => {
                        list.retain(|value| value.key() % 3 != key % 4);
                        model.retain(|value| value.key() % 3 != key % 4);
                    }
                    8 => {
                        let keep = |value: &mut T| {
                            *value = T::new(value.key() ^ key);
                            value.key() > 40
                        };
                        list.retain_mut(keep);
                        model.retain_mut(keep);
                    }
                    9 => {
                        let values = list.iter_mut().chain(model.iter_mut());
                        values.for_each(|value| *value = T::new(value.key() ^ key));
                    }
                    10 => {
                        let fronts = list.front_mut().into_iter().chain(model.front_mut());
                        fronts.for_each(|value| *value = new());
                        let backs = list.back_mut().into_iter().chain(model.back_mut());
                        backs.for_each(|value| *value = T::new(!key));
                    }
                    11 => assert_eq!(list.contains(&new()), model.contains(&new())),
                    12 => {
                        let mut rest = list.clone().into_iter();
                        assert_eq!(rest.next().as_ref(), model.front());
                        assert_eq!(rest.len(), model.len().saturating_sub(1));
                        assert!(rest.clone().eq(model.iter().skip(1).cloned()));
                    }
                    13 => {
                        let copy = list.clone();
                        list.clone_from(&copy);
                        assert_eq!(*list, copy);
                    }
                    14 if key % 4 == 0 => {
                        list.clear();
                        model.clear();
                    }
                    _ => $more(list, model, key),
                }
            }

            fn agree<T: Element, A: SameAllocator + Clone>(steps: &[Step], allocator: A) {
                let (mut list, mut model) = ($list::<T, A>::new_in(allocator), VecDeque::new());
                for &next in steps {
                    step(&mut list, &mut model, next);
                    assert_eq!(keys(&list), keys(&model), "{next:?}");
                    assert_eq!((list.len(), list.iter().len()), (model.len(), model.len()));
                    assert_eq!(list.is_empty(), model.is_empty());
                    let mut rest = list.iter();
                    rest.next();
                    assert_eq!(rest.len(), model.len().saturating_sub(1));
                    assert_eq!((list.front(), list.back()), (model.front(), model.back()));
                }
                drop((list, model));
                assert_eq!(live(), 0);
            }

            /// After each step that `arm` may have made panic, the list is whole and is all there is.
            fn survive<T: Element>(steps: &[Step], arm: impl Fn(&TestAllocator, usize)) {
                let allocator = TestAllocator::default();
                let mut list = $list::<T, _>::new_in(&allocator);
                for &next in steps {
                    let mut model = list.iter().cloned().collect();
                    arm(&allocator, usize::from(next.0 / 24));
                    panics(|| step(&mut list, &mut model, next));
                    fuse(None);
                    drop(model);
                    assert_eq!((keys(&list).len(), list.len()), (live(), live()), "{next:?}");
                    assert_eq!(list.back(), list.iter().last());
                }
                drop(list);
                assert_eq!(live(), 0);
            }

            proptest! {
                #![proptest_config(test_support::config(256))]

                #[test]
                fn agrees_with_vec_deque_for_every_kind_of_element(steps in steps()) {
                    let allocator = TestAllocator::default();
                    agree::<u8, _>(&steps, Global);
                    agree::<Counted, _>(&steps, &allocator);
                    agree::<CountedUnit, _>(&steps, &allocator);
                    agree::<OverAligned, _>(&steps, &allocator);
                }

                #[test]
                #[cfg_attr(panic = "abort", ignore = "needs unwinding")]
                fn panic_in_user_code_neither_leaks_nor_drops_twice(steps in steps()) {
                    survive::<Counted>(&steps, |_, nth| _ = fuse(Some(nth)));
                }

                #[test]
                #[cfg_attr(panic = "abort", ignore = "needs unwinding")]
                fn refused_allocation_neither_leaks_nor_drops_twice(steps in steps()) {
                    survive::<Counted>(&steps, |allocator, nth| allocator.fail_at(nth % 3));
                }
            }

            #[test]
            fn works_on_every_allocator() {
                let count: u8 = if cfg!(miri) { 8 } else { 48 };
                let steps: Vec<Step> = (0..count).map(|at| (at, at.wrapping_mul(37))).collect();
                let node = $list::<Counted>::NODE_LAYOUT;
                agree::<Counted, _>(&steps, &Stack::with_capacity(1 << 16));
                agree::<Counted, _>(&steps, &FrameRing::<2>::with_capacity(1 << 16));
                agree::<Counted, _>(&steps, &Tlsf::with_capacity(1 << 16));
                agree::<Counted, _>(&steps, &BlockPool::with_capacity(node, 200));
                agree::<Counted, _>(&steps, &SyncPool::with_capacity(node, 200));
                agree::<Counted, _>(&steps, &Global);
            }

            #[test]
            #[cfg_attr(panic = "abort", ignore = "needs unwinding")]
            fn full_pool_gives_values_back() {
                let pool = BlockPool::with_capacity($list::<u8>::NODE_LAYOUT, 2);
                let mut list = $list::new_in(&pool);
                assert!(pool.is_empty());
                assert!(list.try_extend(1..=4u8).unwrap_err().into_value().eq([3, 4]));
                assert_eq!(list.try_push_back(5).unwrap_err().into_value(), 5);
                assert_eq!(list.try_push_front(6).unwrap_err().into_value(), 6);
                let message = list.try_clone().unwrap_err().to_string();
                assert_eq!(panic_message(|| list.push_back(7)), message);
                assert_eq!(keys(&list), [1, 2]);
            }

            #[test]
            #[cfg_attr(panic = "abort", ignore = "needs unwinding")]
            fn append_across_allocators_changes_nothing() {
                let allocators = [TestAllocator::default(), TestAllocator::default()];
                let [mut one, mut other] = allocators.each_ref().map($list::new_in);
                one.push_back(1u8);
                other.push_back(2);
                let message = one.try_append(&mut other).unwrap_err().to_string();
                assert!(message.contains("different allocators"), "{message}");
                assert_eq!(panic_message(|| one.append(&mut other)), message);
                assert_eq!((keys(&one), keys(&other)), (vec![1], vec![2]));
            }

            #[test]
            #[cfg_attr(panic = "abort", ignore = "needs unwinding")]
            fn drop_goes_on_after_a_destructor_panics() {
                let allocator = TestAllocator::default();
                let mut list = $list::new_in(&allocator);
                list.extend((0..5).map(Counted::new));
                fuse(Some(1));
                assert!(panics(|| drop(list)));
                assert_eq!(live(), 0);
            }
        }
    };
}

list_tests!(list, List, list_step);
list_tests!(singly_list, SinglyList, singly_step);

fn singly_step<T, A: SameAllocator>(list: &mut SinglyList<T, A>, model: &mut VecDeque<T>, _: u8) {
    list.reverse();
    model.make_contiguous().reverse();
}

fn list_step<T: Element, A: SameAllocator + Clone>(
    list: &mut List<T, A>,
    model: &mut VecDeque<T>,
    key: u8,
) {
    let at = usize::from(key / 4) % (model.len() + 1);
    match key % 4 {
        0 => assert_eq!(list.pop_back(), model.pop_back()),
        1 => assert_eq!(
            keys(list.split_off(at).iter().rev()),
            keys(model.split_off(at).iter().rev())
        ),
        2 => assert!(list.clone().into_iter().rev().eq(model.iter().rev().cloned())),
        _ => {
            // The two ends meet, and no value is lent twice.
            let mut values = list.iter_mut();
            let mut lent: Vec<_> = values.by_ref().rev().take(at).collect();
            lent.extend(values.collect::<Vec<_>>().into_iter().rev());
            assert!(lent.into_iter().eq(model.iter_mut().rev()));
        }
    }
    assert_eq!(keys(list.iter().rev()), keys(model.iter().rev()));
}

#[test]
fn program_for_linked_list_runs_after_a_change_of_import() {
    macro_rules! program {
        ($list:ident, $hasher:expr) => {{
            let mut list = $list::new();
            list.push_back(2);
            list.push_front(1);
            list.extend(&[3, 4]);
            list.append(&mut $list::from([5, 6]));
            for value in &mut list {
                *value *= 10;
            }
            let odd: $list<_> = list.iter().map(|value| value + 1).collect();
            let empty: $list<i32> = Default::default();
            let order = (list.cmp(&odd), list.partial_cmp(&empty), list == list.clone());
            let hash = $hasher.hash_one(&list);
            let ends = (list.pop_front(), list.contains(&30), list.back().copied());
            format!("{list:?} {order:?} {hash} {ends:?} {:?}", odd.into_iter().max())
        }};
    }
    use std::collections::LinkedList;
    let hasher = RandomState::new();
    assert_eq!(program!(List, hasher), program!(LinkedList, hasher));
    assert_eq!(program!(SinglyList, hasher), program!(LinkedList, hasher));
}
