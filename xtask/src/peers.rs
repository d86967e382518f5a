//! The allocators that Keel is compared with and that need more than Rust to build.
//!
//! Only a build can show that a compiler is there and is recent enough. So a peer is left out when
//! its build script fails. Tools are looked for beforehand only where that saves a slow failure.

use std::env::consts::OS;
use std::path::Path;
use std::process::{Command, Stdio};

/// One such allocator.
#[derive(Debug, PartialEq)]
pub(crate) struct Peer {
    /// Also its feature in the package `benches`, and in `programs` if it is global.
    pub(crate) name: &'static str,
    /// Whether it can be a program's global allocator.
    is_global: bool,
    /// The package whose build script compiles it.
    package: &'static str,
    /// A program that the script runs, under each of the names that it has on some system.
    tool: &'static [&'static str],
    needs: &'static str,
    /// How to get what it needs on Linux, on macOS and on Windows.
    install: [&'static str; 3],
}

static ALL: [Peer; 4] = [
    Peer {
        name: "mimalloc",
        is_global: true,
        package: "libmimalloc-sys",
        tool: &[],
        needs: "a C compiler",
        install: [
            "`apt install gcc`, or the like",
            "`xcode-select --install`",
            "install Visual Studio's C++ build tools",
        ],
    },
    Peer {
        name: "snmalloc",
        is_global: true,
        package: "snmalloc-sys",
        // On Windows the script can also find the CMake that comes with Visual Studio.
        tool: if cfg!(windows) { &[] } else { &["cmake"] },
        needs: "CMake, make and a C++20 compiler",
        install: [
            "`apt install cmake make g++`, or the like",
            "`xcode-select --install` and `brew install cmake`",
            "`winget install Kitware.CMake`, and Visual Studio's C++ build tools, which replace make",
        ],
    },
    Peer {
        name: "jemalloc",
        is_global: true,
        package: "tikv-jemalloc-sys",
        tool: &["make", "gmake", "mingw32-make"],
        needs: "sh, make and a C compiler other than MSVC",
        install: [
            "`apt install make gcc`, or the like",
            "`xcode-select --install`",
            "run this under WSL or MSYS2",
        ],
    },
    Peer {
        name: "vma",
        is_global: false,
        package: "vk-mem",
        tool: &[],
        needs: "a C++17 compiler",
        install: [
            "`apt install g++`, or the like",
            "`xcode-select --install`",
            "install Visual Studio's C++ build tools",
        ],
    },
];

impl Peer {
    /// The variable that tells a benchmark why the peer is missing. A user can set it too, to
    /// leave the peer out.
    fn variable(&self) -> String {
        format!("KEEL_WITHOUT_{}", self.name.to_uppercase())
    }

    fn how_to_get(&self) -> String {
        let [linux, macos, windows] = self.install;
        let install = match OS {
            "macos" => macos,
            "windows" => windows,
            _ => linux,
        };
        format!("It needs {}: {install}.", self.needs)
    }

    /// Why there is no point in trying to build it.
    fn obstacle(
        &self,
        is_set: impl Fn(&str) -> bool,
        starts: impl Fn(&str) -> bool,
    ) -> Option<String> {
        if is_set(&self.variable()) {
            return Some(format!("{} is set.", self.variable()));
        }
        if cfg!(target_env = "msvc") && self.name == "jemalloc" {
            return Some(self.how_to_get());
        }
        let tool = self.tool.first()?;
        // A variable such as `CMAKE` names a tool that is not on the path.
        let is_there = is_set(&tool.to_uppercase()) || self.tool.iter().any(|name| starts(name));
        (!is_there).then(|| format!("`{tool}` was not found. {}", self.how_to_get()))
    }
}

/// Which peers are built, and why the others are not.
pub(crate) struct Peers(Vec<(&'static Peer, Option<String>)>);

impl Peers {
    /// Every peer but those that plainly cannot be built on this machine.
    pub(crate) fn find() -> Self {
        let starts =
            |tool: &str| Command::new(tool).arg("--version").stdin(Stdio::null()).output().is_ok();
        Self::find_with(|variable| std::env::var_os(variable).is_some(), starts)
    }

    fn find_with(is_set: impl Fn(&str) -> bool, starts: impl Fn(&str) -> bool) -> Self {
        Self(ALL.iter().map(|peer| (peer, peer.obstacle(&is_set, &starts))).collect())
    }

    /// The names of those that are built.
    pub(crate) fn built(&self) -> Vec<&'static str> {
        self.0.iter().filter(|(_, why)| why.is_none()).map(|(peer, _)| peer.name).collect()
    }

    /// Those of them that can be a program's global allocator.
    pub(crate) fn built_global(&self) -> impl Iterator<Item = &'static str> {
        let built = self.0.iter().filter(|(peer, why)| peer.is_global && why.is_none());
        built.map(|(peer, _)| peer.name)
    }

    /// Cargo's arguments for building just the peers that can be built.
    pub(crate) fn features(&self) -> [String; 2] {
        ["--no-default-features".into(), format!("--features=tuned,{}", self.built().join(","))]
    }

    /// Leaves out each peer that a failed build blames, and says whether there was one. `said` is
    /// what cargo printed, and `log` is where the user can read it.
    pub(crate) fn leave_out_blamed(&mut self, said: &str, log: &Path) -> bool {
        let before = self.built().len();
        for (peer, why) in self.0.iter_mut().filter(|(_, why)| why.is_none()) {
            if said.contains(&format!("failed to run custom build command for `{} ", peer.package))
            {
                *why = Some(format!("its build failed ({}). {}", log.display(), peer.how_to_get()));
            }
        }
        self.built().len() < before
    }

    /// The variables that tell a benchmark why each missing peer is missing.
    pub(crate) fn reasons(&self) -> impl Iterator<Item = (String, &String)> {
        self.0.iter().filter_map(|(peer, why)| Some((peer.variable(), why.as_ref()?)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[cfg(unix)]
    fn a_missing_tool_leaves_out_just_its_peer_and_is_named() {
        let peers = Peers::find_with(|_| false, |tool| tool != "cmake");
        assert_eq!(peers.features()[1], "--features=tuned,mimalloc,jemalloc,vma");
        let [(variable, why)] = &Vec::from_iter(peers.reasons())[..] else { panic!() };
        assert_eq!(variable, "KEEL_WITHOUT_SNMALLOC");
        assert!(why.starts_with("`cmake` was not found") && why.contains("install cmake"), "{why}");

        assert_eq!(Peers::find_with(|_| false, |_| false).built(), ["mimalloc", "vma"]);
        assert!(peers.built_global().eq(["mimalloc", "jemalloc"]));
        let is_set = |variable: &str| ["CMAKE", "KEEL_WITHOUT_MIMALLOC"].contains(&variable);
        assert_eq!(
            Peers::find_with(is_set, |tool| tool == "gmake").built(),
            ["snmalloc", "jemalloc", "vma"]
        );
    }

    #[test]
    fn a_failed_build_is_tried_again_only_without_a_peer_that_it_blames() {
        let (mut peers, log) = (Peers::find_with(|_| false, |_| true), Path::new("build.log"));
        let ours = "Compiling snmalloc-sys v0.7.6\nerror: could not compile `benches` (lib)";
        assert!(!peers.leave_out_blamed(ours, log));
        let theirs = "error: failed to run custom build command for `libmimalloc-sys v3.7.3`";
        assert!(peers.leave_out_blamed(theirs, log) && !peers.leave_out_blamed(theirs, log));
        assert_eq!(peers.built()[0], "snmalloc");
        let why = peers.reasons().next().unwrap().1;
        assert!(why.contains("build.log") && why.contains("a C compiler"), "{why}");
    }

    #[test]
    fn each_peer_is_a_feature_and_its_package_is_in_the_lock_file() {
        let manifests = [
            include_str!("../../benches/Cargo.toml"),
            include_str!("../../benches/programs/Cargo.toml"),
        ];
        for Peer { name, package, is_global, .. } in &ALL {
            let manifests = &manifests[..if *is_global { 2 } else { 1 }];
            assert!(
                manifests.iter().all(|it| it.contains(&format!("\n{name} = [\"dep:"))),
                "{name}"
            );
            assert!(include_str!("../../Cargo.lock").contains(&format!("name = \"{package}\"")));
        }
    }
}
