//! A trace that the release's `Recorder` wrote, with each kind of line.

use keel_replay::trace::Event::{Allocate, FrameEnd, Free, Resize, Tag, Thread};
use keel_replay::trace::Reader;

#[test]
fn the_releases_recording_still_means_the_calls_that_were_made() {
    let recording = include_bytes!("../stored/game.trace");
    let mut reader = Reader::new("game.trace", &recording[..]).unwrap();
    let events = Vec::from_iter(reader.by_ref().map(Result::unwrap));
    assert_eq!(
        events,
        [
            Allocate { slot: 0, size: 100, align: 1, zeroed: false },
            Tag(1),
            Allocate { slot: 1, size: 4096, align: 8, zeroed: true },
            Tag(0),
            Allocate { slot: 2, size: 64, align: 64, zeroed: false },
            FrameEnd,
            Resize { slot: 0, size: 200 },
            Thread(1),
            Free { slot: 2 },
            Tag(2),
            Allocate { slot: 2, size: 6, align: 2, zeroed: false },
            Thread(0),
            Free { slot: 0 },
            FrameEnd,
            Free { slot: 1 },
        ]
    );
    assert_eq!(reader.tags()[1..], ["terrain", "zone #2\\cave\n"]);
    assert_eq!(reader.note(), None, "nothing was left out");
}
