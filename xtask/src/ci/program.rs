//! The programs that `cargo test` builds, for the steps that run them one by one.

use std::path::PathBuf;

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
