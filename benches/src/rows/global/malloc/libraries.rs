//! The `malloc`s, and the environment that gives a program each.

use std::process::Command;

use crate::board::Stop;

pub(super) struct Malloc {
    pub(super) name: &'static str,
    /// Its library's file and how to get that. glibc's needs none.
    library: Option<(&'static str, &'static str)>,
    setting: Option<(&'static str, &'static str)>,
}

pub(super) const KEEL: usize = 0;
pub(super) const MIMALLOC: usize = 1;

const BUILT: &str = "`cargo xtask bench` builds it, given a C compiler";
const JEMALLOC: (&str, &str) =
    ("libjemalloc.so.2", "install jemalloc, which is `libjemalloc2` in Debian");

/// mimalloc takes huge pages unasked.
pub(super) const MALLOCS: [Malloc; 6] = [
    Malloc { name: "Keel's malloc", library: Some(("libkeel_malloc.so", BUILT)), setting: None },
    Malloc { name: "mimalloc", library: Some(("libmimalloc.so", BUILT)), setting: None },
    Malloc { name: "jemalloc", library: Some(JEMALLOC), setting: None },
    Malloc {
        name: "jemalloc-huge",
        library: Some(JEMALLOC),
        setting: Some(("MALLOC_CONF", "thp:always")),
    },
    Malloc { name: "glibc", library: None, setting: None },
    Malloc {
        name: "glibc-huge",
        library: None,
        setting: Some(("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1")),
    },
];

pub(super) type Environment = &'static [(&'static str, &'static str)];

/// One for each of [`MALLOCS`].
pub(super) fn environments() -> Result<Vec<Environment>, Stop> {
    if !cfg!(all(target_os = "linux", target_env = "gnu")) {
        return Err(Stop::Lacks("Keel replaces malloc only on Linux with glibc".to_owned()));
    }
    let this = std::env::current_exe().map_err(|why| format!("cannot find this program: {why}"))?;
    // The loader would part a path in `LD_PRELOAD` at its spaces.
    let folder = &*this.with_file_name("").display().to_string().leak();
    let environment = |malloc: &Malloc| {
        let mut variables = Vec::from_iter(malloc.setting);
        if let Some((file, advice)) = malloc.library {
            variables.extend([("LD_LIBRARY_PATH", folder), ("LD_PRELOAD", file)]);
            // The loader only warns of a library that it cannot find.
            let maps = Command::new("cat").arg("/proc/self/maps").envs(variables.clone()).output();
            let maps = maps.map_err(|why| format!("cannot run cat: {why}"))?.stdout;
            if !String::from_utf8_lossy(&maps).contains(file) {
                return Err(Stop::Lacks(format!("{file} is missing; {advice}")));
            }
        }
        Ok(&*variables.leak())
    };
    MALLOCS.iter().map(environment).collect()
}
