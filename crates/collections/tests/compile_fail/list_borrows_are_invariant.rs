use collections::list::{CursorMut, IterMut};
use collections::{IntrusiveList, singly_list};

fn cursor<'a>(long: CursorMut<'a, &'static u8>) -> CursorMut<'a, &'a u8> {
    long //~ error lifetime
}

fn values<'a>(long: IterMut<'a, &'static u8>) -> IterMut<'a, &'a u8> {
    long //~ error lifetime
}

fn singly<'a>(long: singly_list::IterMut<'a, &'static u8>) -> singly_list::IterMut<'a, &'a u8> {
    long //~ error lifetime
}

fn intrusive<'a>(long: IntrusiveList<&'static u8>) -> IntrusiveList<&'a u8> {
    long //~ error lifetime
}

fn main() {}
