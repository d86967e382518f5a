use collections::{array, chained_map, deque, list, priority_queue, tree_map};

type Long = &'static u8;

fn values<'a>(long: array::ExtractIf<'a, Long, ()>) -> array::ExtractIf<'a, &'a u8, ()> {
    long //~ error lifetime
}

fn nodes<'a>(long: list::ExtractIf<'a, Long, ()>) -> list::ExtractIf<'a, &'a u8, ()> {
    long //~ error lifetime
}

type Chained<'a, V> = chained_map::ExtractIf<'a, u8, V, ()>;

fn chained<'a>(long: Chained<'a, Long>) -> Chained<'a, &'a u8> {
    long //~ error lifetime
}

type Tree<'a, V> = tree_map::ExtractIf<'a, u8, V, (), ()>;

fn tree<'a>(long: Tree<'a, Long>) -> Tree<'a, &'a u8> {
    long //~ error lifetime
}

fn deque<'a>(long: deque::IterMut<'a, Long>) -> deque::IterMut<'a, &'a u8> {
    long //~ error lifetime
}

fn peek<'a>(long: priority_queue::PeekMut<'a, Long>) -> priority_queue::PeekMut<'a, &'a u8> {
    long //~ error lifetime
}

fn drain_outlives_its_borrow(queue: &mut collections::Deque<u8>) {
    let drain = queue.drain(..);
    queue.push_back(1); //~ E0499
    drop(drain);
}

fn iterator_outlives_reset(stack: &mut mem_alloc::Stack) {
    let values = collections::Deque::from_iter_in([1], &*stack).into_iter();
    stack.reset(); //~ E0502
    drop(values);
}

fn value_outlives_removal(list: &mut list::HandleList<u8>, handle: list::Handle) -> u8 {
    let value = list.get(handle).unwrap();
    list.remove(handle); //~ E0502
    *value
}

fn main() {}
