//! `StringId` on real words and file paths.
//!
//! The names are the lines of `/usr/share/dict/words`, or of the file that `KEEL_WORD_LIST` names,
//! and the paths in the Rust toolchain and cargo's registry. With too few the test is ignored, which
//! the standard harness cannot decide at run time.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{env, fs};

use collections::Interner;
use libtest_mimic::{Arguments, Trial};

test_support::install!();

const ENOUGH: usize = 100_000;

fn main() {
    let names = if cfg!(miri) { BTreeSet::new() } else { real_names() };
    let too_few = names.len() < ENOUGH;
    let trial = Trial::test("no_two_real_names_share_an_id", move || {
        assert!(!too_few, "found only {} names: install a word list", names.len());
        let mut interner = Interner::new();
        for name in &names {
            interner.intern(name);
        }
        assert_eq!(interner.len(), names.len());
        Ok(())
    });
    libtest_mimic::run(&Arguments::from_args(), vec![trial.with_ignored_flag(too_few)]).exit();
}

fn real_names() -> BTreeSet<String> {
    let words = match env::var_os("KEEL_WORD_LIST") {
        Some(path) => fs::read(path).expect("KEEL_WORD_LIST should name a readable file"),
        None => fs::read("/usr/share/dict/words").unwrap_or_default(),
    };
    let mut names = String::from_utf8_lossy(&words).lines().map(String::from).collect();
    let toolchain = Path::new(env!("CARGO")).ancestors().nth(2).map(|root| root.join("share/doc"));
    let registry = env::var_os("CARGO_HOME").map(|home| PathBuf::from(home).join("registry"));
    for root in toolchain.iter().chain(&registry) {
        add_paths(root, &mut names);
    }
    names
}

fn add_paths(directory: &Path, names: &mut BTreeSet<String>) {
    for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
        names.insert(entry.path().display().to_string());
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            add_paths(&entry.path(), names);
        }
    }
}
