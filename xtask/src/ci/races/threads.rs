//! Which of a program's tests can start a thread.
//!
//! A test's name or text does not tell that, since a recorder or a parallel start makes threads of its
//! own. The linker does: it keeps std's code for starting a thread once for each closure that the
//! program can reach, under a symbol that names the closure and so the function that wrote it.

use std::collections::BTreeSet;
use std::fs;

use anyhow::Result;

use crate::ci::Ci;
use crate::ci::modules::Modules;
use crate::ci::program::Program;
use crate::workspace::Package;

/// What a program's symbols say about its threads.
#[derive(Debug, Default, PartialEq)]
struct Starters<'a> {
    /// The tests that have written a thread's closure, or a type in it. No test calls another.
    tests: BTreeSet<&'a str>,
    /// The children of the root that have a helper which starts a thread for any caller.
    modules: BTreeSet<String>,
}

/// Those of the program's `tests` that can start a thread.
pub(super) fn threaded<'a>(
    ci: &Ci,
    package: &Package,
    program: &Program,
    tests: &[&'a str],
) -> Result<Vec<&'a str>> {
    let mut sources = program.sources(&ci.workspace.root)?;
    let hides_uses = sources.iter().any(|source| source.contains("#[macro_use]"));
    for file in crate::sources::rust_files(&program.package_dir.join("src"))? {
        sources.push(fs::read_to_string(file)?);
    }
    // The symbols do not show the threads of a binary that a test starts, nor those made without std.
    if package.has_binary || sources.iter().any(|source| source.contains("pthread_create")) {
        return Ok(tests.to_vec());
    }
    let target = program.name.rsplit('/').next().unwrap_or_default();
    let is_library = target == "lib";
    let root = if is_library { &package.name } else { target }.replace('-', "_");
    let symbols = spawn_symbols(&String::from_utf8_lossy(&fs::read(&program.path)?));
    let Some(mut starters) = Starters::find(&symbols, &root, tests) else {
        return Ok(tests.to_vec());
    };
    // Nor do they show which tests have a loaded library start one.
    if package.has_cdylib && starters != Starters::default() {
        return Ok(tests.to_vec());
    }
    if !starters.modules.is_empty() {
        // `Modules` leaves a library's tests out, so it cannot say what they use.
        let modules = Modules::read(&ci.sh, &program.source)?;
        if is_library || hides_uses || !starters.add_users(&modules) {
            return Ok(tests.to_vec());
        }
    }
    Ok(tests.iter().copied().filter(|test| starters.has(test)).collect())
}

/// The demangled symbols of std's code for starting a thread. `file` is a program, in which each
/// symbol ends with a zero byte.
fn spawn_symbols(file: &str) -> Vec<String> {
    let symbols = file.match_indices("15spawn_unchecked").map(|(at, _)| {
        let start = file[..at].rfind('\0').map_or(0, |zero| zero + 1);
        file[start..].split('\0').next().unwrap_or_default()
    });
    // The function also has a static, of which there is one whatever the closures.
    let symbols = symbols.filter(|symbol| !symbol.ends_with("3MIN"));
    symbols.map(|symbol| format!("{:#}", rustc_demangle::demangle(symbol))).collect()
}

impl<'a> Starters<'a> {
    /// `root` is the name of the program's crate. `None` means that any test may start a thread.
    fn find(symbols: &[String], root: &str, tests: &[&'a str]) -> Option<Self> {
        let (harness, others): (Vec<_>, Vec<_>) =
            symbols.iter().partition(|it| it.contains("<test::run_test::"));
        let (mut starters, root) = (Self::default(), format!("{root}::"));
        for symbol in others {
            let words = symbol.split(|it: char| !it.is_alphanumeric() && !"_:".contains(it));
            let paths = Vec::from_iter(words.filter_map(|word| word.strip_prefix(&root)));
            let is_inside = |test: &str, path: &str| {
                path.strip_prefix(test).is_some_and(|rest| rest.starts_with("::"))
            };
            match tests.iter().find(|test| paths.iter().any(|path| is_inside(test, path))) {
                Some(test) => starters.tests.insert(test),
                // With no path of this crate, a library starts the thread, for any test.
                None => starters.modules.insert(paths.first()?.split("::").next()?.to_owned()),
            };
        }
        // If the harness's own thread is not found, std has changed its names, and nothing is known.
        (!harness.is_empty()).then_some(starters)
    }

    /// Adds the modules that use one of `self.modules`, directly or through others. False if one of
    /// those is no module, but an item of the root.
    fn add_users(&mut self, all: &Modules) -> bool {
        // The root's own items go by the empty name.
        let top = |path: &[String]| path.first().cloned().unwrap_or_default();
        while let Some((user, _)) = all.iter().find(|(path, module)| {
            let mut used = module.named.iter().flat_map(|named| all.definers(path, named));
            !self.modules.contains(&top(path)) && used.any(|it| self.modules.contains(&top(&it)))
        }) {
            self.modules.insert(top(user));
        }
        self.modules.iter().all(|name| all.iter().any(|(path, _)| top(path) == *name))
    }

    fn has(&self, test: &str) -> bool {
        let module = test.split_once("::").map_or("", |(module, _)| module);
        self.tests.contains(test) || self.modules.contains(module)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TESTS: [&str; 4] = ["pool::race", "pool::race_not", "sync_pool::a", "at_the_root"];
    const HARNESS: &str = "test::run_test::{closure#1}";

    /// Which of `TESTS` run if threads are started with these closures.
    fn run(closures: &[&str]) -> Option<[bool; 4]> {
        let symbols =
            Vec::from_iter(closures.iter().map(|it| format!("spawn_unchecked<{it}, ()>")));
        Starters::find(&symbols, "all", &TESTS).map(|found| TESTS.map(|test| found.has(test)))
    }

    #[test]
    fn a_test_is_left_out_only_if_every_thread_is_seen_to_be_anothers() {
        let generic = "all::sync_pool::on_threads<all::pool::race::{closure#0}>::{closure#0}";
        let plain = "all::sync_pool::on_threads::{closure#0}";
        assert_eq!(run(&[HARNESS]), Some([false; 4]));
        assert_eq!(run(&[HARNESS, generic]), Some([true, false, false, false]));
        assert_eq!(run(&[HARNESS, plain]), Some([false, false, true, false]));
        assert_eq!(run(&[HARNESS, generic, "recall::pool::race::{closure#0}"]), None);
        assert_eq!(run(&[generic]), None);
    }

    #[test]
    fn symbols_are_found_in_a_programs_bytes() {
        let file = "\0_RINvC3std15spawn_uncheckedNvC3all4raceE\0_RNvNvC3std15spawn_unchecked3MIN\0";
        assert_eq!(spawn_symbols(file), ["std::spawn_unchecked::<all::race>"]);
    }

    #[test]
    fn a_module_that_reaches_a_helper_with_a_thread_is_run_too() {
        let sh = xshell::Shell::new().unwrap();
        let folder = sh.create_temp_dir().unwrap();
        let root = folder.path().join("main.rs");
        let source = "mod helper {} mod direct { use crate::helper::race; } mod apart {}
            mod far { fn f() { super::shared() } } fn shared() { direct::f() }";
        sh.write_file(&root, source).unwrap();
        let modules = Modules::read(&sh, &root).unwrap();
        let of = |name: &str| Starters { modules: [name.to_owned()].into(), ..Starters::default() };
        let mut starters = of("helper");
        assert!(starters.add_users(&modules));
        assert_eq!(Vec::from_iter(starters.modules), ["", "direct", "far", "helper"]);
        assert!(!of("shared").add_users(&modules));
    }
}
