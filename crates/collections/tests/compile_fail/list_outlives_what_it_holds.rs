use collections::intrusive::{Link, Linked};
use collections::{IntrusiveList, List};
use mem_alloc::Stack;

struct Entity(Link);

impl Linked for Entity {
    fn link(&self) -> &Link {
        &self.0
    }
}

fn nodes_outlive_reset(stack: &mut Stack) {
    let mut list = List::new_in(&*stack);
    list.push_back(1);
    stack.reset(); //~ E0502
}

fn value_outlives_removal(list: &mut List<u8>) -> u8 {
    let mut cursor = list.cursor_front_mut();
    let value = cursor.current().unwrap();
    cursor.remove_current(); //~ E0499
    *value
}

fn element_dies_while_linked() {
    let mut list = IntrusiveList::<&Entity>::new();
    let entity = Entity(Link::new());
    list.push_back(&entity).unwrap(); //~ E0597
}

fn boxed_element_outlives_removal(list: &mut IntrusiveList<Box<Entity>>) {
    let entity = list.front().unwrap();
    list.remove(entity).unwrap(); //~ E0502
}

fn main() {}
