//! Which of a program's tests can start a thread.
//!
//! A test's name or text does not tell that, since a recorder or a parallel start makes threads of its
//! own. The linker does: it keeps std's code for starting a thread once for each closure that the
//! program can reach, under a symbol that names the closure and so the module that wrote it.

use std::collections::BTreeSet;
use std::fs;

use anyhow::Result;

use crate::ci::modules::Modules;
use crate::ci::program::Program;
use crate::ci::{Ci, lints};
use crate::workspace::Package;

#[derive(Debug, PartialEq)]
pub(super) enum Threaded {
    All,
    /// The tests in these children of the program's root.
    Modules(BTreeSet<String>),
}

impl Threaded {
    pub(super) fn of(ci: &Ci, package: &Package, program: &Program) -> Result<Self> {
        let mut sources = program.sources(&ci.workspace.root)?;
        let hides_uses = sources.iter().any(|source| source.contains("#[macro_use]"));
        for file in lints::rust_files(&program.package_dir.join("src"))? {
            sources.push(fs::read_to_string(file)?);
        }
        // The symbols do not show the threads of a binary that a test starts, nor those made without std.
        if package.has_binary || sources.iter().any(|source| source.contains("pthread_create")) {
            return Ok(Self::All);
        }
        let target = program.name.rsplit('/').next().unwrap_or_default();
        Ok(match Self::in_symbols(&String::from_utf8_lossy(&fs::read(&program.path)?), target) {
            Self::Modules(starters) if starters.is_empty() => Self::Modules(starters),
            Self::Modules(starters) if !hides_uses => {
                Self::with_users(starters, &Modules::read(&ci.sh, &program.source)?)
            }
            _ => Self::All,
        })
    }

    pub(super) fn has(&self, test: &str) -> bool {
        match (self, test.split_once("::")) {
            (Self::All, _) => true,
            (Self::Modules(modules), Some((module, _))) => modules.contains(module),
            (Self::Modules(modules), None) => !modules.is_empty(),
        }
    }

    /// `file` is the program of the test target `target`. Each symbol in it ends with a zero byte.
    fn in_symbols(file: &str, target: &str) -> Self {
        let symbols = file.match_indices("15spawn_unchecked").map(|(at, _)| {
            let start = file[..at].rfind('\0').map_or(0, |zero| zero + 1);
            file[start..].split('\0').next().unwrap_or_default()
        });
        // The function also has a static, of which there is one whatever the closures.
        let symbols = symbols.filter(|symbol| !symbol.ends_with("3MIN"));
        let (harness, others): (Vec<_>, Vec<_>) =
            symbols.partition(|it| it.contains("_4test8run_test"));
        // A symbol writes each name of a path after its length.
        let module = |symbol: &&str| {
            let (_, path) = symbol.split_once(&format!("_{}{target}", target.len()))?;
            let digits = path.find(|it: char| !it.is_ascii_digit())?;
            Some(path[digits..].get(..path[..digits].parse().ok()?)?.to_owned())
        };
        // A thread that a library starts may be any test's. And if the harness's own thread is not
        // found, std has changed its names, and nothing is known.
        let modules = others.iter().map(module).collect::<Option<_>>();
        modules.filter(|_| !harness.is_empty()).map_or(Self::All, Self::Modules)
    }

    /// Adds the modules that use the `threaded` ones, directly or through others.
    fn with_users(mut threaded: BTreeSet<String>, modules: &Modules) -> Self {
        // The root's own items go by the empty name.
        let top = |path: &[String]| path.first().cloned().unwrap_or_default();
        if !threaded.iter().all(|name| modules.iter().any(|(path, _)| top(path) == *name)) {
            return Self::All;
        }
        while let Some((user, _)) = modules.iter().find(|(path, module)| {
            let mut used = module.named.iter().flat_map(|named| modules.definers(path, named));
            !threaded.contains(&top(path)) && used.any(|it| threaded.contains(&top(&it)))
        }) {
            threaded.insert(top(user));
        }
        Self::Modules(threaded)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names<const N: usize>(names: [&str; N]) -> BTreeSet<String> {
        names.map(str::to_owned).into()
    }

    #[test]
    fn a_module_is_left_out_only_if_every_thread_is_seen_to_be_another_modules() {
        let harness = "\0_RINv6thread15spawn_uncheckedNCNvCsi5y_4test8run_tests_0uE\0_RNv15spawn_unchecked03MIN\0";
        let own = "_RINv6thread15spawn_uncheckedNCNvNtCs3x_3all9sync_pool4race0E\0";
        let library = "_RINv6thread15spawn_uncheckedNCNvCs7x_9mem_track6record5startECs3x_3all\0";
        let threaded = |symbols: &[&str]| Threaded::in_symbols(&symbols.concat(), "all");
        assert!(!threaded(&[harness]).has("at_the_root"));
        let tests = ["sync_pool::a", "pool::a", "at_the_root"];
        assert_eq!(tests.map(|test| threaded(&[harness, own]).has(test)), [true, false, true]);
        assert_eq!(threaded(&[harness, own, library]), Threaded::All);
        assert_eq!(threaded(&["\0_RINv6thread12launch_newNC_4test8run_test\0"]), Threaded::All);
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
        let threaded = Threaded::Modules(names(["", "direct", "far", "helper"]));
        assert_eq!(Threaded::with_users(names(["helper"]), &modules), threaded);
        assert_eq!(Threaded::with_users(names(["shared"]), &modules), Threaded::All);
    }
}
