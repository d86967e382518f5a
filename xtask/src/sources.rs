//! Finds the Rust files in a folder.

use std::path::{Path, PathBuf};
use std::{fs, io};

/// Every one under `dir`, but for those in hidden folders and in cargo's output.
pub(crate) fn rust_files(dir: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(dir)? {
        let entry = entry?;
        let (path, name) = (entry.path(), entry.file_name());
        if !entry.file_type()?.is_dir() {
            files.extend(Some(path).filter(|path| path.extension() == Some("rs".as_ref())));
        } else if !name.to_string_lossy().starts_with('.') && !is_cargos_output(&path) {
            files.extend(rust_files(&path)?);
        }
    }
    Ok(files)
}

fn is_cargos_output(dir: &Path) -> bool {
    let is_beside_a_manifest = dir.with_file_name("Cargo.toml").exists();
    (dir.ends_with("target") && is_beside_a_manifest) || dir.join("CACHEDIR.TAG").exists()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_found_though_no_module_names_it_unless_cargo_wrote_it() {
        let sh = xshell::Shell::new().unwrap();
        let root = sh.create_temp_dir().unwrap();
        sh.change_dir(root.path());
        for file in ["Cargo.toml", "src/target/os.rs", "target/a.rs", "b/CACHEDIR.TAG", "b/c.rs"] {
            sh.write_file(file, "").unwrap();
        }
        assert_eq!(rust_files(root.path()).unwrap(), [root.path().join("src/target/os.rs")]);
    }
}
