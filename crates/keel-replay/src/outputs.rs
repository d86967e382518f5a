//! Where a command's results go, and a check of those files before anything is read or measured.
//!
//! One file can have many names: other spellings of a path, symbolic links, hard links, or another
//! case on some file systems. So names are never compared. Each file is opened, and the system
//! says which of them are the same.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use same_file::Handle;

/// Fails if an output cannot be written, or if writing it would damage an input or another output.
/// Standard output counts as an output, since a shell can send it to a file.
///
/// Each input comes with the words for it in an error, such as "the trace", and each output with
/// its option. No file is changed, and none is left behind.
pub fn check(inputs: &[(&str, &Path)], outputs: &[(&str, &Path)]) -> Result<()> {
    // It is declared first and so dropped last, because Windows cannot remove an open file.
    let mut created = Created(Vec::new());
    let mut taken = Vec::new();
    // An input that cannot be opened is reported by whatever reads it.
    for (what, path) in inputs.iter().filter(|(_, path)| path.is_file()) {
        taken.extend(Handle::from_path(path).map(|it| (it, format!("{what} {}", path.display()))));
    }
    let mut claim = |file: Handle, writer: &str, contents: String| {
        if let Some((_, victim)) = taken.iter().find(|(other, _)| *other == file) {
            bail!("{writer} would overwrite {victim}; name another file");
        }
        taken.push((file, contents));
        Ok(())
    };
    let is_file = |handle: &Handle| handle.as_file().metadata().is_ok_and(|it| it.is_file());
    if let Some(printed) = Handle::stdout().ok().filter(is_file) {
        claim(printed, "standard output", "what is printed to standard output".into())?;
    }
    for (option, path) in outputs {
        let name = path.display();
        if let Some(file) = created.open(path).with_context(|| format!("cannot write {name}"))? {
            claim(file, &format!("{option} {name}"), format!("the output of {option} {name}"))?;
        }
    }
    Ok(())
}

/// Writes to standard output. A reader that has left, such as `head`, is not an error.
pub fn print(text: &str) -> Result<()> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot print the results"),
    }
}

/// Replaces the contents of `file`.
pub fn write(file: &Path, contents: &str) -> Result<()> {
    fs::write(file, contents).with_context(|| format!("cannot write {}", file.display()))
}

/// The outputs that did not exist before the check. They are removed again when it ends.
struct Created(Vec<PathBuf>);

impl Created {
    /// Opens `path` for writing without emptying it. Gives `None` for a device or a pipe, which
    /// stores nothing that could be lost, and whose reader would take a trial opening for the end.
    fn open(&mut self, path: &Path) -> io::Result<Option<Handle>> {
        let existing = fs::metadata(path);
        if existing.as_ref().is_ok_and(|it| !it.is_file() && !it.is_dir()) {
            return Ok(None);
        }
        let file = File::options().write(true).create(true).truncate(false).open(path)?;
        if existing.is_err_and(|error| error.kind() == ErrorKind::NotFound) {
            // If `path` is a link that led nowhere, the new file is its target.
            self.0.extend(path.canonicalize());
        }
        // Windows has no identity for a device such as `NUL`.
        Ok(Handle::from_file(file).ok())
    }
}

impl Drop for Created {
    fn drop(&mut self) {
        for path in &self.0 {
            // At worst, an empty file stays where the user asked for one.
            fs::remove_file(path).ok();
        }
    }
}
