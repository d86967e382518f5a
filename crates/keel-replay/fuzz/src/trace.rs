//! Any bytes give events that can be played, or an error, however they arrive.
#![no_main]

// By path, so that the rest of the program is not built with the fuzzer's instrumentation.
#[allow(dead_code, unused_imports)]
#[path = "../../src/trace/mod.rs"]
mod trace;

use std::collections::HashSet;
use std::io::{self, Read, Write};

use flate2::{Compression, write::GzEncoder};
use trace::{Event, Limits, Reader};

/// The events, and the error that ended them.
type Outcome = (Vec<Event>, Option<String>);

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let outcome = read(bytes);
    assert_playable(&outcome.0);
    if bytes.starts_with(&[0x1f, 0x8b]) {
        return;
    }
    assert_eq!(read(OneByOne(bytes)), outcome);
    assert_eq!(read(&gzip(bytes)[..]), outcome);
    if let (mut events, None) = outcome {
        events.retain(|event| !matches!(event, Event::Tag(_)));
        let text = String::from_iter(events.iter().map(line));
        assert_eq!(read(text.as_bytes()), (events, None));
    }
});

/// With limits that short inputs can reach.
fn read(source: impl Read) -> Outcome {
    let limits = Limits {
        line_bytes: 300,
        live_blocks: 40,
        threads: 8,
        operations: 200,
        frames: 50,
        spare_text: 2000,
        ..Limits::default()
    };
    let mut events = Vec::new();
    let result = Reader::new("input", source).and_then(|reader| {
        reader.with_limits(limits).try_for_each(|event| event.map(|event| events.push(event)))
    });
    (events, result.err().map(|error| error.to_string()))
}

/// What the player's unsafe code takes for granted.
fn assert_playable(events: &[Event]) {
    let (mut live, mut most) = (HashSet::new(), 0);
    for event in events {
        match *event {
            Event::Allocate { slot, align, .. } => {
                assert!(live.insert(slot) && align.is_power_of_two() && align <= Limits::ALIGN);
                most = live.len().max(most);
                assert!((slot as usize) < most);
            }
            Event::Resize { slot, .. } => assert!(live.contains(&slot)),
            Event::Free { slot } => assert!(live.remove(&slot)),
            Event::Thread(_) | Event::Tag(_) | Event::FrameEnd => {}
        }
    }
}

fn line(event: &Event) -> String {
    match *event {
        Event::Allocate { slot, size, align, zeroed } => {
            format!("{} {slot} {size} {align}\n", if zeroed { 'z' } else { 'a' })
        }
        Event::Resize { slot, size } => format!("r {slot} {size}\n"),
        Event::Free { slot } => format!("f {slot}\n"),
        Event::Thread(thread) => format!("t {thread}\n"),
        Event::FrameEnd => "n\n".to_owned(),
        Event::Tag(_) => unreachable!("tags are left out"),
    }
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).and_then(|()| encoder.finish()).expect("a vector takes any bytes")
}

struct OneByOne<'a>(&'a [u8]);

impl Read for OneByOne<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = buffer.len().min(1);
        self.0.read(&mut buffer[..len])
    }
}
