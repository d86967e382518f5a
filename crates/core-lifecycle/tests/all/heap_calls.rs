//! Updates make no heap call.

use core_lifecycle::{Builder, Subsystem};

struct Score(u32);
impl Subsystem for Score {
    type Needs<'a> = ();
}

struct Player;
impl Subsystem for Player {
    type Needs<'a> = (&'a mut Score, Option<&'a String>);

    fn update(&mut self, (score, _): Self::Needs<'_>, (): &()) {
        score.0 += 1;
    }
}

#[test]
fn updates_make_no_heap_call() {
    let at_first = test_support::heap_calls();
    let builder = Builder::new().add::<Player>(|_| Ok(Player)).add::<Score>(|()| Ok(Score(0)));
    let mut running = builder.start().unwrap();
    let after_start = test_support::heap_calls();
    assert!(after_start > at_first, "the counter is not counting");

    for _ in 0..10 {
        running.update(&());
    }
    assert_eq!(running.get::<Score>().unwrap().0, 10);
    assert_eq!(test_support::heap_calls(), after_start);
}
