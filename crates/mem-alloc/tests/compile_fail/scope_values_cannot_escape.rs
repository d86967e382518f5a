use mem_alloc::Stack;

fn by_return(stack: &mut Stack) {
    stack.scope(|scope| scope.alloc(1)); //~ error lifetime
}

fn by_capture(stack: &mut Stack) {
    let mut owner = None;
    stack.scope(|scope| owner = Some(scope.alloc_box(1))); //~ E0521
}

fn into_an_outer_value(stack: &mut Stack) {
    stack.scope(|outer| {
        let slot = outer.alloc(None); //~ error lifetime
        outer.scope(|inner| *slot = Some(inner.alloc(1))); //~ E0521
    });
}

fn main() {}
