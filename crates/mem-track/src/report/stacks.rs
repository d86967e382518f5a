//! Call stacks with their names and their figures over time, as the page and the findings read them.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::ops::Add;
use std::path::Path;

use super::json::{self, list, or_null, text};
use super::{LONGEST_NAME, clip};
use crate::sites::CodeLine;

/// What the stacks may take of the page. The less important ones beyond it are shown as one.
const MOST_BYTES: usize = 640 << 10;
const DEEPEST: usize = 48;

/// A time at which every site's figures are known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Moment {
    /// When this many frames had been added to the report.
    After(u64),
    Written,
}

impl Moment {
    pub(super) fn frames(self) -> Option<u64> {
        match self {
            Self::After(frames) => Some(frames),
            Self::Written => None,
        }
    }
}

/// What a site did between two moments.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Change {
    /// What its live bytes grew by.
    pub(super) live: i64,
    pub(super) allocations: u64,
    pub(super) bytes: u64,
}

impl Add for Change {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            live: self.live.saturating_add(other.live),
            allocations: self.allocations.saturating_add(other.allocations),
            bytes: self.bytes.saturating_add(other.bytes),
        }
    }
}

/// One frame of a stack. Either part may be empty.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Line {
    pub(super) function: String,
    /// The end of the file's path, and the line's number.
    pub(super) place: String,
}

impl Line {
    /// Leaves out std's and Keel's frames, which are most of a stack and say nothing of the game.
    pub(super) fn stack(lines: &[CodeLine]) -> Vec<Self> {
        let shown = lines.iter().enumerate().filter(|&(at, line)| at == 0 || !is_plumbing(line));
        shown.take(DEEPEST).map(|(_, line)| Self::new(line)).collect()
    }

    fn new(CodeLine { file, line, function }: &CodeLine) -> Self {
        let place = file.as_deref().map(|file| {
            // Enough to name the crate too, as in `game/src/ai/paths.rs`.
            let parts = Vec::from_iter(file.iter().map(|part| part.to_string_lossy()));
            let source = parts.iter().rposition(|part| part == "src");
            let first = source.unwrap_or(parts.len().saturating_sub(1)).saturating_sub(1);
            let path = clip(parts[first..].join("/").trim_start_matches("//"), LONGEST_NAME);
            line.map_or_else(|| path.clone(), |line| format!("{path}:{line}"))
        });
        let function =
            clip(&without_generics(function.as_deref().unwrap_or_default()), LONGEST_NAME);
        Self { function, place: place.unwrap_or_default() }
    }
}

/// Makes `game::Ai::update` of `<game::Ai<T> as Subsystem<Frame>>::update`.
fn without_generics(function: &str) -> String {
    let (mut plain, mut depth, mut previous) = (String::new(), 0usize, ' ');
    let (name, method) = match function.strip_prefix('<').and_then(|it| it.split_once(" as ")) {
        // From its own `<` on, the trait is skipped as a list of arguments is.
        Some((name, rest)) => (name, format!("<{rest}")),
        None => (function.strip_prefix('<').unwrap_or(function), String::new()),
    };
    for letter in name.chars().chain(method.chars()) {
        match letter {
            '<' => depth += 1,
            '>' if previous != '-' => depth = depth.saturating_sub(1),
            _ if depth == 0 => plain.push(letter),
            _ => {}
        }
        previous = letter;
    }
    plain.replace("::::", "::").trim_end_matches("::").to_owned()
}

/// Whether this is std's or Keel's, or the C library's start of a thread.
fn is_plumbing(line: &CodeLine) -> bool {
    const STD: [&str; 3] = ["std", "core", "alloc"];
    const KEEL: [&str; 4] = ["core-lifecycle", "engine-facade", "mem-alloc", "mem-track"];
    /// Where glibc starts a program or a thread, and where the headers of C++'s library are.
    const SYSTEM_FOLDERS: [&str; 4] = ["csu", "nptl", "sysdeps", "c++"];
    const STARTS: [&str; 9] = [
        "main",
        "start",
        "start_thread",
        "thread_start",
        "clone",
        "clone3",
        "BaseThreadInitThunk",
        "RtlUserThreadStart",
        "invoke_main",
    ];
    let is_in_library = |file: &Path| {
        let folders = Vec::from_iter(file.iter().filter_map(|folder| folder.to_str()));
        let is_library = |folders: &[&str]| match *folders {
            ["library", name, "src"] => STD.contains(&name),
            [_, package, "src"] => KEEL.iter().any(|name| package.starts_with(name)),
            _ => false,
        };
        folders.windows(3).any(is_library) || folders.iter().any(|it| SYSTEM_FOLDERS.contains(it))
    };
    let name = line.function.as_deref().unwrap_or_default().trim_start_matches('<');
    let root = name.split_once("::").map(|(root, _)| root.replace('_', "-"));
    let is_named_so = root.is_some_and(|root| STD.iter().chain(&KEEL).any(|name| *name == root));
    // C keeps the names that begin with an underscore for the system.
    let is_system = name.starts_with('_') || name.starts_with("libc.so") || STARTS.contains(&name);
    let is_nameless = name.is_empty() && line.file.is_none();
    is_system || is_nameless || line.file.as_deref().map_or(is_named_so, is_in_library)
}

/// One site over time.
#[derive(Clone, Debug, Default)]
pub(super) struct Track {
    /// `None` if it is untagged.
    pub(super) tag: Option<String>,
    /// From the program's own line outwards. It is empty if nothing is known.
    pub(super) stack: Vec<Line>,
    /// Whether that line allocates itself, and not by calling a downloaded crate.
    pub(super) is_direct: bool,
    /// By the index of the moment that ends each, in order.
    pub(super) changes: Vec<(usize, Change)>,
}

impl Track {
    /// The most that it held, what it gained after the first quarter, and all that it allocated.
    fn measures(&self, moments: usize) -> [f64; 4] {
        let (mut all, mut peak, mut late, mut late_peak) = (Change::default(), 0, 0i64, 0);
        for &(at, change) in &self.changes {
            all = all + change;
            late = late.saturating_add(if at > moments / 4 { change.live } else { 0 });
            (peak, late_peak) = (all.live.max(peak), late.max(late_peak));
        }
        [peak as f64, late_peak as f64, all.allocations as f64, all.bytes as f64]
    }

    /// Puts first the tracks that have the largest share of any measure.
    pub(super) fn rank<K>(tracks: &mut [(K, Self)], moments: usize) {
        let mut totals = [1.0; 4];
        for (_, track) in &*tracks {
            totals.iter_mut().zip(track.measures(moments)).for_each(|(total, it)| *total += it);
        }
        tracks.sort_by_cached_key(|(_, track)| {
            let shares = track.measures(moments).into_iter().zip(totals).map(|(it, all)| it / all);
            // The bits of floats that are not negative sort as the floats do.
            !shares.fold(0.0, f64::max).to_bits()
        });
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Stacks {
    /// The first is the report's beginning, and its changes are all from before that.
    pub(super) moments: Vec<Moment>,
    /// The most important first.
    pub(super) tracks: Vec<Track>,
}

impl Stacks {
    /// Whether stacks were named, and none has a line.
    pub(super) fn lacks_lines(&self) -> bool {
        let mut firsts = self.tracks.iter().flat_map(|track| track.stack.first());
        !self.tracks.is_empty() && firsts.all(|line| line.place.is_empty())
    }

    pub(super) fn json(&self) -> impl Display {
        let (mut numbers, mut lines, mut sites) = (BTreeMap::new(), Vec::new(), Vec::new());
        let (mut rest, mut size) = (BTreeMap::<usize, Change>::new(), 0);
        for track in &self.tracks {
            if size >= MOST_BYTES || track.stack.is_empty() {
                for &(at, change) in &track.changes {
                    rest.insert(at, rest.get(&at).map_or(change, |&sum| sum + change));
                }
                continue;
            }
            let stack = Vec::from_iter(track.stack.iter().map(|line| {
                *numbers.entry(line).or_insert_with(|| {
                    lines.push(format!("[{},{}]", text(&line.function), text(&line.place)));
                    size += lines.last().map_or(0, String::len);
                    lines.len() - 1
                })
            }));
            sites.push(site_json(track.tag.as_deref(), &stack, &track.changes));
            size += sites.last().map_or(0, String::len);
        }
        if !rest.is_empty() {
            sites.push(site_json(None, &[], &Vec::from_iter(rest)));
        }
        fmt::from_fn(move |f| {
            let moments = list(self.moments.iter().map(|moment| or_null(moment.frames())));
            let (lines, sites) = (list(lines.iter()), list(sites.iter()));
            json::object(f, &[("moments", &moments), ("lines", &lines), ("sites", &sites)])
        })
    }
}

fn site_json(tag: Option<&str>, stack: &[usize], changes: &[(usize, Change)]) -> String {
    let tag = tag.map(|tag| clip(tag, LONGEST_NAME));
    let changes = changes.iter().map(|(at, Change { live, allocations, bytes })| {
        format!("[{at},{live},{allocations},{bytes}]")
    });
    let (tag, stack, changes) =
        (or_null(tag.as_deref().map(text)), list(stack.iter()), list(changes));
    let fields: [(_, &dyn Display); 3] = [("tag", &tag), ("stack", &stack), ("changes", &changes)];
    fmt::from_fn(|f| json::object(f, &fields)).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stack_shows_the_games_frames_by_short_paths_and_plain_names() {
        let lines = [
            ("/game/src/ai/paths.rs", "<game::Ai<u8> as Subsystem<fn() -> Frame>>::update"),
            ("/rustc/5980/library/core/src/ops/function.rs", "call_once"),
            ("/registry/core-lifecycle-0.1.0/src/entry.rs", "update<Ai>"),
            ("/game/crates/core/src/lib.rs", "<core::World<T>>::step::<f32>"),
            ("csu/libc-start.c", "__libc_start_main"),
        ]
        .map(|(file, name)| CodeLine {
            file: Some(file.into()),
            line: Some(7),
            function: Some(name.into()),
        });
        let shown =
            Vec::from_iter(Line::stack(&lines).into_iter().map(|it| [it.place, it.function]));
        assert_eq!(
            shown,
            [
                ["game/src/ai/paths.rs:7", "game::Ai::update"],
                ["core/src/lib.rs:7", "core::World::step"]
            ]
        );
    }
}
