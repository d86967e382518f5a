//! Dependencies point strictly down, and the libraries we compete with stay in the benchmarks.

use crate::ci::tests::TEST_SUPPORT;
use crate::workspace::Package;

/// From the bottom up. A crate may use only those before it, in its tests too, but for
/// `TEST_SUPPORT`.
const LAYERS: [&str; 6] =
    ["core-lifecycle", "mem-alloc", "mem-defrag", "collections", "mem-track", "engine-facade"];

/// hashbrown is a peer as well, but `collections` offers its maps.
const PEERS: &[&str] = &[
    "blink-alloc",
    "bump-scope",
    "bumpalo",
    "crossbeam-queue",
    "griddle",
    "heapless",
    "intrusive-collections",
    "libmimalloc-sys",
    "mimalloc",
    "offset-allocator",
    "rlsf",
    "sharded-slab",
    "slab",
    "slotmap",
    "snmalloc-rs",
    "talc",
    "tikv-jemallocator",
];

pub(super) fn faults(packages: &[Package]) -> Vec<String> {
    let layer = |name: &str| LAYERS.iter().position(|layer| *layer == name);
    let is_ours = |name: &str| packages.iter().any(|package| package.name == name);
    let mut faults = Vec::new();
    for package in packages {
        let name = &package.name;
        let own_layer = layer(name);
        if package.is_library() && own_layer.is_none() {
            faults.push(format!("{name} has no layer in {}", file!()));
        }
        for used in &package.dependencies {
            // The tools have no layer, and are above every crate that has one.
            let is_above = |own| layer(used).is_none_or(|layer| layer > own);
            if is_ours(used) && used != TEST_SUPPORT && own_layer.is_some_and(is_above) {
                faults.push(format!("{name} depends on {used}, which is above it"));
            }
            // Users install these, so what they depend on must be published too.
            if package.is_published
                && package.has_binary
                && is_ours(used)
                && used != TEST_SUPPORT
                && layer(used).is_none()
            {
                faults.push(format!("{name} depends on {used}, which is not one of the libraries"));
            }
            if PEERS.contains(&used.as_str()) && !package.dir.starts_with("benches") {
                faults.push(format!("{name} depends on {used}, a peer that belongs in benches"));
            }
        }
    }
    faults
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Checks a sound workspace after `name` has gained a dependency on `used`.
    fn check_with(name: &str, used: &str) -> Result<(), String> {
        let package = |(dir, dependency): (&str, &str)| Package {
            name: dir.trim_start_matches("crates/").to_owned(),
            dir: dir.into(),
            is_published: dir.starts_with("crates"),
            has_binary: dir.ends_with("replay"),
            dependencies: vec![dependency.to_owned()],
            ..Package::default()
        };
        let sound = [
            ("crates/mem-alloc", "libc"),
            ("crates/collections", "mem-alloc"),
            ("benches", "collections"),
        ];
        let packages: Vec<_> = sound.into_iter().chain([(name, used)]).map(package).collect();
        faults(&packages).pop().map_or(Ok(()), Err)
    }

    #[test]
    fn a_dependency_must_point_down() {
        assert_eq!(check_with("crates/mem-defrag", "mem-alloc"), Ok(()));
        for above in ["collections", "benches"] {
            let fault = format!("mem-defrag depends on {above}, which is above it");
            assert_eq!(check_with("crates/mem-defrag", above), Err(fault));
        }
    }

    #[test]
    fn a_peer_is_allowed_only_in_benches() {
        assert_eq!(check_with("benches/engines", "bumpalo"), Ok(()));
        for dir in ["crates/mem-defrag", "crates/keel-replay", "xtask"] {
            assert!(check_with(dir, "bumpalo").unwrap_err().contains("bumpalo, a peer"));
        }
    }

    #[test]
    fn an_installed_tool_uses_only_the_libraries() {
        assert_eq!(check_with("crates/keel-replay", "collections"), Ok(()));
        assert!(check_with("crates/keel-replay", "benches").unwrap_err().contains("not one of"));
    }

    #[test]
    fn a_new_crate_must_be_given_a_layer() {
        assert!(check_with("crates/audio", "libc").unwrap_err().contains("audio has no layer"));
    }
}
