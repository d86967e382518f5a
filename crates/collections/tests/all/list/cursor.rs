//! `List`'s cursors.

use collections::list::{Cursor, CursorMut};

use super::*;

assert_impl_all!(Cursor<'static, u8>: Send, Sync, Clone);
assert_impl_all!(CursorMut<'static, u8>: Send, Sync);
assert_not_impl_any!(Cursor<'static, std::cell::Cell<u8>>: Send, Sync);
assert_not_impl_any!(CursorMut<'static, std::rc::Rc<u8>>: Send, Sync);
assert_not_impl_any!(CursorMut<'static, u8, &'static BlockPool>: Send, Sync);

/// The model's cursor is an index, and the length is the place off the list.
fn cursor_agrees(steps: &[Step]) {
    let allocator = TestAllocator::default();
    let mut list = List::new_in(&allocator);
    let (mut cursor, mut model, mut at) = (list.cursor_front_mut(), Vec::<u8>::new(), 0);
    for &(operation, key) in steps {
        let (places, off) = (model.len() + 1, at == model.len());
        let (after, before) = ((at + 1) % places, (at + places - 1) % places);
        assert_eq!(cursor.index(), (!off).then_some(at));
        assert_eq!(cursor.current(), model.get_mut(at));
        assert_eq!(cursor.peek_next(), model.get_mut(after));
        assert_eq!(cursor.peek_prev(), model.get_mut(before));

        let mut other = List::new_in(&allocator);
        other.extend(some::<u8>(key));
        let here = at;
        let mut insert = |place: usize, values: Vec<u8>| {
            at += if place <= at { values.len() } else { 0 };
            model.splice(place..place, values);
        };
        match operation % 13 {
            0..=2 => {
                cursor.move_next();
                at = after;
            }
            3..=5 => {
                cursor.move_prev();
                at = before;
            }
            6 => {
                cursor.insert_before(key);
                insert(here, vec![key]);
            }
            7 => {
                cursor.insert_after(key);
                insert(after, vec![key]);
            }
            8 => {
                insert(here, keys(&other));
                cursor.splice_before(&mut other).unwrap();
            }
            9 => {
                insert(after, keys(&other));
                cursor.splice_after(&mut other).unwrap();
            }
            10 => assert_eq!(cursor.remove_current(), (!off).then(|| model.remove(at))),
            11 => {
                assert!(cursor.split_before().into_iter().rev().eq(model.drain(..at).rev()));
                at = 0;
            }
            _ => {
                assert!(cursor.split_after().into_iter().eq(model.drain(after..)));
                at = at.min(model.len());
            }
        }
    }
    let (mut forward, mut backward) = (list.cursor_front(), list.cursor_back());
    for (index, value) in model.iter().enumerate() {
        assert_eq!((forward.index(), forward.current()), (Some(index), Some(value)));
        assert_eq!(backward.current(), model.iter().nth_back(index));
        forward.move_next();
        backward.move_prev();
    }
    assert_eq!((forward.index(), backward.index(), list.len()), (None, None, model.len()));
}

proptest! {
    #![proptest_config(test_support::config(256))]

    #[test]
    fn cursor_agrees_with_an_index(steps in steps()) {
        cursor_agrees(&steps);
    }
}

#[test]
fn splicing_the_empty_part_before_the_front_does_nothing() {
    let mut list = List::from([1u8, 2]);
    let mut cursor = list.cursor_front_mut();
    let mut empty = cursor.split_before();
    cursor.splice_before(&mut empty).unwrap();
    cursor.splice_after(&mut empty).unwrap();
    assert_eq!((cursor.index(), empty.len()), (Some(0), 0));
    assert_eq!((keys(&list), keys(list.iter().rev())), (vec![1, 2], vec![2, 1]));
}

#[test]
#[cfg_attr(panic = "abort", ignore = "needs unwinding")]
fn refusals_at_a_cursor_change_nothing() {
    let pools = [(); 2].map(|()| BlockPool::with_capacity(List::<u8>::NODE_LAYOUT, 1));
    let [mut list, mut other] = pools.each_ref().map(List::new_in);
    list.push_back(1u8);
    other.push_back(2);
    let mut cursor = list.cursor_front_mut();
    assert_eq!(cursor.try_insert_before(3).unwrap_err().into_value(), 3);
    assert_eq!(cursor.try_insert_after(4).unwrap_err().into_value(), 4);
    assert!(cursor.splice_before(&mut other).is_err() && cursor.splice_after(&mut other).is_err());
    assert_eq!(cursor.index(), Some(0));
    assert_eq!(panic_message(|| list.split_off(2)), "cannot split at 2 a list of 1");
    assert_eq!((keys(&list), keys(&other)), (vec![1], vec![2]));
}
