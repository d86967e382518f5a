//! Packages the crates, and uses them as a user would: from new projects outside the checkout,
//! with no lock file, on the oldest Rust that the crates claim.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use xshell::{Cmd, Shell, cmd};

use crate::ci::toolchain::Toolchain;
use crate::workspace::{Package, Workspace};

const LICENCES: [&str; 2] = ["LICENSE-APACHE", "LICENSE-MIT"];
const FACADE: &str = "engine-facade";
const TOOL: &str = "keel-replay";
const GAME_HEADING: &str = "\n## A first game";
/// The last line that the README's game prints.
const GAME_OVER: &str = "frame 2: 2 landed";

pub(crate) fn run() -> Result<ExitCode> {
    let sh = Shell::new()?;
    let workspace = Workspace::load(&sh)?;
    let published = Vec::from_iter(workspace.packages.iter().filter(|p| p.is_published));
    // New each time: cargo would verify a package against the stale copies of its dependencies.
    let scratch = sh.create_temp_dir()?;
    let dir = scratch.path();
    sh.set_var("CARGO_TARGET_DIR", dir.join("target"));
    sh.set_var("CARGO_PROFILE_DEV_DEBUG", "false");

    sh.change_dir(&workspace.root);
    let unpublished = workspace.packages.iter().filter(|package| !package.is_published);
    let excluded = unpublished.flat_map(|package| ["--exclude", &package.name]);
    cmd!(sh, "cargo package --workspace --allow-dirty {excluded...}").run()?;
    let mut passed = vec![format!("cargo package --workspace, {} packages", published.len())];

    sh.change_dir(dir);
    let mut patches = "[patch.crates-io]\n".to_owned();
    for package in &published {
        let path = unpack(&sh, &workspace.root, package)?;
        writeln!(patches, "{} = {{ path = {:?} }}", package.name, path.to_string_lossy())?;
    }
    sh.write_file(".cargo/config.toml", patches)?;
    passed.push("metadata, licences, READMEs and the guide".to_owned());

    let oldest = published[0].rust_version.as_deref().context("no rust-version")?;
    let toolchain =
        Toolchain::installed(&sh).find(|it| it.version.starts_with(&format!("{oldest}.")));
    let user = User { sh: &sh, toolchain };
    let readme = sh.read_file(workspace.root.join("README.md"))?;
    let game = readme.split_once(GAME_HEADING).and_then(|(_, section)| program(section));
    let game = game.context("the README has no game")?;
    let url = file_url(&workspace.root);
    for (name, source) in
        [("packaged", "version = \"*\"".to_owned()), ("git", format!("git = {url:?}"))]
    {
        let output = user.run_project(name, &format!("{FACADE} = {{ {source} }}"), &game)?;
        ensure!(output.ends_with(GAME_OVER), "the README's game printed:\n{output}");
        passed.push(format!("the README's game, {name}"));
    }
    for Package { name, dir, .. } in workspace.libraries() {
        let example = first_example(&sh, &workspace.root.join(dir))?;
        for defaults in [true, false] {
            let dependency =
                format!("{name} = {{ version = \"*\", default-features = {defaults} }}");
            user.run_project(&format!("only-{name}-{defaults}"), &dependency, &example)?;
        }
        passed.push(format!("{name} alone, with and without default features"));
    }
    let tool = published.iter().find(|package| package.name == TOOL).context("no replay tool")?;
    for (name, source) in
        [("packaged", ["--path", &folder(tool)].as_slice()), ("git", &["--git", &url, TOOL])]
    {
        user.install_and_use_tool(name, source)?;
        passed.push(format!("cargo install {TOOL}, {name}"));
    }

    println!();
    passed.iter().for_each(|check| println!("passed   {check}"));
    match user.toolchain {
        Some(_) => println!("passed   those projects on Rust {oldest}"),
        None => {
            println!("not run  Rust {oldest}; install it with `rustup toolchain install {oldest}`");
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn folder(package: &Package) -> String {
    format!("{}-{}", package.name, package.version)
}

/// Unpacks a package into the shell's directory, and checks what it must hold.
fn unpack(sh: &Shell, root: &Path, package: &Package) -> Result<PathBuf> {
    let (name, folder) = (&package.name, folder(package));
    ensure!(package.missing_metadata.is_empty(), "{name} lacks {:?}", package.missing_metadata);
    cmd!(sh, "tar -xzf target/package/{folder}.crate").run()?;
    let path = sh.current_dir().join(folder);
    for licence in LICENCES {
        let is_same = sh.read_file(path.join(licence))? == sh.read_file(root.join(licence))?;
        ensure!(is_same, "{name}'s {licence} is not the project's");
    }
    sh.read_file(path.join("README.md"))?;
    if name == FACADE {
        // A checkout without symbolic links would package each page's path in place of its text.
        for page in sh.read_dir(root.join(&package.dir).join("guide"))? {
            let page = page.file_name().context("a page has a name")?;
            let text = sh.read_file(root.join("docs").join(page))?;
            let is_same = sh.read_file(path.join("guide").join(page))? == text;
            ensure!(is_same, "{name}'s guide lacks the text of {}", page.display());
        }
    }
    Ok(path)
}

fn file_url(path: &Path) -> String {
    format!("file:///{}", path.to_string_lossy().replace('\\', "/").trim_start_matches('/'))
}

/// The first Rust example of a directory's README, as a program.
fn first_example(sh: &Shell, dir: &Path) -> Result<String> {
    let readme = sh.read_file(dir.join("README.md"))?;
    program(&readme).with_context(|| format!("the README in {} has no example", dir.display()))
}

fn program(readme: &str) -> Option<String> {
    let lines = readme.lines().skip_while(|&line| line != "```rust").skip(1);
    let lines = lines.take_while(|&line| line != "```");
    let code = Vec::from_iter(lines.map(|line| line.strip_prefix("# ").unwrap_or(line))).join("\n");
    // As rustdoc does.
    let main = match (code.contains("fn main"), code.ends_with("(())")) {
        (true, _) => code.clone(),
        (false, true) => format!("fn main() {{ (|| {{\n{code}\n}})().unwrap() }}"),
        (false, false) => format!("fn main() {{\n{code}\n}}"),
    };
    (!code.is_empty()).then_some(main)
}

/// Works in the shell's directory.
struct User<'a> {
    sh: &'a Shell,
    toolchain: Option<Toolchain<'a>>,
}

impl<'a> User<'a> {
    fn cargo(&self) -> Cmd<'a> {
        match &self.toolchain {
            Some(toolchain) => toolchain.tool("cargo"),
            None => cmd!(self.sh, "cargo"),
        }
    }

    /// Gives what the program printed.
    fn run_project(&self, name: &str, dependency: &str, main: &str) -> Result<String> {
        let manifest = format!("{name}/Cargo.toml");
        let package = format!("[package]\nname = \"{name}\"\nedition = \"2024\"\n[workspace]");
        self.sh.write_file(&manifest, format!("{package}\n[dependencies]\n{dependency}\n"))?;
        self.sh.write_file(format!("{name}/src/main.rs"), main)?;
        eprintln!("running a new project with {dependency}");
        Ok(self.cargo().args(["run", "--quiet", "--manifest-path", &manifest]).read()?)
    }

    fn install_and_use_tool(&self, name: &str, source: &[&str]) -> Result<()> {
        let (sh, root) = (self.sh, format!("installed-{name}"));
        self.cargo().args(["install", "--debug", "--root", &root]).args(source).run()?;
        sh.write_file("tiny.trace", "a 0 100\nf 0\nn\na 0 24\nr 0 48\nn\n")?;
        let (tool, page) =
            (sh.current_dir().join(root).join("bin").join(TOOL), format!("{name}.html"));
        let standings = cmd!(sh, "{tool} tiny.trace --rounds 1").read()?;
        ensure!(standings.contains("keel-global"), "{TOOL} printed:\n{standings}");
        cmd!(sh, "{tool} tiny.trace --report {page}").run()?;
        ensure!(sh.read_file(page)?.contains("</html>"), "{TOOL} wrote no report");
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_rust_example_becomes_a_program_with_its_hidden_lines() {
        let readme = "```sh\nls\n```\n```rust\n# use a::b;\nb();\n```\n```rust\nc();\n```";
        assert_eq!(program(readme).unwrap(), "fn main() {\nuse a::b;\nb();\n}");
        assert_eq!(program("```sh\nls\n```"), None);
    }
}
