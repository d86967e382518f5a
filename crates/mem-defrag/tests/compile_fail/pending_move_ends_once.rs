use mem_defrag::{PendingMove, RangeAllocator};

fn end_twice(ranges: &mut RangeAllocator, pending: PendingMove) {
    _ = ranges.confirm(pending).unwrap();
    ranges.cancel(pending).unwrap(); //~ E0382
}

fn main() {}
