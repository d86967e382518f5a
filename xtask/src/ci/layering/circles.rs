//! No two modules of a crate import each other, directly or through others.
//!
//! The rule holds among the children of each module, and a child counts with all that is inside it.
//! A module and its own descendants may use each other, since a folder is one thing to those outside:
//! its `mod.rs` defines a type, and its other files add to that type.

use std::collections::{BTreeMap, BTreeSet};

use crate::ci::modules::{Modules, Path};

/// How many of the uses that lead from one module to another are shown.
const EXAMPLES: usize = 4;

/// For each module, the siblings that it uses, each with the places where it does.
type Graph = BTreeMap<Path, BTreeMap<Path, BTreeSet<String>>>;

/// One fault for each group of siblings that all lead to each other.
pub(super) fn faults(modules: &Modules) -> Vec<String> {
    let graph = graph(modules);
    let reach = BTreeMap::from_iter(graph.keys().map(|from| (from, reached(&graph, from))));
    let circles = BTreeSet::from_iter(reach.iter().map(|(from, reached)| {
        let leads_back = |to: &&Path| reach.get(to).is_some_and(|it| it.contains(from));
        Vec::from_iter(reached.iter().copied().filter(leads_back))
    }));
    circles.iter().filter(|it| !it.is_empty()).map(|circle| describe(&graph, circle)).collect()
}

fn graph(modules: &Modules) -> Graph {
    let mut graph = Graph::new();
    for (from, module) in modules.iter() {
        for path in &module.named {
            for to in modules.definers(from, path) {
                let Some(fork) = from.iter().zip(&to).position(|(a, b)| a != b) else { continue };
                let siblings = graph.entry(from[..=fork].to_vec()).or_default();
                let place = format!("{}: {}", module.file.display(), path.join("::"));
                siblings.entry(to[..=fork].to_vec()).or_default().insert(place);
            }
        }
    }
    graph
}

/// The modules that one or more steps lead to.
fn reached<'a>(graph: &'a Graph, start: &'a Path) -> BTreeSet<&'a Path> {
    let (mut reached, mut open) = (BTreeSet::new(), vec![start]);
    while let Some(from) = open.pop() {
        let next = graph.get(from).into_iter().flat_map(BTreeMap::keys);
        open.extend(next.filter(|&to| reached.insert(to)));
    }
    reached
}

fn describe(graph: &Graph, circle: &[&Path]) -> String {
    let names = Vec::from_iter(circle.iter().map(|module| module.join("::")));
    let mut text = format!("these modules import each other: {}", names.join(", "));
    for &from in circle {
        for (to, places) in graph[from].iter().filter(|(to, _)| circle.contains(to)) {
            text += &format!("\n  {} -> {}", from.join("::"), to.join("::"));
            // The other places mostly repeat what an import brought in.
            let is_full = |it: &&String| it.contains(": crate::") || it.contains(": super::");
            let has_full = places.iter().any(|it| is_full(&it));
            let places = Vec::from_iter(places.iter().filter(|it| is_full(it) == has_full));
            places.iter().take(EXAMPLES).for_each(|place| text += &format!("\n      {place}"));
            if places.len() > EXAMPLES {
                text += &format!("\n      and {} more", places.len() - EXAMPLES);
            }
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The modules of each circle in a crate of these files.
    fn circles(files: &[(&str, &str)]) -> Vec<String> {
        let sh = xshell::Shell::new().unwrap();
        let root = sh.create_temp_dir().unwrap();
        sh.change_dir(root.path());
        files.iter().for_each(|(name, text)| sh.write_file(name, text).unwrap());
        let faults = faults(&Modules::read(&sh, "lib.rs".as_ref()).unwrap());
        let modules = |it: &String| Some(it.lines().next()?.split_once(": ")?.1.to_owned());
        faults.iter().map(|fault| modules(fault).unwrap()).collect()
    }

    /// Whether `a`, with this text, closes a circle with a `b` that uses it.
    fn closes_a_circle(a: &str) -> bool {
        let lib = "mod a; mod b; mod c; pub use b::{B, B as Renamed, inner::*}; pub use c::C;";
        let b = "use crate::a::A; pub struct B; pub mod inner { pub fn deep() {} }";
        let files = [("lib.rs", lib), ("a.rs", a), ("b/mod.rs", b), ("c.rs", "pub struct C;")];
        let found = circles(&files);
        assert!(found.is_empty() || found == ["a, b"], "{found:?}");
        !found.is_empty()
    }

    #[test]
    fn every_way_to_name_a_sibling_counts() {
        for a in [
            "use crate::b::B;",
            "use super::{c::C, b::{self}};",
            "use crate::B;",
            "use crate::Renamed;",
            "use crate::deep;",
            "use crate::b::*;",
            "use super::*; fn f() { deep() }",
            "use crate as root; struct A(Vec<root::B>);",
            "fn f() { use crate::B; }",
            "fn f() { crate::b::made_by_a_macro() }",
            "fn f() { assert!(crate::B::new().works()) }",
            "macro_rules! m { () => { use $crate::{C, B}; } }",
            "mod inner { impl super::super::B {} }",
            "cfg_select! { unix => {} _ => { use crate::B; } }",
            "#[cfg(any(test, unix))] use crate::B;",
            "#[cfg(not(test))] use crate::B;",
        ] {
            assert!(closes_a_circle(a), "{a}");
        }
    }

    #[test]
    fn docs_tests_and_other_names_do_not_count() {
        for a in [
            "use crate::C;",
            "/// See [`crate::B`].\nstruct A;",
            "#[cfg(test)] mod tests;",
            "#[cfg(all(unix, test))] use crate::B;",
            "impl A { #[cfg(test)] fn f() -> crate::B {} }",
            "cfg_select! { test => { use crate::B; } _ => {} }",
            "use super::*; fn f(b: u8) -> u8 { b }",
            "use other::b; fn f() { b::f() }",
        ] {
            assert!(!closes_a_circle(a), "{a}");
        }
    }

    #[test]
    fn a_long_circle_is_found_inside_a_folder_and_names_only_its_own_modules() {
        let folder = "mod a { use super::b::B; } mod b { use super::c::C; use super::d::D; }
            cfg_select! { windows => { #[path = \"other.rs\"] mod c; } } mod d {}
            mod e { use super::a::A; }";
        let files = [("lib.rs", "mod f;"), ("f.rs", folder), ("other.rs", "use super::a::A;")];
        assert_eq!(circles(&files), ["f::a, f::b, f::c"]);
    }

    #[test]
    fn a_module_and_its_child_may_use_each_other() {
        let lib = "mod a { use b::B; struct A; mod b { use super::*; struct B(A); } use b::*; }";
        assert_eq!(circles(&[("lib.rs", lib)]), [""; 0]);
    }
}
