//! Uses Keel from C and C++ as a user would: installed, moved, and built against from outside the
//! checkout. The programs are the tests of `crates/keel-c/tests` and the examples of `docs/c.md`, with
//! warnings as errors and under AddressSanitizer.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

use super::outcome::NotRun;
use super::toolchain::works;
use super::{Ci, Outcome};
use crate::c::install::{HOST_HAS_MALLOC, Options, install};
use crate::c::{FOLDER, bench, header};

const MANUAL: &str = "docs/c.md";
const TOOLS: [&str; 5] = ["cc", "c++", "make", "cmake", "pkg-config"];
const FLAGS: &str = "-Wall -Wextra -Wpedantic -Wconversion -Wshadow -Wcast-qual -Werror \
                     -fsanitize=address,undefined -fno-sanitize-recover=all";
const CXX_FLAGS: &str = "-Wold-style-cast -Wzero-as-null-pointer-constant -Wnon-virtual-dtor";

pub(super) fn check(ci: &Ci) -> Result<Outcome> {
    let header = header::check(&ci.workspace)?;
    ensure!(cfg!(target_os = "linux"), NotRun(format!("it needs Linux, but {header}")));
    let sh = &Shell::new()?;
    for tool in TOOLS {
        let missing = NotRun::missing(tool, "apt-get install g++ make cmake pkg-config");
        ensure!(works(cmd!(sh, "{tool} --version")), missing);
    }

    let outside = sh.create_temp_dir()?;
    let [first, prefix] = ["first place", "moved prefix"].map(|name| outside.path().join(name));
    let options =
        Options { is_debug: true, target: None, is_beside_tests: ci.has_built_tests.get() };
    install(sh, &ci.workspace, &first, options)?;
    fs::rename(first, &prefix)?;

    sh.change_dir(sh.create_dir(outside.path().join("a game"))?);
    let root = &ci.workspace.root;
    copy_folder(sh, &root.join(FOLDER).join("tests"), "tests")?;
    copy_folder(sh, &root.join(bench::FOLDER), "bench")?;
    // `cargo run` has put its own output there, and that would be loaded instead of what was installed.
    sh.set_var("LD_LIBRARY_PATH", "");
    sh.set_var("CFLAGS", format!("-std=c99 {FLAGS}"));
    sh.set_var("CXXFLAGS", format!("{FLAGS} {CXX_FLAGS}"));

    let blocks = code_blocks(&sh.read_file(root.join(MANUAL))?);
    let count = with_pkg_config(sh, &prefix, &blocks)? + with_cmake(sh, &prefix, &blocks)?;
    Ok(Outcome::Passed(Some(format!("{header}; the tests and {count} examples ran"))))
}

/// The manual's makefile builds each of its C examples. Says how many there were.
fn with_pkg_config(sh: &Shell, prefix: &Path, blocks: &[Block]) -> Result<usize> {
    let _found = sh.push_env("PKG_CONFIG_PATH", prefix.join("lib/pkgconfig"));
    cmd!(sh, "make --silent --jobs -C tests").run()?;
    // Nothing has said yet where the shared library is.
    cmd!(sh, "tests/c-static").run()?;
    let _loaded = sh.push_env("LD_LIBRARY_PATH", prefix.join("lib"));
    cmd!(sh, "tests/c-shared").run()?;

    sh.write_file("Makefile", &in_language(blocks, "make")?[0].code)?;
    let examples = in_language(blocks, "c")?;
    for example in &examples {
        sh.write_file("game.c", &example.code)?;
        cmd!(sh, "make --silent --always-make").run()?;
        example.run(sh, "./game")?;
    }
    Ok(examples.len())
}

/// The manual's project builds its first C++ example, and is given the others and the tests.
fn with_cmake(sh: &Shell, prefix: &Path, blocks: &[Block]) -> Result<usize> {
    let mut project = in_language(blocks, "cmake")?[0].code.clone() + "add_subdirectory(tests)\n";
    let mut programs = Vec::new();
    for (index, example) in in_language(blocks, "cpp")?.into_iter().enumerate() {
        let name = if index == 0 { "game".to_owned() } else { format!("line-{}", example.line) };
        sh.write_file(format!("{name}.cpp"), &example.code)?;
        if index != 0 {
            project += &format!("add_executable({name} {name}.cpp)\n");
            project += &format!("target_link_libraries({name} PRIVATE keel::keel)\n");
        }
        programs.push((format!("build/{name}"), example));
    }
    sh.write_file("CMakeLists.txt", project)?;
    let jobs = std::thread::available_parallelism()?.to_string();
    cmd!(sh, "cmake -S . -B build -DCMAKE_PREFIX_PATH={prefix}").read()?;
    cmd!(sh, "cmake --build build --parallel {jobs}").read()?;

    cmd!(sh, "build/tests/cpp-shared").run()?;
    cmd!(sh, "build/tests/cpp-static").run()?;
    if HOST_HAS_MALLOC {
        for program in ["build/tests/malloc-keel", "build/tests/malloc-static"] {
            cmd!(sh, "{program} early").run()?;
            cmd!(sh, "{program} late").run()?;
        }
    }
    let stopped = cmd!(sh, "build/tests/no-exceptions").ignore_status().output()?;
    let said = String::from_utf8_lossy(&stopped.stderr);
    let is_right = !stopped.status.success() && said.starts_with("keel: stack is full");
    ensure!(is_right, "with no exceptions, a refusal must stop the program with a message: {said}");
    programs.iter().try_for_each(|(program, example)| example.run(sh, program))?;
    Ok(programs.len())
}

fn copy_folder(sh: &Shell, from: &Path, to: &str) -> Result<()> {
    let to = sh.create_dir(to)?;
    Ok(sh.read_dir(from)?.into_iter().try_for_each(|file| sh.copy_file(file, &to))?)
}

/// A fenced block of the manual.
#[derive(Debug, PartialEq, Eq)]
struct Block {
    line: usize,
    language: String,
    code: String,
    /// What it prints: the block of `text` that comes next, if one does.
    output: String,
}

impl Block {
    fn run(&self, sh: &Shell, program: &str) -> Result<()> {
        let place = format!("the example at {MANUAL}:{}", self.line);
        let printed = sh.cmd(sh.current_dir().join(program)).read().context(place.clone())?;
        ensure!(printed == self.output.trim_end(), "{place} printed this instead:\n{printed}");
        Ok(())
    }
}

fn code_blocks(page: &str) -> Vec<Block> {
    let (mut blocks, mut lines) = (Vec::<Block>::new(), page.lines().zip(1..));
    while let Some((text, line)) = lines.next() {
        let Some(language) = text.strip_prefix("```") else { continue };
        let code = lines.by_ref().map(|(text, _)| text).take_while(|text| *text != "```");
        let code = String::from_iter(code.flat_map(|text| [text, "\n"]));
        match blocks.last_mut().filter(|last| language == "text" && last.output.is_empty()) {
            Some(last) => last.output = code,
            None => blocks.push(Block { line, language: language.into(), code, output: "".into() }),
        }
    }
    blocks
}

/// There is at least one.
fn in_language<'a>(blocks: &'a [Block], language: &str) -> Result<Vec<&'a Block>> {
    let found = Vec::from_iter(blocks.iter().filter(|block| block.language == language));
    ensure!(!found.is_empty(), "{MANUAL} has no block of `{language}`");
    Ok(found)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_of_text_is_the_output_of_the_block_before_it() {
        let blocks = code_blocks("Ants\n```c\na\n```\n```text\nb\n```\n```cpp\nc\n```\n");
        let parts = Vec::from_iter(blocks.iter().map(|it| (it.line, &*it.code, &*it.output)));
        assert_eq!(parts, [(2, "a\n", "b\n"), (8, "c\n", "")]);
    }
}
