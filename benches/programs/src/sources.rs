//! Finds the sources of Keel's crates. The scoreboard includes this file, so it uses std alone.

use std::io;
use std::path::{Path, PathBuf};

/// Every Rust file under a `src` directory within `crates`, in the order of their paths.
pub(crate) fn find(crates: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    walk(crates, false, &mut files).map(|()| files)
}

fn walk(directory: &Path, in_src: bool, files: &mut Vec<PathBuf>) -> io::Result<()> {
    let entries = directory.read_dir()?.map(|entry| Ok(entry?.path()));
    let mut paths = entries.collect::<io::Result<Vec<_>>>()?;
    paths.sort();
    for path in paths {
        if path.is_dir() {
            walk(&path, in_src || path.ends_with("src"), files)?;
        } else if in_src && path.extension().is_some_and(|extension| extension == "rs") {
            files.push(path);
        }
    }
    Ok(())
}
