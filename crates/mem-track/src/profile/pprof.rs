//! A profile in pprof's format: a gzipped protocol buffer. The field numbers are those of
//! `proto/profile.proto` in <https://github.com/google/pprof>.

use std::collections::BTreeMap;
use std::io::{self, Write};

use flate2::Compression;
use flate2::write::GzEncoder;

use super::snapshot::Sites;
use super::symbols::Symbols;
use crate::current::as_tools;
use crate::sites::CodeLine;

/// The names that Go's heap profiles have, and for which `pprof` has options.
const VALUES: [(&str, &str); 4] = [
    ("alloc_objects", "count"),
    ("alloc_space", "bytes"),
    ("inuse_objects", "count"),
    ("inuse_space", "bytes"),
];

impl Sites {
    /// Writes a profile that `pprof` and other viewers of its format read, in time that grows with the
    /// number of sites and with the debug info. Each sample has its tag as the label `tag`.
    ///
    /// # Errors
    ///
    /// If `out` fails.
    pub fn write_pprof(&self, mut out: impl Write) -> io::Result<()> {
        let packed = as_tools(|| {
            let mut packer = GzEncoder::new(Vec::new(), Compression::fast());
            packer.write_all(&encode(self).0)?;
            packer.finish()
        })?;
        out.write_all(&packed)?;
        out.flush()
    }
}

#[derive(Default)]
struct Message(Vec<u8>);

impl Message {
    fn of(numbers: &[(u64, u64)]) -> Self {
        let mut message = Self::default();
        for &(field, value) in numbers {
            message.varint(field << 3);
            message.varint(value);
        }
        message
    }

    fn varint(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.0.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.0.push(value as u8);
    }

    fn bytes(&mut self, field: u64, bytes: &[u8]) {
        self.varint(field << 3 | 2);
        self.varint(bytes.len() as u64);
        self.0.extend_from_slice(bytes);
    }

    fn packed(&mut self, field: u64, values: impl IntoIterator<Item = u64>) {
        let mut list = Self::default();
        values.into_iter().for_each(|value| list.varint(value));
        self.bytes(field, &list.0);
    }
}

/// A profile, and the number of each text, function and location that it has so far.
#[derive(Default)]
struct Profile {
    message: Message,
    texts: BTreeMap<String, u64>,
    functions: BTreeMap<(u64, u64), u64>,
    locations: BTreeMap<(u64, u32), u64>,
}

impl Profile {
    fn text(&mut self, text: &str) -> u64 {
        if let Some(&number) = self.texts.get(text) {
            return number;
        }
        self.message.bytes(6, text.as_bytes());
        self.texts.insert(text.to_owned(), self.texts.len() as u64);
        self.texts.len() as u64 - 1
    }

    fn location(&mut self, place: &CodeLine) -> u64 {
        let name = self.text(place.function.as_deref().unwrap_or("(unknown)"));
        let file = place.file.as_ref().map_or(0, |file| self.text(&file.to_string_lossy()));
        let id = self.functions.len() as u64 + 1;
        let function = *self.functions.entry((name, file)).or_insert_with(|| {
            // With no system name, `pprof` leaves the name as it is. It would strip `<..>` as C++'s.
            self.message.bytes(5, &Message::of(&[(1, id), (2, name), (4, file)]).0);
            id
        });
        let (id, line) = (self.locations.len() as u64 + 1, place.line.unwrap_or(0));
        *self.locations.entry((function, line)).or_insert_with(|| {
            let mut location = Message::of(&[(1, id), (2, 1)]);
            location.bytes(4, &Message::of(&[(1, function), (2, line.into())]).0);
            self.message.bytes(4, &location.0);
            id
        })
    }
}

fn encode(sites: &Sites) -> Message {
    let (mut profile, mut symbols) =
        (Profile::default(), Symbols::of(sites.iter().map(|site| site.id)));
    // The format wants this first.
    profile.text("");
    for (kind, unit) in VALUES {
        let value = Message::of(&[(1, profile.text(kind)), (2, profile.text(unit))]);
        profile.message.bytes(1, &value.0);
    }
    // One mapping that says that it has its functions, files and lines, so no viewer looks for them.
    let program = profile.text(&std::env::current_exe().unwrap_or_default().to_string_lossy());
    profile.message.bytes(3, &Message::of(&[(1, 1), (5, program), (7, 1), (8, 1), (9, 1)]).0);

    let mut has_lines = false;
    for site in sites.iter() {
        let mut stack = symbols.stack(site.id);
        stack.resize(stack.len().max(1), CodeLine::default());
        has_lines |= stack[0].line.is_some();
        let mut sample = Message::default();
        sample.packed(1, stack.iter().map(|place| profile.location(place)));
        let live = [site.live_blocks, site.live_bytes].map(i64::cast_unsigned);
        sample.packed(2, [site.allocations, site.bytes].into_iter().chain(live));
        let label = [(1, profile.text("tag")), (2, profile.text(&site.tag.to_string()))];
        sample.bytes(3, &Message::of(&label).0);
        profile.message.bytes(2, &sample.0);
    }
    let frames = format!("frames: {}", sites.frames());
    let comments = [&*frames].into_iter().chain((!has_lines).then_some(CodeLine::NO_DEBUG_INFO));
    let comments = Vec::from_iter(comments.map(|comment| profile.text(comment)));
    profile.message.packed(13, comments);
    let shown_first = profile.text("inuse_space");
    profile.message.0.extend(Message::of(&[(14, shown_first)]).0);
    profile.message
}
