use collections::fixed_map::IterMut;

fn shorten<'a>(iter: IterMut<'a, u8, &'static str>) -> IterMut<'a, u8, &'a str> {
    iter //~ error lifetime
}

fn main() {}
