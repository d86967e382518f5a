use mem_alloc::{DoubleStack, End, Top};

fn plain_reference(mut top: End<'_, Top>) {
    let value = top.alloc(1);
    top.reset(); //~ E0502
    *value = 2;
}

fn read_of_a_kept_value(mut top: End<'_, Top>) {
    let value = top.get(top.keep(1));
    top.reset(); //~ E0502
    assert!(value.is_some());
}

fn second_split(mut stack: DoubleStack) {
    let (bottom, _) = stack.split();
    stack.split().0.reset(); //~ E0499
    bottom.alloc(1);
}

fn value_of_one_ends_scope_in_the_others(mut stack: DoubleStack) {
    let (mut bottom, mut top) = stack.split();
    bottom.scope(|level| {
        let slot = level.alloc(&0);
        top.scope(|temporary| *slot = temporary.alloc(1)); //~ E0521
    });
}

fn main() {}
