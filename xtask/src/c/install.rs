//! `cargo xtask install-c`: builds the libraries, and lays them out with their headers and with the
//! files that pkg-config and CMake read. No file holds the prefix, so the tree can be moved.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{ExitCode, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use xshell::{Shell, cmd};

use super::{FOLDER, MALLOC_PACKAGE, PACKAGE};
use crate::programs::cargo;
use crate::workspace::Workspace;

/// The files of `package/`, and the folder that each goes to.
const TEMPLATES: [(&str, &str); 4] = [
    ("keel.pc", "lib/pkgconfig"),
    ("keel-static.pc", "lib/pkgconfig"),
    ("keelConfig.cmake", "lib/cmake/keel"),
    ("keelConfigVersion.cmake", "lib/cmake/keel"),
];

/// A C compiler adds these itself, and naming them would break a link with `-static`.
const IMPLIED_LIBRARIES: [&str; 2] = ["-lc", "-lgcc_s"];

/// Keel's malloc needs glibc, and one of two processors.
pub(crate) const HOST_HAS_MALLOC: bool = cfg!(all(
    target_os = "linux",
    target_env = "gnu",
    any(target_arch = "x86_64", target_arch = "aarch64")
));

#[derive(Clone, Copy, Default)]
pub(crate) struct Options<'a> {
    pub(crate) is_debug: bool,
    /// `None` is this machine's.
    pub(crate) target: Option<&'a str>,
    /// Builds the dependencies as `cargo test --workspace` does, which costs nothing once that has run.
    pub(crate) is_beside_tests: bool,
}

pub(crate) fn run(prefix: &Path, options: Options<'_>) -> Result<ExitCode> {
    let sh = Shell::new()?;
    for file in install(&sh, &Workspace::load(&sh)?, prefix, options)? {
        println!("{}", prefix.join(file).display());
    }
    Ok(ExitCode::SUCCESS)
}

/// Says which files it wrote, relative to `prefix`.
pub(crate) fn install(
    sh: &Shell,
    workspace: &Workspace,
    prefix: &Path,
    options: Options<'_>,
) -> Result<Vec<String>> {
    // A prefix that cannot be made should fail now, and not after the build.
    fs::create_dir_all(prefix).with_context(|| format!("cannot make {}", prefix.display()))?;
    let source = workspace.root.join(FOLDER);
    let libraries = build(workspace, options)?;
    let place = |role| {
        let is_libkeel = |file: &&PathBuf| Role::of(file) == Some(role) && !is_malloc(file);
        libraries.iter().find(is_libkeel).map(|file| place_of(file)).unwrap_or_default()
    };

    let headers = ["keel.h", "keel.hpp"].map(|name| source.join("include").join(name));
    let mut files = Vec::new();
    for path in headers.iter().chain(&libraries) {
        let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        files.push((place_of(path), bytes));
    }

    let values = [
        ("@VERSION@", env!("CARGO_PKG_VERSION").to_owned()),
        ("@SYSTEM_LIBRARIES@", system_libraries(sh, options.target)?),
        ("@SHARED@", place(Role::Shared)),
        ("@IMPORT@", place(Role::Import)),
        ("@STATIC@", place(Role::Static)),
    ];
    for (name, folder) in TEMPLATES {
        let template = sh.read_file(source.join("package").join(name))?;
        let text = values.iter().fold(template, |text, (key, value)| text.replace(key, value));
        files.push((format!("{folder}/{name}"), text.into_bytes()));
    }

    for (file, bytes) in &files {
        let path = prefix.join(file);
        replace(&path, bytes).with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(files.into_iter().map(|(file, _)| file).collect())
}

/// Writing over a library would crash a game that has it loaded, so a new file takes its name.
fn replace(path: &Path, bytes: &[u8]) -> std::io::Result<()> {
    let new = path.with_added_extension("new");
    fs::create_dir_all(path.parent().expect("it is under the prefix"))?;
    fs::write(&new, bytes)?;
    fs::rename(new, path)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Role {
    Header,
    Shared,
    /// What a program on Windows links to in order to use a DLL.
    Import,
    Static,
}

impl Role {
    /// `None` for the rest of cargo's output.
    fn of(path: &Path) -> Option<Self> {
        let is_for_a_dll = path.with_extension("").extension() == Some("dll".as_ref());
        match path.extension()?.to_str()? {
            "h" | "hpp" => Some(Self::Header),
            "so" | "dylib" | "dll" => Some(Self::Shared),
            "a" | "lib" => Some(if is_for_a_dll { Self::Import } else { Self::Static }),
            _ => None,
        }
    }
}

/// Where a file goes under the prefix. Windows looks for a DLL among the programs.
fn place_of(path: &Path) -> String {
    let folder = match Role::of(path) {
        Some(Role::Header) => "include",
        _ if path.extension() == Some("dll".as_ref()) => "bin",
        _ => "lib",
    };
    format!("{folder}/{}", path.file_name().unwrap_or_default().display())
}

fn is_malloc(library: &Path) -> bool {
    library.ends_with("libkeel_malloc.so")
}

/// Says where the libraries are.
fn build(workspace: &Workspace, options: Options<'_>) -> Result<Vec<PathBuf>> {
    let has_malloc = options.target.map_or(HOST_HAS_MALLOC, |target| {
        ["x86_64-unknown-linux-gnu", "aarch64-unknown-linux-gnu"].contains(&target)
    });
    let mut cargo = cargo("build --lib --message-format=json-render-diagnostics");
    if options.is_beside_tests {
        cargo.args(["--workspace", "--tests"]);
    } else {
        cargo.args(["-p", PACKAGE]).args(has_malloc.then(|| format!("-p{MALLOC_PACKAGE}")));
    }
    cargo.args((!options.is_debug).then_some("--release"));
    cargo.args(options.target.map(|target| format!("--target={target}")));
    let output = cargo.current_dir(&workspace.root).stderr(Stdio::inherit()).output();
    let output = output.context("cannot start cargo")?;
    ensure!(output.status.success(), "cannot build the libraries");

    let mut libraries = Vec::new();
    for message in serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>() {
        let message = message?;
        let name = &message["target"]["name"];
        let is_ours = name == "keel" || (name == "keel_malloc" && has_malloc);
        if is_ours && message["target"]["kind"][0] == "cdylib" && message["executable"].is_null() {
            let files = message["filenames"].as_array().into_iter().flatten();
            let files = files.filter_map(Value::as_str).map(PathBuf::from);
            libraries.extend(files.filter(|file| Role::of(file).is_some()));
        }
    }
    Ok(libraries)
}

/// The linker's arguments for what the static library needs of the system. Keel needs nothing that
/// Rust's standard library does not, so the compiler is asked about an empty crate.
fn system_libraries(sh: &Shell, target: Option<&str>) -> Result<String> {
    let folder = sh.create_temp_dir()?;
    let [list, library] = ["list", "library"].map(|name| folder.path().join(name));
    let target = target.map(|target| format!("--target={target}"));
    let rustc = cmd!(sh, "rustc - --crate-type=staticlib -o {library} {target...}").stdin("");
    rustc.args(["--print", &format!("native-static-libs={}", list.display())]).output()?;
    let list = sh.read_file(list)?;
    let needed = list.split_whitespace().filter(|library| !IMPLIED_LIBRARIES.contains(library));
    Ok(Vec::from_iter(needed).join(" "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_systems_libraries_go_where_its_tools_look() {
        for (name, role, place) in [
            ("libkeel.so", Role::Shared, "lib/libkeel.so"),
            ("libkeel.dylib", Role::Shared, "lib/libkeel.dylib"),
            ("keel.dll", Role::Shared, "bin/keel.dll"),
            ("libkeel.dll.a", Role::Import, "lib/libkeel.dll.a"),
            ("keel.dll.lib", Role::Import, "lib/keel.dll.lib"),
            ("keel.lib", Role::Static, "lib/keel.lib"),
            ("libkeel.a", Role::Static, "lib/libkeel.a"),
        ] {
            let path = Path::new("target/release").join(name);
            assert_eq!((Role::of(&path), place_of(&path).as_str()), (Some(role), place));
        }
        assert_eq!(Role::of(Path::new("keel.pdb")), None);
    }
}
