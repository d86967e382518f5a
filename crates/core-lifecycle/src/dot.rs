//! The plan in Graphviz's DOT language.

use alloc::format;
use alloc::string::String;

use crate::plan::Step;

/// Nodes go by slot, because two subsystems from different modules may share a name.
pub(crate) fn graph(steps: &[Step], is_down: impl Fn(usize) -> bool) -> String {
    let dashed = |optional| if optional { " [style=dashed]" } else { "" };
    let mut dot = String::from("digraph subsystems {\n");
    for (slot, step) in steps.iter().enumerate() {
        let (label, style) = (escape(step.name), dashed(step.optional));
        let grey = if is_down(slot) { " [color=gray, fontcolor=gray]" } else { "" };
        dot += &format!("    {slot} [label=\"{label}\"]{style}{grey};\n");
        for link in &step.links {
            let label = if link.mutable { " [label=\"mut\"]" } else { "" };
            dot += &format!("    {slot} -> {}{label}{};\n", link.slot, dashed(link.optional));
        }
    }
    dot + "}\n"
}

/// Graphviz reads both backslash escapes and HTML entities in a quoted label.
fn escape(name: &str) -> String {
    name.replace('\\', r"\\").replace('"', "\\\"").replace('&', "&amp;")
}
