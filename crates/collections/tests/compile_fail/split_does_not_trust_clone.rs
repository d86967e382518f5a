use collections::{List, TreeMap, TreeSet};
use mem_alloc::api::Allocator;

// A clone may be another allocator, as that of a `Box` of an allocator is. The part that is split
// off would then free its nodes where they never came from.
fn split<A: Allocator + Clone>(mut list: List<u8, A>, mut map: TreeMap<u8, u8, A>) {
    drop(list.split_off(1)); //~ E0277
    drop(list.cursor_front_mut().split_after()); //~ E0277
    drop(list.cursor_back_mut().split_before()); //~ E0277
    drop(map.split_off(&1)); //~ E0277
    drop(map.try_split_off(&1)); //~ E0277
}

fn split_set<A: Allocator + Clone>(mut set: TreeSet<u8, A>) {
    drop(set.split_off(&1)); //~ E0277
}

fn main() {}
