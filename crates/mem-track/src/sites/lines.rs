//! From return addresses to lines of code. Addresses are cheap to take, and are looked up only once.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::calls::CodeLine;

/// The crates that allocate on their callers' behalf.
const LIBRARIES: [&str; 13] = [
    "std",
    "core",
    "alloc",
    "panic-unwind",
    "hashbrown",
    "allocator-api2",
    "backtrace",
    "core-lifecycle",
    "mem-alloc",
    "mem-defrag",
    "collections",
    "mem-track",
    "engine-facade",
];

/// The addresses that have been looked up.
#[derive(Default)]
pub(crate) struct Lines(BTreeMap<usize, Vec<CodeLine>>);

impl Lines {
    /// Looks these stacks up in the order of their addresses, and so library by library. The reader keeps
    /// the debug info of only four, and would parse each again and again if it went stack by stack.
    pub(crate) fn of<'s>(stacks: impl IntoIterator<Item = &'s [usize]>) -> Self {
        let addresses = BTreeSet::from_iter(stacks.into_iter().flatten().copied());
        Self(addresses.into_iter().map(|address| (address, places_at(address))).collect())
    }

    /// A stack's lines from the program's own outwards.
    pub(crate) fn stack(&mut self, addresses: &[usize]) -> Vec<CodeLine> {
        let places = self.places(addresses);
        let first = first_shown(&places).unwrap_or(places.len());
        places[first..].iter().copied().cloned().collect()
    }

    /// The first line of that.
    pub(crate) fn caller(&mut self, addresses: &[usize]) -> CodeLine {
        caller(&self.places(addresses))
    }

    /// Whether the program's own line allocates itself, and not by calling a downloaded crate.
    pub(crate) fn is_direct(&mut self, addresses: &[usize]) -> bool {
        let places = self.places(addresses);
        callers(&places).next().is_some_and(|at| is_own(places[at]))
    }

    /// All of a stack's lines, with those of std and Keel.
    pub(crate) fn places(&mut self, addresses: &[usize]) -> Vec<&CodeLine> {
        for &address in addresses {
            self.0.entry(address).or_insert_with(|| places_at(address));
        }
        addresses.iter().flat_map(|address| &self.0[address]).collect()
    }
}

/// Several, innermost first, where functions were inlined.
#[cfg(feature = "call-sites")]
fn places_at(address: usize) -> Vec<CodeLine> {
    /// The debug info that has been read would otherwise stay behind when a library is unloaded.
    extern "C" fn free_debug_info() {
        if !mem_alloc::internal::is_process_exiting() {
            backtrace::clear_symbol_cache();
        }
    }

    static ONCE: std::sync::Once = std::sync::Once::new();
    ONCE.call_once(|| mem_alloc::internal::at_library_unload(free_debug_info));
    let mut places = Vec::new();
    backtrace::resolve(std::ptr::without_provenance_mut(address), |symbol| {
        places.push(CodeLine {
            file: symbol.filename().map(Path::to_owned),
            line: symbol.lineno(),
            function: symbol.name().map(|name| format!("{name:#}")),
        });
    });
    #[cfg(all(target_os = "linux", target_env = "gnu", not(miri)))]
    {
        use super::foreign::{by_offset, demangled};
        for name in places.iter_mut().filter_map(|place| place.function.as_mut()) {
            demangled(name).into_iter().for_each(|plain| *name = plain);
        }
        places.extend(places.is_empty().then(|| by_offset(address)).flatten());
    }
    places
}

#[cfg(not(feature = "call-sites"))]
fn places_at(_address: usize) -> Vec<CodeLine> {
    Vec::new()
}

fn caller(places: &[&CodeLine]) -> CodeLine {
    first_shown(places).map(|first| places[first].clone()).unwrap_or_default()
}

/// The innermost place in the program's own code, or else in a crate that it has downloaded.
fn first_shown(places: &[&CodeLine]) -> Option<usize> {
    let own = || callers(places).filter(|&at| is_own(places[at]));
    // A program may keep debug info for its own crates alone. A C library that has none is still the one
    // that allocates.
    let is_from_c = end_of_malloc(places).is_some();
    let with_file = own().find(|&at| is_from_c || places[at].file.is_some());
    with_file.or_else(|| own().next()).or_else(|| callers(places).next())
}

fn is_own(caller: &CodeLine) -> bool {
    !caller.file.as_deref().is_some_and(is_downloaded)
}

/// The places that are not in std, Keel or the allocator, innermost first.
fn callers(places: &[&CodeLine]) -> impl Iterator<Item = usize> {
    // These lie at the program's `#[global_allocator]`, and may call wrappers of its own.
    let is_entry = |place: &&CodeLine| {
        let name = place.function.as_deref().and_then(|name| name.rsplit("::").next());
        matches!(
            name,
            Some("__rust_alloc" | "__rust_alloc_zeroed" | "__rust_realloc" | "__rust_dealloc")
        )
    };
    let after_entry = places.iter().position(is_entry).map(|entry| entry + 1);
    let (inside, is_from_c) = match end_of_malloc(places) {
        Some(end) if after_entry.is_none() => (end, true),
        _ => (after_entry.unwrap_or(0), false),
    };
    let keel = keel_of(places);
    // The loader can lie between two of std's functions, and C's start-up code ends every stack.
    (inside..places.len()).filter(move |&at| match is_from_c {
        true => !is_c_library(places[at]),
        false => is_rust(places[at]) && !is_library(places[at], keel),
    })
}

/// How many places are inside Keel's `malloc`, if the block is from there.
fn end_of_malloc(places: &[&CodeLine]) -> Option<usize> {
    const INSIDE: [&str; 3] = ["mem_track::malloc::", "keel_malloc::", "libkeel_malloc.so+"];
    let is_inside = |place: &&CodeLine| {
        let name = place.function.as_deref().unwrap_or_default();
        INSIDE.iter().any(|start| name.starts_with(start))
    };
    let (first, keel) = (places.iter().position(is_inside)?, keel_of(places));
    // A function that was inlined has only its last name, so it is known by its file.
    let library = keel.map(|keel| keel.join("keel-c/malloc"));
    let is_librarys = |file: &Path| {
        let within = library.as_ref().and_then(|library| file.strip_prefix(library).ok());
        within.is_some_and(|path| path.iter().any(|folder| folder == "src"))
    };
    // Beyond the call's own frames, a stack may pass through the library again, at a buffer swap.
    let is_within_call = |place: &&&CodeLine| {
        is_inside(place)
            || place.file.as_deref().is_some_and(is_librarys)
            || is_rust(place) && is_library(place, keel)
            || is_c_library(place)
    };
    Some(first + places[first..].iter().take_while(is_within_call).count())
}

/// Whether this is an allocation function of C's, or in the standard library of C++.
fn is_c_library(place: &CodeLine) -> bool {
    const NAMES: [&str; 11] = [
        "malloc",
        "calloc",
        "realloc",
        "reallocarray",
        "aligned_alloc",
        "memalign",
        "posix_memalign",
        "valloc",
        "pvalloc",
        "strdup",
        "__strdup",
    ];
    const STARTS: [&str; 8] = [
        "operator new",
        "_Znw",
        "_Zna",
        "std::",
        "void std::",
        "__gnu_cxx::",
        "libstdc++.",
        "libc++.",
    ];
    let name = place.function.as_deref().unwrap_or_default();
    let is_header = |file: &Path| file.iter().any(|folder| folder == "c++");
    NAMES.contains(&name)
        || STARTS.iter().any(|start| name.starts_with(start))
        || place.file.as_deref().is_some_and(is_header)
}

/// Whether `file` is in one of the folders that Cargo unpacks crates to, or that std's are built in.
fn is_downloaded(file: &Path) -> bool {
    let folders = || file.iter().filter_map(|folder| folder.to_str());
    folders()
        .zip(folders().skip(1))
        .any(|pair| matches!(pair, ("registry", "src") | ("git", "checkouts") | ("rust", "deps")))
}

fn is_rust(place: &CodeLine) -> bool {
    match &place.file {
        Some(file) => file.extension().is_some_and(|extension| extension == "rs"),
        None => place.function.as_ref().is_some_and(|function| function.contains("::")),
    }
}

fn keel_of<'p>(places: &[&'p CodeLine]) -> Option<&'p Path> {
    places.iter().find_map(|place| keels_folder(place.file.as_deref()?))
}

/// The folder that holds Keel's crates, if `file` is this folder's own, with which every stack begins.
fn keels_folder(file: &Path) -> Option<&Path> {
    file.parent().filter(|folder| folder.ends_with("src/sites"))?.ancestors().nth(3)
}

fn is_library(place: &CodeLine, keel: Option<&Path>) -> bool {
    match (&place.file, &place.function) {
        (Some(file), _) => is_library_file(file, keel),
        (None, Some(function)) => {
            let path = function.trim_start_matches(['<', '&']).trim_start_matches("mut ");
            let root = path.split("::").next().unwrap_or_default().replace('_', "-");
            // `<T as Trait>`, `<[T]>` and `<str>` are std's too.
            LIBRARIES.contains(&root.as_str())
                || root.contains([' ', '[', '>'])
                || root.starts_with("--")
        }
        (None, None) => true,
    }
}

/// A library's sources lie in `library/NAME/src`, `NAME-VERSION/src` or, beside Keel's,
/// `NAME/src`. A game may well have a crate of its own called `core` or `collections`.
fn is_library_file(file: &Path, keel: Option<&Path>) -> bool {
    let folders = Vec::from_iter(file.iter().filter_map(|folder| folder.to_str()));
    let (std, others) = LIBRARIES.split_at(4);
    let is_beside_keel =
        |keel: &Path| others.iter().any(|name| file.starts_with(keel.join(name).join("src")));
    keel.is_some_and(is_beside_keel)
        || folders.windows(3).any(|folders| {
            let &[parent, package, "src"] = folders else { return false };
            let is_release_of = |name: &&str| {
                let version = package.strip_prefix(name).and_then(|rest| rest.strip_prefix('-'));
                version.is_some_and(|version| version.starts_with(|c: char| c.is_ascii_digit()))
            };
            (parent == "library" && std.contains(&package.replace('_', "-").as_str()))
                || others.iter().any(is_release_of)
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn std_and_keel_are_told_from_a_game_by_their_files() {
        let keel = keels_folder(Path::new("/game/vendor/mem-track/src/sites/walk.rs"));
        for file in [
            "/rustc/5980/library/alloc/src/vec/mod.rs",
            "/rustc/5980/library/panic_unwind/src/gcc.rs",
            "/rust/deps/hashbrown-0.16.1/src/raw/mod.rs",
            "/game/vendor/collections/src/array/mod.rs",
            "/game/vendor/backtrace/src/backtrace/mod.rs",
            "/registry/mem-alloc-0.1.0/src/lib.rs",
        ] {
            assert!(is_library_file(Path::new(file), keel), "{file}");
        }
        for file in [
            "/game/crates/core/src/lib.rs",
            "/game/crates/collections/src/lib.rs",
            "/game/src/collections/mod.rs",
            "/game/collections-ui/src/lib.rs",
            "/game/vendor/engine-facade/examples/demo/main.rs",
        ] {
            assert!(!is_library_file(Path::new(file), keel), "{file}");
        }
    }

    #[test]
    fn without_debug_info_the_caller_is_found_by_name() {
        let named = |name: &str| CodeLine { function: Some(name.into()), ..CodeLine::default() };
        let places = [
            "mem_track::guard::note",
            "game::Wrapper::alloc",
            "__rustc::__rust_alloc",
            "<alloc::vec::Vec<T> as core::clone::Clone>::clone",
            "<str>::to_lowercase",
            "<T as alloc::string::ToString>::to_string",
            "<game::Ai as engine_facade::Subsystem>::update",
            "game::main",
        ];
        assert_eq!(caller(&places.map(named).each_ref()), named(places[6]));
    }

    #[test]
    fn the_game_comes_before_a_crate_that_allocates_for_it() {
        let [std, bevy, game] = [
            "/rustc/5980/library/alloc/src/vec/mod.rs",
            "/cargo/registry/src/index/bevy_ecs-0.20.0/src/world.rs",
            "/game/src/main.rs",
        ]
        .map(|file| CodeLine { file: Some(file.into()), ..CodeLine::default() });
        assert_eq!(caller(&[&std, &bevy, &game, &bevy]), game);
        assert_eq!(caller(&[&std, &bevy, &std]), bevy);
        let bare = CodeLine { function: Some("bevy_ecs::spawn".into()), ..CodeLine::default() };
        assert_eq!(caller(&[&std, &bare, &game]), game);
    }

    #[test]
    fn a_block_from_malloc_is_blamed_on_the_first_caller_outside_the_standard_library() {
        let named = |name: &str| CodeLine { function: Some(name.into()), ..CodeLine::default() };
        let places = [
            "mem_track::profile::sampling::take",
            "mem_track::malloc::counted::allocate",
            "core::option::Option<T>::or_else",
            "malloc",
            "operator new(unsigned long)",
            "std::vector<int, std::allocator<int> >::reserve(unsigned long)",
            "load_level",
            "keel_malloc::frames::swap",
            "Game::run()",
        ];
        assert_eq!(caller(&places.map(named).each_ref()), named("load_level"));
    }

    #[test]
    fn a_stripped_program_does_not_blame_the_c_library() {
        let start = CodeLine { file: Some("csu/libc-start.c".into()), ..CodeLine::default() };
        assert_eq!(caller(&[&start]), CodeLine::default());
    }
}
