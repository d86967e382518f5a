use mem_alloc::Stack;

fn by_return(stack: &mut Stack) {
    stack.scope(|scope| scope.alloc(1));
}

fn by_capture(stack: &mut Stack) {
    let mut owner = None;
    stack.scope(|scope| owner = Some(scope.alloc_box(1)));
}

fn into_an_outer_value(stack: &mut Stack) {
    stack.scope(|outer| {
        let slot = outer.alloc(None);
        outer.scope(|inner| *slot = Some(inner.alloc(1)));
    });
}

fn main() {}
