use collections::{TreeMap, tree_map};
use mem_alloc::Stack;

fn range_across_a_change(mut map: TreeMap<u8, u8>) {
    let mut range = map.range(1..);
    map.clear(); //~ E0502
    range.next();
}

fn iterator_outlives_arena(stack: Stack) {
    let mut entries = TreeMap::<u8, u8, _>::new_in(&stack).into_iter();
    drop(stack); //~ E0505
    entries.next();
}

fn shorter_values<'a, 'm>(
    range: tree_map::RangeMut<'m, u8, &'static str>,
) -> tree_map::RangeMut<'m, u8, &'a str> {
    range //~ error lifetime
}

fn main() {}
