//! A trace in a file.

use std::fs::{File, TryLockError};
use std::io::{self, ErrorKind, Seek, SeekFrom};
use std::path::Path;

pub(super) fn open(path: &Path) -> io::Result<File> {
    let open = || {
        let file = File::options().write(true).create(true).truncate(false).open(path)?;
        if file.metadata()?.is_file() {
            // A file system that has no locks is no reason not to record.
            if let Err(TryLockError::WouldBlock) = file.try_lock() {
                return Err(io::Error::new(ErrorKind::ResourceBusy, "another recorder has it"));
            }
            file.set_len(0)?;
        }
        Ok(file)
    };
    open().map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", path.display())))
}

/// Removes the `cut` bytes of a last line that did not fit, where the file allows it.
pub(super) fn close(file: &mut File, cut: usize) {
    if cut != 0 {
        let _ = file.seek(SeekFrom::Current(-(cut as i64))).and_then(|end| file.set_len(end));
    }
    let _ = file.unlock();
}
