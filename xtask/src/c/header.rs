//! `cargo xtask c-header`, which writes `keel.h` with cbindgen, and the check that it is current.
//!
//! cbindgen takes long to build. So the command also records a fingerprint of all that cbindgen read
//! and wrote, and the check runs it again only if that has changed.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::process::ExitCode;

use anyhow::{Result, anyhow, ensure};
use proc_macro2::{Delimiter, TokenStream, TokenTree};
use xshell::{Shell, cmd};

use super::FOLDER;
use crate::sources::rust_files;
use crate::workspace::Workspace;

const HEADER: &str = "include/keel.h";
const FINGERPRINT: &str = "header/fingerprint";
/// All that decides the header, besides the library's source. The lock file fixes cbindgen's version.
const GENERATOR: [&str; 5] = [
    "header/Cargo.lock",
    "header/Cargo.toml",
    "header/cbindgen.toml",
    "header/inline.h",
    "header/src/main.rs",
];

pub(crate) fn write() -> Result<ExitCode> {
    let workspace = Workspace::load(&Shell::new()?)?;
    let sh = in_package(&workspace)?;
    sh.write_file(HEADER, generate(&sh, &workspace)?)?;
    sh.write_file(FINGERPRINT, fingerprint(&sh)?)?;
    Ok(ExitCode::SUCCESS)
}

/// Says how it knows.
pub(crate) fn check(workspace: &Workspace) -> Result<&'static str> {
    let sh = in_package(workspace)?;
    if sh.read_file(FINGERPRINT)? == fingerprint(&sh)? {
        return Ok("keel.h is current");
    }
    let is_current = sh.read_file(HEADER)? == generate(&sh, workspace)?;
    ensure!(is_current, "keel.h is not what cbindgen writes: run `cargo xtask c-header`");
    Ok("keel.h is current, though only cbindgen could tell (`cargo xtask c-header` spares it that)")
}

fn in_package(workspace: &Workspace) -> Result<Shell> {
    let sh = Shell::new()?;
    sh.change_dir(workspace.root.join(FOLDER));
    Ok(sh)
}

fn generate(sh: &Shell, workspace: &Workspace) -> Result<String> {
    let cbindgen = cmd!(sh, "cargo run --quiet --locked --manifest-path header/Cargo.toml");
    Ok(cbindgen.env("CARGO_TARGET_DIR", workspace.target_dir.join("c-header")).read()? + "\n")
}

/// If a later Rust hashes in another way, the check is only slower.
fn fingerprint(sh: &Shell) -> Result<String> {
    let mut hasher = DefaultHasher::new();
    for file in GENERATOR.into_iter().chain([HEADER]) {
        sh.read_file(file)?.hash(&mut hasher);
    }
    let mut sources = rust_files(&sh.current_dir().join("src"))?;
    sources.sort();
    for file in sources {
        let tokens = sh.read_file(&file)?.parse();
        let tokens = tokens.map_err(|error| anyhow!("cannot read {}: {error}", file.display()))?;
        declarations(tokens).hash(&mut hasher);
    }
    Ok(format!("{:016x}\n", hasher.finish()))
}

/// The source with its doc comments, but without the bodies of functions, which cbindgen ignores.
fn declarations(tokens: TokenStream) -> Vec<String> {
    let tokens = Vec::from_iter(tokens);
    let (mut kept, mut is_in_signature) = (Vec::new(), false);
    for (index, token) in tokens.iter().enumerate() {
        match token {
            // With no name after it, `fn` is a type.
            TokenTree::Ident(word) if word == "fn" => {
                is_in_signature |= matches!(tokens.get(index + 1), Some(TokenTree::Ident(_)));
            }
            TokenTree::Punct(mark) if mark.as_char() == ';' => is_in_signature = false,
            TokenTree::Group(group) if group.delimiter() == Delimiter::Brace => {
                if !std::mem::take(&mut is_in_signature) {
                    kept.push(format!("{:?}", declarations(group.stream())));
                }
                continue;
            }
            _ => {}
        }
        kept.push(token.to_string());
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_change_but_one_within_a_function_changes_the_declarations() {
        let source = "/// Ants.\nfn f(a: u8) -> u8 { one() } type T = fn(); struct S { b: u16 }";
        let with = |old, new| declarations(source.replace(old, new).parse().unwrap());
        let unchanged = with("", "");
        assert_eq!(with("one()", "two() // Bees.\n"), unchanged);
        for (old, new) in [("Ants", "Bees"), ("a: u8", "a: i8"), ("-> u8", ""), ("u16", "u32")] {
            assert_ne!(with(old, new), unchanged, "{old}");
        }
    }
}
