//! The programs that `cargo test` builds, for the steps that run them one by one.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::Value;
use xshell::Cmd;

pub(super) struct Program {
    /// `PACKAGE/TARGET`.
    pub(super) name: String,
    pub(super) path: PathBuf,
    /// Where cargo would run it.
    pub(super) package_dir: PathBuf,
    /// The file at the root of its modules.
    pub(super) source: PathBuf,
}

impl Program {
    /// Has a `cargo test` command build its programs, and run none.
    pub(super) fn build(tests: Cmd<'_>) -> Result<Vec<Self>> {
        let built = tests.args(["--no-run", "--message-format=json"]).read()?;
        Ok(built
            .lines()
            .filter_map(|line| Self::parse(&serde_json::from_str(line).ok()?))
            .collect())
    }

    /// The text of each source file that the program was compiled from, without its libraries.
    pub(super) fn sources(&self, workspace_root: &Path) -> Result<Vec<String>> {
        // rustc lists them beside the program, each as a target of a makefile.
        let list = fs::read_to_string(self.path.with_extension("d"))?;
        let files = list.lines().filter_map(|line| line.strip_suffix(".rs:"));
        let files = files.map(|file| workspace_root.join(file.replace("\\ ", " ") + ".rs"));
        Ok(files.map(fs::read_to_string).collect::<Result<_, _>>()?)
    }

    fn parse(message: &Value) -> Option<Self> {
        // Cargo also reports the binaries that the tests start.
        let path = message["executable"].as_str().filter(|_| message["profile"]["test"] == true)?;
        let package_dir = PathBuf::from(message["manifest_path"].as_str()?).parent()?.to_owned();
        let target = &message["target"];
        let source = target["src_path"].as_str()?.into();
        let target = if target["kind"][0] == "test" { target["name"].as_str()? } else { "lib" };
        let name = format!("{}/{target}", package_dir.file_name()?.display());
        Some(Self { name, path: path.into(), package_dir, source })
    }
}
