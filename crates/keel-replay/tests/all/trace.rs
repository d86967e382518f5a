//! The trace reader against `docs/trace-format.md`.

use std::io::{self, Read, Write};

use flate2::{Compression, write::GzEncoder};
use keel_replay::trace::{Error, Event, Limits, Reader};

const SPECIFICATION: &str = include_str!("../../../../docs/trace-format.md");
const CLEAN: &str = "# Größe 🙂\na 7 100\nz 8 64 32\nn\nt 3\nr 7 200\nf 8\nn\n";

fn read(source: impl Read) -> Result<Vec<Event>, Error> {
    Reader::new("x", source)?.collect()
}

fn refusal(source: impl Read) -> String {
    read(source).expect_err("the trace should be refused").to_string()
}

fn gzip(bytes: &[u8], level: Compression) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), level);
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn utf16(text: &str, bytes_of: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes_of).collect()
}

/// Repeats its bytes for ever, `step` at a time.
struct Endless<'a> {
    bytes: std::iter::Cycle<std::slice::Iter<'a, u8>>,
    step: usize,
}

fn endless(bytes: &[u8], step: usize) -> Endless<'_> {
    Endless { bytes: bytes.iter().cycle(), step }
}

impl Read for Endless<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let pairs = buffer.iter_mut().take(self.step).zip(&mut self.bytes);
        Ok(pairs.map(|(to, from)| *to = *from).count())
    }
}

#[test]
fn the_specifications_example_means_what_it_says() {
    let example = SPECIFICATION.split("```trace").nth(1).unwrap().split("```").next().unwrap();
    let mut reader = Reader::new("example", example.as_bytes()).unwrap();
    let events: Vec<_> = reader.by_ref().map(Result::unwrap).collect();
    let expected = [
        Event::Allocate { slot: 0, size: 100, align: 16, zeroed: false },
        Event::Allocate { slot: 1, size: 4096, align: 64, zeroed: true },
        Event::FrameEnd,
        Event::Thread(1),
        Event::Resize { slot: 0, size: 200 },
        Event::Free { slot: 1 },
        Event::Allocate { slot: 1, size: 6, align: 4, zeroed: false },
        Event::Free { slot: 1 },
        Event::FrameEnd,
    ];
    assert_eq!(events, expected);
    let all = reader.summary();
    assert_eq!((all.operations, all.frames, all.threads), (6, 2, 2));
    assert_eq!((all.peak_bytes, all.peak_blocks), (4296, 2));
}

#[test]
fn the_specification_states_the_readers_limits() {
    let limits = Limits::default();
    for row in [
        format!("| Bytes in a line | {} |", limits.line_bytes),
        format!("| ALIGN | {} |", Limits::ALIGN),
        format!("({} GiB) | {} |", limits.live_bytes >> 30, limits.live_bytes),
        format!("| Live blocks | {} |", limits.live_blocks),
        format!("| Different threads | {} |", limits.threads),
        format!("| Operations | {} |", limits.operations),
        format!("The first {} names", Limits::TAGS),
        format!("The first {} bytes of a name", Limits::TAG_BYTES),
        format!("| Frames | {} |", limits.frames),
        format!("{} MiB plus {} bytes", limits.spare_text >> 20, Limits::TEXT_PER_OPERATION),
    ] {
        assert!(SPECIFICATION.contains(&row), "{row}");
    }
}

#[test]
fn default_alignment_is_the_largest_power_of_two_in_the_size_up_to_16() {
    for (size, align) in
        [(0, 1), (1, 1), (2, 2), (3, 2), (4, 4), (7, 4), (15, 8), (16, 16), (99, 16)]
    {
        let events = read(format!("a 0 {size}").as_bytes()).unwrap();
        assert_eq!(events, [Event::Allocate { slot: 0, size, align, zeroed: false }]);
    }
}

#[test]
fn every_spelling_reads_as_the_clean_file_however_it_is_chunked() {
    let marked = format!("\u{feff}{}", CLEAN.replace('\n', "\r\n"));
    let (front, back) = CLEAN.as_bytes().split_at(20);
    let packed = |bytes: &[u8]| gzip(bytes, Compression::fast());
    let spellings: [Vec<u8>; _] = [
        marked.clone().into(),
        CLEAN.replace('\n', "\r").into(),
        CLEAN.replace('\n', "\n\u{feff}").into(),
        CLEAN.replace('\n', " \n\n\t\n  ").into(),
        CLEAN.replace('\n', "# f 7\n").into(),
        CLEAN.replace(' ', "\t \t").into(),
        CLEAN.replace(" 7", " 007").into(),
        CLEAN.to_uppercase().into(),
        CLEAN.trim_end().into(),
        [b"# Latin-1 \xe9\n", CLEAN.as_bytes()].concat(),
        utf16(&marked, u16::to_le_bytes),
        utf16(&marked, u16::to_be_bytes),
        packed(&utf16(&marked, u16::to_le_bytes)),
        packed(marked.as_bytes()),
        [packed(front), packed(b""), packed(back)].concat(),
    ];
    let clean = read(CLEAN.as_bytes()).unwrap();
    for (index, bytes) in spellings.iter().enumerate() {
        for step in [1, 3, usize::MAX] {
            let events = read(endless(bytes, step).take(bytes.len() as u64));
            assert_eq!(events.unwrap(), clean, "spelling {index}");
        }
    }
}

#[test]
fn slots_follow_the_live_blocks_not_the_ids() {
    let text = format!("a {0} 1\na 5 1\nf {0}\na 99999999999 1\nf 99999999999", u64::MAX);
    assert_eq!(read(text.as_bytes()).unwrap()[4], Event::Free { slot: 0 });
}

#[test]
fn a_bad_line_gets_its_number_and_cause_under_every_line_ending() {
    for (line, cause) in [
        ("q 1", "unknown operation \"q\""),
        ("alloc 2 8", "unknown operation \"alloc\""),
        ("f 2", "ID 2 is not live"),
        ("r 2 8", "ID 2 is not live"),
        ("z 1 8", "ID 1 is already live"),
        ("a 2", "missing SIZE"),
        ("f", "missing ID"),
        ("t", "missing thread number"),
        ("r 1 8 8", "extra field \"8\""),
        ("a 2 8 8 9", "extra field \"9\""),
        ("n 1", "extra field \"1\""),
        ("a 2 8 0", "alignment 0 is not"),
        ("a 2 8 24", "alignment 24 is not"),
        ("a 2 8 4294967296", "alignment 4294967296 is not"),
        ("a 2 -8", "SIZE \"-8\" is not a number"),
        ("a 2 1,024", "SIZE \"1,024\" is not a number"),
        ("a 2 18446744073709551616", "SIZE 18446744073709551616 overflows"),
        ("f 18446744073709551616", "ID 18446744073709551616 overflows"),
        ("a 2 18446744073709551615", "over the limit of 68719476736 live bytes"),
        ("r 1 68719476737", "over the limit of 68719476736 live bytes"),
        ("a 2 \0", "binary data (byte 0x00)"),
        ("\x7fELF", "binary data (byte 0x7f)"),
    ] {
        for ending in ["\n", "\r\n", "\r"] {
            let error = refusal(["a 1 8", "", line, "f 1"].join(ending).as_bytes());
            assert!(error.starts_with(&format!("x:3: {cause}")), "{error}");
        }
    }
}

#[test]
fn a_file_that_is_no_trace_is_named_for_what_it_is() {
    for (bytes, cause) in [
        (&b""[..], "x: the trace is empty"),
        (b"# only marks\nt 1\nn\n", "x: the trace is empty"),
        (b"PK\x03\x04", "zip archive"),
        (b"\xff\xfe\0\0a\0\0\0", "a trace is text in UTF-8, or"),
        (b"\xff\xfen\0\n\0a", "x:2: unknown operation \"\u{fffd}\""),
        (&utf16(CLEAN, u16::to_le_bytes), "UTF-16 that starts with a byte-order mark"),
    ] {
        assert!(refusal(bytes).contains(cause), "{}", refusal(bytes));
    }
}

#[test]
fn gzip_cut_off_anywhere_is_refused() {
    let whole = gzip(CLEAN.as_bytes(), Compression::best());
    for length in 2..whole.len() {
        let error = refusal(&whole[..length]);
        assert!(error.ends_with("the gzip data is cut off"), "{length}: {error}");
    }
}

#[test]
fn damaged_gzip_is_blamed_rather_than_the_line_it_garbles() {
    let mut stored = gzip(CLEAN.as_bytes(), Compression::none());
    let free = stored.windows(3).position(|text| text == b"f 8").unwrap();
    stored[free] = b'q';
    assert!(refusal(&stored[..]).starts_with("x:7: the gzip data is corrupt"));
}

#[test]
fn endless_input_is_refused_at_a_limit() {
    let limits = Limits { operations: 9, frames: 5, spare_text: 1000, ..Limits::default() };
    for (bytes, expected) in [
        (&b"#"[..], "x:1: over the limit of 65536 bytes in a line"),
        (b"\0", "x:1: binary data"),
        (b"\n", "x:1001: over the limit on text"),
        (b"t 1\n", "x:251: over the limit on text"),
        (b"n\n", "x:6: over the limit of 5 frames"),
        (b"a 0 1\nf 0\n", "x:10: over the limit of 9 operations"),
    ] {
        let mut reader = Reader::new("x", endless(bytes, 512)).unwrap().with_limits(limits);
        let error = reader.find_map(Result::err).unwrap().to_string();
        assert!(error.starts_with(expected), "{error}");
        assert!(reader.next().is_none());
    }
}

#[test]
#[cfg_attr(miri, ignore = "unpacks many megabytes")]
fn an_endless_gzip_bomb_is_refused() {
    let member = gzip(&[b' '; 1 << 20], Compression::fast());
    assert!(refusal(endless(&member, usize::MAX)).contains("bytes in a line"));
}

#[test]
fn limits_on_what_is_live_are_exact() {
    let limits = Limits { live_bytes: 10, live_blocks: 2, threads: 2, ..Limits::default() };
    for (last, cause) in
        [("r 0 6", "10 live bytes"), ("a 2 0", "2 live blocks"), ("t 2", "2 threads")]
    {
        let text = format!("a 0 5\nt 1\na 1 5\nt 0\n{last}");
        let mut reader = Reader::new("x", text.as_bytes()).unwrap().with_limits(limits);
        let error = reader.find_map(Result::err).unwrap().to_string();
        assert!(error.starts_with(&format!("x:5: over the limit of {cause}")), "{error}");
    }
}

/// The name of each tag event.
fn tags_of(source: impl Read) -> Vec<String> {
    let mut reader = Reader::new("x", source).unwrap();
    let events = Vec::from_iter(reader.by_ref().map(Result::unwrap));
    let name = |event| match event {
        Event::Tag(tag) => Some(reader.tags()[tag as usize].clone()),
        _ => None,
    };
    events.into_iter().filter_map(name).collect()
}

#[test]
fn only_a_comment_of_the_exact_form_sets_a_tag() {
    let text = "# tag  a #b 🙂\na 0 1 # tag no\n#tag no\n # tag no\n# tags no\n# Tag no\n\
                # tag \\\\n\\n\\r\\t\\q\\\n# tag\n# tag \n";
    let expected = [" a #b 🙂", "\\n\n\r\t\\q\\", "", ""];
    assert_eq!(tags_of(text.as_bytes()), expected);
    let wide = utf16(&format!("\u{feff}{text}"), u16::to_le_bytes);
    assert_eq!(tags_of(endless(&wide, 1).take(wide.len() as u64)), expected);
    assert_eq!(tags_of(&b"# tag \xe9\x1b\na 0 1"[..]), ["\u{fffd}\x1b"]);
}

#[test]
fn tags_beyond_the_bounds_are_shortened_or_merged() {
    let long = format!("# tag x{}\na 0 1", "é".repeat(200));
    assert_eq!(tags_of(long.as_bytes()), [format!("x{}", "é".repeat(127))]);
    let many = String::from_iter((1..=Limits::TAGS + 2).map(|tag| format!("# tag {tag}\n")));
    let names = tags_of((many + "# tag 1\na 0 1").as_bytes());
    assert_eq!(names[Limits::TAGS - 1..], ["4096", "(other tags)", "(other tags)", "1"]);
}

#[test]
fn a_recording_cut_anywhere_reads_up_to_its_last_whole_line_with_a_note() {
    let text = "# keel recording, version 1\na 1 8\na 7 128\nn\nr 7 4096\nf 1\n";
    let whole = read(text.as_bytes()).unwrap();
    let cut = |bytes: &[u8]| {
        let mut reader = Reader::new("x", bytes).ok()?;
        let events = reader.by_ref().collect::<Result<Vec<_>, _>>().ok()?;
        assert!(whole.starts_with(&events), "{events:?}");
        Some((events.len(), reader.note().is_some()))
    };
    for length in text.find("a 7").unwrap()..=text.len() {
        let left = &text[..length];
        let expected = (left.matches('\n').count() - 1, !left.ends_with('\n'));
        assert_eq!(cut(left.as_bytes()), Some(expected), "{left:?}");
    }
    for level in [Compression::none(), Compression::best()] {
        let packed = gzip(text.as_bytes(), level);
        let cuts = Vec::from_iter((0..packed.len()).map(|length| cut(&packed[..length])));
        assert!(cuts.is_sorted() && cuts.contains(&Some((1, true))), "{cuts:?}");
        assert_eq!((cuts.last(), cut(&packed)), (Some(&Some((5, true))), Some((5, false))));
    }
    assert_eq!(read(format!("\n{}", text.trim_end()).as_bytes()).unwrap(), whole);
}

#[test]
fn utf16_that_is_cut_within_a_character_never_gives_a_shorter_number() {
    let cut = |text: &str| {
        let mut bytes = utf16(&format!("\u{feff}{text}a 1 8\na 7 128"), u16::to_le_bytes);
        bytes.pop();
        read(&bytes[..])
    };
    assert!(cut("").unwrap_err().to_string().starts_with("x:2: SIZE \"12\u{fffd}\" is not a"));
    assert_eq!(cut("# keel recording, version 1\n").unwrap().len(), 1);
}

#[test]
#[cfg_attr(miri, ignore = "reads long lines")]
fn bytes_that_are_not_utf8_count_once_toward_a_lines_limit() {
    let comment = [&b"#"[..], &vec![0xe9; Limits::default().line_bytes - 1]].concat();
    for mark in ["", "\u{feff}"] {
        assert!(read(&[mark.as_bytes(), b"a 0 8\n", &comment].concat()[..]).is_ok());
    }
}
