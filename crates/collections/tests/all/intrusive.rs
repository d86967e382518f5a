//! `IntrusiveList` against a model, and with elements that misbehave.

use std::alloc::Layout;
use std::cell::{Cell, RefCell};
use std::mem;
use std::rc::Rc;

use collections::IntrusiveList;
use collections::intrusive::LinkErrorKind::*;
use collections::intrusive::{Iter, Link, Linked, Owner};
use mem_alloc::{BlockPool, Stack, api};
use proptest::prelude::*;
use static_assertions::{assert_impl_all, assert_not_impl_any};

use crate::support::*;

assert_impl_all!(IntrusiveList<Box<Entity>>: Send);
assert_not_impl_any!(IntrusiveList<Box<Rc<u8>>>: Send);
assert_not_impl_any!(IntrusiveList<Box<u8>>: Sync);
assert_not_impl_any!(IntrusiveList<&'static u8>: Send, Sync);
assert_not_impl_any!(IntrusiveList<Rc<u8>>: Send, Sync);
assert_not_impl_any!(IntrusiveList<api::Box<u8, &'static BlockPool>>: Send, Sync);
assert_not_impl_any!(Iter<'static, Box<u8>>: Send, Sync);
assert_not_impl_any!(Link: Sync);

#[derive(Debug)]
#[repr(C, align(64))]
struct Entity {
    value: Counted,
    main: Link,
    spare: Link,
}

struct Spare;

impl Linked for Entity {
    fn link(&self) -> &Link {
        &self.main
    }
}

impl Linked<Spare> for Entity {
    fn link(&self) -> &Link {
        &self.spare
    }
}

fn entity(key: u8) -> Entity {
    Entity { value: Counted::new(key), main: Link::new(), spare: Link::new() }
}

fn key(entity: &Entity) -> u8 {
    entity.value.key()
}

/// The keys from the front, having checked that the way back is the same.
fn keys<P: Owner<Target = Entity>, Tag>(list: &IntrusiveList<P, Tag>) -> Vec<u8> {
    let keys: Vec<u8> = list.iter().map(key).collect();
    assert!(list.iter().rev().map(key).eq(keys.iter().rev().copied()));
    assert_eq!((list.len(), list.is_empty()), (keys.len(), keys.is_empty()));
    let mut rest = list.iter();
    rest.next();
    assert_eq!(rest.len(), keys.len().saturating_sub(1));
    assert_eq!(list.front().map(key), keys.first().copied());
    assert_eq!(list.back().map(key), keys.last().copied());
    keys
}

type Step = (u8, u8, u8);

/// Moves elements among two lists and the owners that are in neither.
fn agree<P: Owner<Target = Entity>>(steps: &[Step], mut own: impl FnMut(Entity) -> P) {
    let mut lists = [IntrusiveList::<P>::new(), IntrusiveList::new()];
    let mut models = [Vec::new(), Vec::new()];
    let mut loose = Vec::new();
    for (new, &(operation, side, at)) in (0..).zip(steps) {
        let (list, model) = (&mut lists[usize::from(side % 2)], &mut models[usize::from(side % 2)]);
        let at = usize::from(at) % (model.len() + 1);
        let mut owner = || loose.pop().unwrap_or_else(|| own(entity(new)));
        let (taken, expected) = match operation % 12 {
            0..=2 => {
                let owner = owner();
                model.push(key(&owner));
                (list.push_back(owner).err().map(|error| error.into_value()), None)
            }
            3..=5 => {
                let owner = owner();
                model.insert(0, key(&owner));
                (list.push_front(owner).err().map(|error| error.into_value()), None)
            }
            6 => (list.pop_front(), (!model.is_empty()).then(|| model.remove(0))),
            7 => (list.pop_back(), model.pop()),
            8 | 9 => {
                let taken = list.remove_chosen(|list| list.iter().nth(at)).ok();
                (taken, (at < model.len()).then(|| model.remove(at)))
            }
            10 => {
                list.retain(|entity| usize::from(key(entity)) % 4 != at);
                model.retain(|&key| usize::from(key) % 4 != at);
                (None, None)
            }
            _ => {
                if at == 0 {
                    list.clear();
                    model.clear();
                }
                (None, None)
            }
        };
        assert_eq!(taken.as_deref().map(key), expected);
        assert!(taken.iter().all(|owner| !owner.main.is_linked() && !list.contains(owner)));
        loose.extend(taken);
        assert_eq!(keys(list), *model);
        for (at, entity) in list.iter().enumerate() {
            assert_eq!(list.next(entity).map(key), model.get(at + 1).copied());
            assert_eq!(list.previous(entity).map(key), model.get(at.wrapping_sub(1)).copied());
        }
        // A list may move.
        lists.swap(0, 1);
        models.swap(0, 1);
    }
}

/// Names any element to either list, so that many calls are refused and must change nothing.
fn agree_when_shared<P: Owner<Target = Entity> + Clone>(steps: &[Step], owners: &[P]) {
    let mut lists = [IntrusiveList::<P>::new(), IntrusiveList::new()];
    let mut models = [Vec::new(), Vec::new()];
    let mut all = IntrusiveList::<P, Spare>::new();
    owners.iter().for_each(|owner| all.push_back(owner.clone()).unwrap());
    for &(operation, one, other) in steps {
        let [owner, anchor] = [one, other].map(|at| &owners[usize::from(at) % owners.len()]);
        let linked = models.iter().any(|model| model.contains(&key(owner)));
        let side = usize::from(operation >= 192);
        let (list, model) = (&mut lists[side], &mut models[side]);
        let found = model.iter().position(|&other| other == key(anchor));
        assert_eq!((list.contains(anchor), owner.main.is_linked()), (found.is_some(), linked));
        let (outcome, place) = match operation % 7 {
            0 => (list.push_front(owner.clone()), Some(0)),
            1 => (list.push_back(owner.clone()), Some(model.len())),
            2 => (list.insert_before(anchor, owner.clone()), found),
            3 => (list.insert_after(anchor, owner.clone()), found.map(|at| at + 1)),
            to @ (4 | 5) => {
                let moved =
                    if to == 4 { list.move_to_front(anchor) } else { list.move_to_back(anchor) };
                let expected = found.map(|at| match to {
                    4 => model[..=at].rotate_right(1),
                    _ => model[at..].rotate_left(1),
                });
                assert_eq!(moved.map_err(|error| error.kind()), expected.ok_or(NotInThisList));
                assert_eq!(keys(list), *model);
                continue;
            }
            _ => {
                let taken = list.remove(anchor).map(|owner| key(&owner));
                let expected = found.map(|at| model.remove(at)).ok_or(NotInThisList);
                assert_eq!(taken.map_err(|error| error.kind()), expected);
                assert!(list.next(anchor).is_none() && list.previous(anchor).is_none());
                continue;
            }
        };
        let expected = match place {
            None => Err((NotInThisList, key(owner))),
            Some(_) if linked => Err((AlreadyLinked, key(owner))),
            Some(at) => {
                model.insert(at, key(owner));
                Ok(())
            }
        };
        assert_eq!(outcome.map_err(|error| (error.kind(), key(&error.into_value()))), expected);
        assert_eq!(lists.each_ref().map(keys), models);
    }
    assert_eq!(lists.each_ref().map(keys), models);
    assert!(keys(&all).into_iter().eq(owners.iter().map(|owner| key(owner))));
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    prop::collection::vec(any::<Step>(), 0..if cfg!(miri) { 16 } else { 64 })
}

proptest! {
    #![proptest_config(test_support::config(256))]

    #[test]
    fn agrees_with_a_model_for_every_kind_of_owner(steps in steps()) {
        agree(&steps, Box::new);
        agree(&steps, Rc::new);
        let pool = BlockPool::with_capacity(Layout::new::<Entity>(), 64);
        agree(&steps, |entity| pool.alloc_box(entity));
        assert!(pool.is_empty());
        let slots: Vec<_> = steps.iter().map(|_| std::cell::OnceCell::new()).collect();
        agree(&steps, |entity| slots[usize::from(key(&entity))].get_or_init(|| entity));
        drop(slots);
        assert_eq!(live(), 0);
    }

    #[test]
    fn linking_twice_or_naming_the_wrong_list_changes_nothing(steps in steps()) {
        let entities = [0, 1, 2, 3, 4, 5].map(entity);
        agree_when_shared(&steps, &entities.each_ref());
        agree_when_shared(&steps, &entities.map(Rc::new));
        assert_eq!(live(), 0);
    }
}

#[test]
fn only_element_counts_as_linked() {
    let (only, mut list) = (entity(0), IntrusiveList::<&Entity>::new());
    list.push_back(&only).unwrap();
    assert!(only.main.is_linked() && list.contains(&only) && !only.main.clone().is_linked());
    assert_eq!(list.push_front(&only).unwrap_err().kind(), AlreadyLinked);
    drop(list);
    assert!(!only.main.is_linked());
}

#[test]
fn debug_shows_the_elements_and_which_links_are_in_use() {
    let (only, mut list) = (entity(0), IntrusiveList::<&Entity>::new());
    list.push_back(&only).unwrap();
    assert_eq!(format!("{list:?}"), format!("[{only:?}]"));
    assert_eq!(format!("{:?} {:?}", only.main, only.spare), "Link(linked) Link(unlinked)");
}

#[test]
fn list_at_a_forgotten_lists_address_does_not_follow_its_links() {
    let (kept, neighbour) = (entity(0), Box::new(entity(1)));
    {
        let mut list = IntrusiveList::<&Entity>::new();
        list.push_back(&kept).unwrap();
        list.push_back(&neighbour).unwrap();
        mem::forget(mem::take(&mut list));
        assert_eq!(list.remove(&kept).unwrap_err().kind(), NotInThisList);
    }
    drop(neighbour);
    let mut list = IntrusiveList::<&Entity>::new();
    assert_eq!(list.remove(&kept).unwrap_err().kind(), NotInThisList);
    assert_eq!(list.push_back(&kept).unwrap_err().kind(), AlreadyLinked);
}

#[test]
fn box_from_another_pool_is_refused_until_the_list_is_empty() {
    let pools = [(); 2].map(|()| BlockPool::with_capacity(Layout::new::<Entity>(), 1));
    let mut list = IntrusiveList::<_>::new();
    list.push_back(pools[0].alloc_box(entity(0))).unwrap();
    let error = list.push_back(pools[1].alloc_box(entity(1))).unwrap_err();
    assert_eq!((error.kind(), keys(&list)), (OtherAllocator, vec![0]));
    list.clear();
    list.push_back(error.into_value()).unwrap();
    assert_eq!(pools.each_ref().map(BlockPool::len), [0, 1]);
    drop(list);
    assert_eq!(pools.each_ref().map(BlockPool::len), [0, 0]);
}

/// Gives its own link number `answer`, then one from outside, and beyond that panics.
#[derive(Debug, Default)]
struct Liar<'a> {
    links: [Link; 2],
    outside: Option<&'a Link>,
    answer: Cell<usize>,
}

impl Linked for Liar<'_> {
    fn link(&self) -> &Link {
        self.links.iter().chain(self.outside).nth(self.answer.get()).expect("no such link")
    }
}

#[test]
fn link_that_is_shared_or_moves_about_is_refused() {
    let (stack, shared) = (Stack::with_capacity(1024), Link::new());
    let [first, second] =
        [(); 2].map(|()| &*stack.alloc(Liar { outside: Some(&shared), ..Liar::default() }));
    let mut list = IntrusiveList::<&Liar>::new();
    second.answer.set(2);
    assert_eq!(list.push_back(second).unwrap_err().kind(), MisplacedLink);
    list.push_back(first).unwrap();
    second.answer.set(1);
    assert_eq!(list.push_back(second).unwrap_err().kind(), MisplacedLink);
    first.answer.set(1);
    assert_eq!(list.push_back(first).unwrap_err().kind(), MisplacedLink);
    assert_eq!(list.remove(first).unwrap_err().kind(), NotInThisList);
    assert!(std::ptr::eq(list.pop_front().unwrap(), first));
    assert!(list.is_empty() && !shared.is_linked());
}

#[test]
fn element_that_gives_anothers_link_is_not_in_the_list() {
    let honest = Liar::default();
    let liar = Liar { outside: Some(&honest.links[0]), answer: 2.into(), ..Liar::default() };
    let mut list = IntrusiveList::<&Liar>::new();
    list.push_back(&honest).unwrap();
    assert_eq!(list.remove(&liar).unwrap_err().kind(), NotInThisList);
    assert!(std::ptr::eq(list.remove(&honest).unwrap(), &honest));
}

#[test]
#[cfg_attr(panic = "abort", ignore = "needs unwinding")]
fn link_that_panics_drops_the_owner() {
    let liar = Rc::new(Liar { answer: 2.into(), ..Liar::default() });
    let mut list = IntrusiveList::<Rc<Liar>>::new();
    assert!(panics(|| list.push_back(Rc::clone(&liar))));
    assert_eq!((Rc::strong_count(&liar), list.len()), (1, 0));
}

#[test]
#[cfg_attr(panic = "abort", ignore = "needs unwinding")]
fn destructor_that_panics_leaves_the_list_whole() {
    let mut list = IntrusiveList::<Box<Entity>>::new();
    (0..6).for_each(|key| list.push_back(Box::new(entity(key))).unwrap());
    fuse(Some(1));
    assert!(panics(|| list.retain(|entity| key(entity) % 2 == 1)));
    assert_eq!(keys(&list), [1, 3, 4, 5]);
    fuse(Some(1));
    assert!(panics(|| list.clear()));
    assert_eq!((live(), list.len()), (0, 0));
}

#[test]
fn destructor_may_link_an_element_that_has_just_left() {
    #[derive(Default)]
    struct Parent {
        link: Link,
        orphan: Option<Rc<Parent>>,
        children: RefCell<IntrusiveList<Rc<Parent>>>,
    }
    impl Linked for Parent {
        fn link(&self) -> &Link {
            &self.link
        }
    }
    impl Drop for Parent {
        fn drop(&mut self) {
            if let Some(orphan) = self.orphan.take() {
                self.children.get_mut().push_back(orphan).unwrap();
            }
        }
    }
    let (orphan, mut parent) = (Rc::<Parent>::default(), Parent::default());
    parent.orphan = Some(Rc::clone(&orphan));
    let mut list = IntrusiveList::<Rc<Parent>>::new();
    list.push_back(Rc::clone(&orphan)).unwrap();
    list.push_back(Rc::new(parent)).unwrap();
    drop(list);
    assert_eq!((Rc::strong_count(&orphan), orphan.link.is_linked()), (1, false));
}
