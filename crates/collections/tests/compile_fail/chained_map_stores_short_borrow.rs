use collections::chained_map::{Entry, IterMut};

fn shorten_iter<'a, 'b>(iter: IterMut<'a, u8, &'static str>) -> IterMut<'a, u8, &'b str> {
    iter //~ error lifetime
}

fn shorten_entry<'a, 'b>(entry: Entry<'a, &'static str, u8>) -> Entry<'a, &'b str, u8> {
    entry //~ error lifetime
}

fn main() {}
