//! Runs rustc on one program at a time, against a library that cargo has built once.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

#[derive(Default)]
pub(crate) struct Error {
    /// Such as `E0597`, or `error` if it has none.
    pub(crate) code: String,
    /// `None` if the compiler points into the library, as it does for a `const` assertion.
    pub(crate) line: Option<usize>,
    /// The message with its labels and notes. It quotes no source, where a mark would match itself.
    pub(crate) explanation: String,
    /// As the compiler would print it.
    pub(crate) rendered: String,
}

pub(crate) struct Compiler {
    /// The arguments that let a program use the package and its dependencies.
    libraries: Vec<String>,
    out_dir: PathBuf,
}

impl Compiler {
    pub(crate) fn for_package(package: &Path, target_dir: &Path) -> Self {
        let built = Command::new(env!("CARGO"))
            .args(["build", "--offline", "--message-format=json-render-diagnostics"])
            .current_dir(package)
            .env("CARGO_TARGET_DIR", target_dir)
            .env("CARGO_PROFILE_DEV_DEBUG", "false")
            .output()
            .expect("cargo starts");
        assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));

        let mut libraries = Vec::new();
        for artifact in json_lines(&built.stdout).filter(|it| it["target"]["kind"][0] == "lib") {
            let name = text(&artifact["target"]["name"]);
            // Where a library's metadata is a file of its own, rustc needs both.
            for file in list(&artifact["filenames"]).map(|file| Path::new(text(file))) {
                libraries.push(format!("--extern={name}={}", file.display()));
                libraries
                    .extend(file.parent().map(|dir| format!("-Ldependency={}", dir.display())));
            }
        }
        Self { libraries, out_dir: target_dir.join("programs") }
    }

    pub(crate) fn errors(&self, program: &Path) -> Vec<Error> {
        let compiled = Command::new(env::var_os("RUSTC").unwrap_or_else(|| "rustc".into()))
            // A `const` assertion in a generic function fires only when code is generated.
            .args(["--edition=2024", "--emit=llvm-ir", "--error-format=json", "--cap-lints=allow"])
            .args(&self.libraries)
            .arg("--out-dir")
            .args([&self.out_dir, program])
            .output()
            .expect("rustc starts");
        json_lines(&compiled.stderr)
            .filter(|it| it["level"] == "error" && !text(&it["message"]).starts_with("aborting"))
            .map(|diagnostic| Error {
                code: diagnostic["code"]["code"].as_str().unwrap_or("error").to_owned(),
                line: list(&diagnostic["spans"])
                    .find(|it| it["is_primary"] == true && program == text(&it["file_name"]))
                    .and_then(|span| span["line_start"].as_u64()?.try_into().ok()),
                explanation: explanation(&diagnostic),
                rendered: text(&diagnostic["rendered"]).to_owned(),
            })
            .collect()
    }
}

fn explanation(diagnostic: &Value) -> String {
    let mut parts = vec![text(&diagnostic["message"]).to_owned()];
    parts.extend(list(&diagnostic["spans"]).map(|span| text(&span["label"]).to_owned()));
    parts.extend(list(&diagnostic["children"]).map(explanation));
    parts.join("\n")
}

fn json_lines(output: &[u8]) -> impl Iterator<Item = Value> {
    output.split(|&byte| byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok())
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}
