//! Keel's own records come from `mem_alloc::internal::System`, and never from std's `System`. That one
//! calls `malloc`, which may be Keel's and want the lock that the caller holds.

use std::path::Path;

use crate::ci::modules::Modules;

/// The crates that run inside `malloc`, or under its locks.
pub(super) const CRATES: [&str; 7] = [
    "collections",
    "engine-facade",
    "keel-c",
    "keel-malloc",
    "mem-alloc",
    "mem-defrag",
    "mem-track",
];

/// The first passes on the program's own blocks, with no lock held. The others define Keel's `System`
/// and its pages where `malloc` is never Keel's.
const EXCUSED: [&str; 3] =
    ["mem-alloc/src/global/calls.rs", "mem-alloc/src/os/system.rs", "mem-alloc/src/os/miri.rs"];

pub(super) fn faults(modules: &Modules) -> Vec<String> {
    let is_excused = |file: &Path| EXCUSED.iter().any(|excused| file.ends_with(excused));
    let is_stds = |path: &Vec<String>| path.windows(2).any(|pair| pair == ["alloc", "System"]);
    let users = modules.iter().map(|(_, module)| module).filter(|it| it.named.iter().any(is_stds));
    let fault = |file: &Path| {
        format!("{} uses std's System in place of mem_alloc::internal::System", file.display())
    };
    users.filter(|module| !is_excused(&module.file)).map(|module| fault(&module.file)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_tests_may_name_stds_system() {
        let sh = xshell::Shell::new().unwrap();
        let root = sh.create_temp_dir().unwrap();
        sh.change_dir(root.path());
        for (text, count) in [
            ("use std::alloc::{Layout, System};", 1),
            ("use std::alloc::System as Other;", 1),
            ("fn f() { Vec::new_in(std::alloc::System); }", 1),
            ("use mem_alloc::internal::System;", 0),
            ("#[cfg(test)] mod tests { use std::alloc::System; }", 0),
        ] {
            sh.write_file("lib.rs", text).unwrap();
            let found = faults(&Modules::read(&sh, "lib.rs".as_ref()).unwrap());
            assert_eq!(found.len(), count, "{text}");
        }
    }
}
