//! From return addresses to call sites. Addresses are cheap to take, and are looked up only once.
#![cfg_attr(not(feature = "call-sites"), allow(dead_code))]

use std::alloc::System;
use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use collections::TreeMap;

use super::{CallSite, walk};

/// Enough to get out of the allocator and of std's iterators in a debug build.
const DEPTH: usize = 64;
/// Recursion can make endless different stacks. Those beyond this many have no site.
const MOST_STACKS: usize = 1 << 14;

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

/// Return addresses, innermost first, and then zeroes.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Stack([usize; DEPTH]);

impl Stack {
    pub(crate) fn here() -> Self {
        let mut addresses = [0; DEPTH];
        walk::return_addresses(&mut addresses);
        Self(addresses)
    }
}

#[derive(Default)]
pub(crate) struct Stacks {
    calls: TreeMap<Stack, usize, System>,
    /// Those for whose stack there was no room.
    other_calls: usize,
}

impl Stacks {
    /// A full heap is the program's to handle, so this does not abort on one.
    pub(crate) fn add(&mut self, stack: &Stack) {
        if let Some(calls) = self.calls.get_mut(stack) {
            *calls += 1;
        } else if self.calls.len() == MOST_STACKS
            || self.calls.try_insert(stack.clone(), 1).is_err()
        {
            self.other_calls += 1;
        }
    }

    /// One for each line, the busiest first.
    pub(crate) fn into_sites(self) -> Vec<CallSite> {
        let (mut known, mut sites) = (HashMap::new(), BTreeMap::<_, CallSite>::new());
        let others = (self.other_calls != 0).then_some((Stack([0; DEPTH]), self.other_calls));
        for (Stack(addresses), calls) in self.calls.into_iter().chain(others) {
            let mut places = Vec::new();
            for address in addresses.into_iter().take_while(|&address| address != 0) {
                places
                    .extend_from_slice(known.entry(address).or_insert_with(|| places_at(address)));
            }
            let site = caller(places);
            let function = site.function.clone().filter(|_| site.line.is_none());
            sites.entry((site.file.clone(), site.line, function)).or_insert(site).calls += calls;
        }
        let mut sites = Vec::from_iter(sites.into_values());
        sites.sort_by_key(|site| Reverse(site.calls));
        sites
    }
}

/// Several, innermost first, where functions were inlined.
#[cfg(feature = "call-sites")]
fn places_at(address: usize) -> Vec<CallSite> {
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
        places.push(CallSite {
            calls: 0,
            file: symbol.filename().map(Path::to_owned),
            line: symbol.lineno(),
            function: symbol.name().map(|name| format!("{name:#}")),
        });
    });
    places
}

#[cfg(not(feature = "call-sites"))]
fn places_at(_address: usize) -> Vec<CallSite> {
    Vec::new()
}

fn caller(places: Vec<CallSite>) -> CallSite {
    // These lie at the program's `#[global_allocator]`, and may call wrappers of its own.
    let is_entry = |place: &CallSite| {
        let name = place.function.as_deref().and_then(|name| name.rsplit("::").next());
        matches!(
            name,
            Some("__rust_alloc" | "__rust_alloc_zeroed" | "__rust_realloc" | "__rust_dealloc")
        )
    };
    let inside = places.iter().position(is_entry).map_or(0, |entry| entry + 1);
    let keel = places.iter().find_map(|place| keels_folder(place.file.as_deref()?));
    // The loader can lie between two of std's functions, and C's start-up code ends every stack.
    let is_caller = |place: &&CallSite| is_rust(place) && !is_library(place, keel);
    places[inside..].iter().find(is_caller).cloned().unwrap_or_default()
}

fn is_rust(place: &CallSite) -> bool {
    match &place.file {
        Some(file) => file.extension().is_some_and(|extension| extension == "rs"),
        None => place.function.as_ref().is_some_and(|function| function.contains("::")),
    }
}

/// The folder that holds Keel's crates, if `file` is this folder's own, with which every stack begins.
fn keels_folder(file: &Path) -> Option<&Path> {
    file.parent().filter(|folder| folder.ends_with("src/sites"))?.ancestors().nth(3)
}

fn is_library(place: &CallSite, keel: Option<&Path>) -> bool {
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
        let named = |name: &str| CallSite { function: Some(name.into()), ..CallSite::default() };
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
        assert_eq!(caller(places.map(named).into()), named(places[6]));
    }

    #[test]
    fn a_stripped_program_does_not_blame_the_c_library() {
        let start = CallSite { file: Some("csu/libc-start.c".into()), ..CallSite::default() };
        assert_eq!(caller(vec![start]), CallSite::default());
    }
}
