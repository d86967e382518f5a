use mem_alloc::{Scope, Stack};

fn shorten<'short, 'long: 'short>(scope: Scope<'long, 'static>) -> Scope<'short, 'static> {
    scope //~ error lifetime
}

fn swap(first: &mut Stack, second: &mut Stack) {
    first.scope(|one| second.scope(|other| std::mem::swap(one, other))); //~ E0521
}

fn main() {}
