//! Rotation and wrapping cursors, on the extrusive and the intrusive list at once.

use std::collections::VecDeque;

use collections::intrusive::{Link, LinkErrorKind, Linked};
use collections::{IntrusiveList, List};
use test_support::{Random, seed};

use crate::support::steps;

struct Player(usize, Link);

impl Linked for Player {
    fn link(&self) -> &Link {
        &self.1
    }
}

#[test]
fn both_lists_turn_as_a_deque_does() {
    let mut random = Random::new(seed(1));
    let (mut list, mut intrusive) = (List::new(), IntrusiveList::<Box<Player>>::new());
    let mut model = VecDeque::new();
    for id in 0..steps(1500) {
        let (len, [left, right]) = (model.len(), [(); 2].map(|()| random.below(12)));
        let wrapped = |count: usize| count.checked_rem(len).unwrap_or(0);
        list.rotate_left(left);
        intrusive.rotate_left(left);
        model.rotate_left(wrapped(left));
        list.rotate_right(right);
        intrusive.rotate_right(right);
        model.rotate_right(wrapped(right));

        let (mut cursor, mut other, mut at) =
            (list.cursor_front_mut(), intrusive.cursor_front_mut(), 0);
        for _ in 0..random.below(8) {
            if random.one_in(2) {
                cursor.move_next_wrapping();
                other.move_next_wrapping();
                at = wrapped(at + 1);
            } else {
                cursor.move_prev_wrapping();
                other.move_prev_wrapping();
                at = wrapped((at + len).saturating_sub(1));
            }
        }
        let player = Box::new(Player(id, Link::new()));
        match random.below(7) {
            0 if len > 0 => {
                cursor.insert_before(id);
                other.insert_before(player).unwrap();
                model.insert(at, id);
                at += 1;
            }
            0 | 1 => {
                cursor.insert_after(id);
                other.insert_after(player).unwrap();
                model.insert(len.min(at + 1), id);
                at += usize::from(len == 0);
            }
            2..=4 => {
                let removed = model.remove(at);
                assert_eq!(cursor.remove_current_wrapping(), removed);
                assert_eq!(other.remove_current_wrapping().map(|player| player.0), removed);
                at = at.checked_rem(model.len()).unwrap_or(0);
            }
            _ => {
                cursor.rotate_to_front();
                other.rotate_to_front();
                model.rotate_left(std::mem::take(&mut at));
            }
        }
        let here = model.get(at).copied();
        assert_eq!((cursor.index(), cursor.current().copied()), (here.map(|_| at), here));
        assert_eq!(other.current().map(|player| player.0), here);
        assert!(list.iter().eq(&model) && list.iter().rev().eq(model.iter().rev()));
        assert!(intrusive.iter().map(|player| &player.0).eq(&model));
        assert!(intrusive.iter().rev().map(|player| &player.0).eq(model.iter().rev()));
    }
}

#[test]
fn intrusive_list_rotates_to_its_own_elements_only() {
    let players = [0, 1, 2].map(|id| Player(id, Link::new()));
    let mut list = IntrusiveList::<&Player>::new();
    list.push_back(&players[0]).unwrap();
    list.rotate_to(&players[0]).unwrap();
    assert!(players[0].1.is_linked());
    list.push_back(&players[1]).unwrap();
    list.rotate_to(&players[1]).unwrap();
    assert_eq!(list.rotate_to(&players[2]).unwrap_err().kind(), LinkErrorKind::NotInThisList);

    let mut cursor = list.cursor_at(&players[0]).unwrap();
    let seen = [(); 3].map(|()| {
        cursor.move_next();
        cursor.current().map(|player| player.0)
    });
    assert_eq!(seen, [None, Some(1), Some(0)]);
}
