//! Makes a rustdoc module of each page in `guide/`.
//!
//! Those files are symbolic links into the repository's `docs/`, which `cargo package` replaces with
//! copies. The pages link to each other by file name, as a repository's browser needs, and rustdoc
//! needs paths of items. So the links are translated here.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::PathBuf;
use std::{env, fs, io};

/// The crates that this one re-exports. The README of each is its front page in rustdoc.
const CRATES: [&str; 5] = ["collections", "core-lifecycle", "mem-alloc", "mem-defrag", "mem-track"];

/// Each page's text, by its file name without `.md`.
type Pages = BTreeMap<String, String>;

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=guide");
    let mut pages = Pages::new();
    for entry in fs::read_dir("guide")? {
        let path = entry?.path();
        if let Some(name) = path.file_name().and_then(|name| name.to_str()?.strip_suffix(".md")) {
            pages.insert(name.to_owned(), fs::read_to_string(&path)?);
        }
    }
    let mut modules = String::new();
    for (name, text) in &pages {
        // Every other part lies between two fences, and is code.
        let parts = text.split("```").enumerate().map(|(index, part)| {
            if index % 2 == 0 { translate_links(part, &pages) } else { part.to_owned() }
        });
        let text = Vec::from_iter(parts).join("```");
        let _ = writeln!(modules, "#[doc = {text:?}]\npub mod {} {{}}", identifier(name));
    }
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo names the folder"));
    fs::write(out.join("guide.rs"), modules)
}

fn identifier(name: &str) -> String {
    name.replace('-', "_")
}

/// A link to a file that rustdoc does not have becomes its text, followed by where the file is.
fn translate_links(mut prose: &str, pages: &Pages) -> String {
    let mut translated = String::new();
    while let Some((before, after)) = prose.split_once("](")
        && let Some((before, label)) = before.rsplit_once('[')
        && let Some((target, rest)) = after.split_once(')')
    {
        let (file, anchor) = target.split_at(target.find('#').unwrap_or(target.len()));
        let _ = if file.is_empty() || file.contains("://") {
            write!(translated, "{before}[{label}]({target})")
        } else if let Some(item) = item_of(file, pages) {
            write!(translated, "{before}[{label}]({item}{anchor})")
        } else {
            let path = file.strip_prefix("../").map_or(format!("docs/{file}"), str::to_owned);
            let before = before.trim_end_matches('!');
            write!(translated, "{before}{label} (the repository's `{path}`)")
        };
        prose = rest;
    }
    translated + prose
}

/// The path in rustdoc of a file that is named from `docs/`.
fn item_of(file: &str, pages: &Pages) -> Option<String> {
    if let Some(name) = file.strip_suffix(".md").filter(|&name| pages.contains_key(name)) {
        return Some(format!("crate::guide::{}", identifier(name)));
    }
    let name = file.strip_prefix("../crates/")?.strip_suffix("/README.md")?;
    CRATES.contains(&name).then(|| format!("crate::{}", identifier(name)))
}
