//! What `cargo metadata` says about the workspace.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::Value;
use xshell::{Shell, cmd};

/// The fuzzer, which is a workspace of its own.
pub(crate) const FUZZ_DIR: &str = "crates/keel-replay/fuzz";

const METADATA: [&str; 6] =
    ["description", "license", "readme", "rust_version", "keywords", "categories"];

pub(crate) struct Workspace {
    pub(crate) root: PathBuf,
    pub(crate) target_dir: PathBuf,
    pub(crate) packages: Vec<Package>,
}

#[derive(Default)]
pub(crate) struct Package {
    pub(crate) name: String,
    /// Relative to the workspace's root.
    pub(crate) dir: PathBuf,
    pub(crate) version: String,
    pub(crate) rust_version: Option<String>,
    pub(crate) is_published: bool,
    /// Those of `METADATA` that the manifest lacks.
    pub(crate) missing_metadata: Vec<&'static str>,
    /// Without `default`.
    pub(crate) features: Vec<String>,
    pub(crate) has_default_features: bool,
    /// Of every kind and for every platform, by their real names.
    pub(crate) dependencies: Vec<String>,
    pub(crate) has_binary: bool,
    /// Whether it makes a library for its tests to load.
    pub(crate) has_cdylib: bool,
    /// The root files of its library and its binaries, relative to the workspace's root.
    pub(crate) roots: Vec<PathBuf>,
    /// The names of the integration tests.
    pub(crate) tests: Vec<String>,
}

impl Workspace {
    pub(crate) fn load(sh: &Shell) -> Result<Self> {
        let metadata = cmd!(sh, "cargo metadata --format-version 1 --no-deps").read()?;
        Self::parse(&serde_json::from_str(&metadata)?).context("unexpected `cargo metadata` output")
    }

    fn parse(metadata: &Value) -> Option<Self> {
        let root = PathBuf::from(metadata["workspace_root"].as_str()?);
        let name = |value: &Value| value["name"].as_str().map(str::to_owned);
        let package = |package: &Value| {
            let manifest = PathBuf::from(package["manifest_path"].as_str()?);
            let features = package["features"].as_object()?.keys();
            let dependencies = package["dependencies"].as_array()?.iter();
            let targets = package["targets"].as_array()?.iter();
            Some(Package {
                name: name(package)?,
                dir: manifest.parent()?.strip_prefix(&root).ok()?.to_owned(),
                version: package["version"].as_str()?.to_owned(),
                rust_version: package["rust_version"].as_str().map(str::to_owned),
                is_published: package["publish"].is_null(),
                missing_metadata: (METADATA.into_iter())
                    .filter(|key| !package[key].is_string() && !package[key][0].is_string())
                    .collect(),
                features: features.filter(|feature| *feature != "default").cloned().collect(),
                has_default_features: package["features"]["default"].is_array(),
                dependencies: dependencies.map(name).collect::<Option<_>>()?,
                has_binary: targets.clone().any(|t| t["kind"][0] == "bin"),
                has_cdylib: targets.clone().any(|t| t["kind"][0] == "cdylib"),
                roots: (targets.clone())
                    .filter(|t| !["test", "bench", "example"].iter().any(|it| t["kind"][0] == *it))
                    .map(|t| {
                        Some(Path::new(t["src_path"].as_str()?).strip_prefix(&root).ok()?.into())
                    })
                    .collect::<Option<_>>()?,
                tests: targets
                    .filter(|t| t["kind"][0] == "test")
                    .map(name)
                    .collect::<Option<_>>()?,
            })
        };
        let packages =
            metadata["packages"].as_array()?.iter().map(package).collect::<Option<_>>()?;
        let target_dir = metadata["target_directory"].as_str()?.into();
        Some(Self { root, target_dir, packages })
    }

    /// The crates that users depend on.
    pub(crate) fn libraries(&self) -> impl Iterator<Item = &Package> {
        self.packages.iter().filter(|package| package.is_library())
    }
}

impl Package {
    pub(crate) fn is_library(&self) -> bool {
        self.is_published && !self.has_binary
    }

    pub(crate) fn has_feature(&self, name: &str) -> bool {
        self.features.iter().any(|feature| feature == name)
    }
}
