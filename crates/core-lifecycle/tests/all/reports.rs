//! Timings and DOT.

use core_lifecycle::{Builder, Subsystem};

use crate::probe::Call::Start;
use crate::probe::Fault::Error;
use crate::probe::*;

#[test]
fn dot_shows_each_kind_of_need_and_what_is_down() {
    let all = [DISK, ASSETS, CLOCK.optional().with(Error(Start)), NET];
    assert_eq!(
        Log::default().builder(&all).start().unwrap().dot(),
        r#"digraph subsystems {
    0 [label="Disk"];
    1 [label="Assets"];
    1 -> 0 [label="mut"];
    2 [label="Clock"] [style=dashed] [color=gray, fontcolor=gray];
    3 [label="Net"];
    3 -> 2 [style=dashed];
}
"#
    );
}

struct Key<const C: char>;
impl<const C: char> Subsystem for Key<C> {
    type Needs<'a> = ();
}

#[test]
fn dot_escapes_names() {
    let builder = Builder::new().add(|()| Ok(Key::<'"'>)).add(|()| Ok(Key::<'\\'>));
    let dot = builder.add(|()| Ok(Key::<'&'>)).dot().unwrap();
    for label in [r#""Key<'\"'>""#, r#""Key<'\\\\'>""#, r#""Key<'&amp;'>""#] {
        assert!(dot.contains(label), "{label} is not in {dot}");
    }
}

#[test]
#[cfg(feature = "std")]
fn timings_cover_each_call_and_updates_only_on_request() {
    let wait = std::time::Duration::from_millis(2);
    for on in [false, true] {
        let builder = Builder::new().time_updates(on).add(move |()| {
            std::thread::sleep(wait);
            Ok(Key::<'a'>)
        });
        let mut running = builder.start().unwrap();
        running.update(&());
        let timing = running.timings()[0];
        assert!(timing.start >= Some(wait) && timing.stop.is_none());
        assert_eq!((timing.update.is_some(), timing.worst_update), (on, timing.update));
        assert!(running.stop_timed().1[0].stop.is_some());
    }
}
