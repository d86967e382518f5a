//! Runs rustc on one program at a time, against a library that cargo has built once.

use std::env;
use std::iter::successors;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

#[derive(Default)]
pub(crate) struct Error {
    /// Such as `E0597`, or `error` if it has none.
    pub(crate) code: String,
    /// The line of the program that the error points at, or else that a note after it does, as
    /// for a `const` assertion in the library.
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
    pub(crate) fn for_package(package: &Path, features: &str, target_dir: &Path) -> Self {
        let built = Command::new(env!("CARGO"))
            .args(["build", "--offline", "--message-format=json-render-diagnostics"])
            .arg(format!("--features={features}"))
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

    pub(crate) fn errors(&self, program: &Path, opt_level: u8) -> Vec<Error> {
        let compiled = Command::new(env::var_os("RUSTC").unwrap_or_else(|| "rustc".into()))
            // A `const` assertion in a generic function fires only when code is generated.
            .args(["--edition=2024", "--emit=llvm-ir", "--error-format=json", "--cap-lints=allow"])
            .arg(format!("-Copt-level={opt_level}"))
            .args(&self.libraries)
            .arg("--out-dir")
            .args([&self.out_dir, program])
            .output()
            .expect("rustc starts");
        let mut errors = Vec::<Error>::new();
        for diagnostic in json_lines(&compiled.stderr) {
            let (line, rendered) = (line_in(program, &diagnostic), text(&diagnostic["rendered"]));
            match (text(&diagnostic["level"]), errors.last_mut()) {
                ("error", _) if !text(&diagnostic["message"]).starts_with("aborting") => {
                    errors.push(Error {
                        code: diagnostic["code"]["code"].as_str().unwrap_or("error").to_owned(),
                        line,
                        explanation: explanation(&diagnostic),
                        rendered: rendered.to_owned(),
                    });
                }
                ("note", Some(error)) => {
                    error.line = error.line.or(line);
                    error.rendered += rendered;
                }
                _ => {}
            }
        }
        errors
    }
}

fn line_in(program: &Path, diagnostic: &Value) -> Option<usize> {
    let in_program = |span: &&Value| program == text(&span["file_name"]);
    let primary = list(&diagnostic["spans"]).filter(|span| span["is_primary"] == true);
    // A span inside a macro leads to the line that called the macro.
    let mut calls =
        primary.flat_map(|span| successors(Some(span), |it| it["expansion"].get("span")));
    calls.find(in_program)?["line_start"].as_u64()?.try_into().ok()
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
