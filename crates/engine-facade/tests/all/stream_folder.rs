//! Runs the example that streams a folder, on folders that are generated here.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io, process};

use test_support::Random;

use crate::walk::{self, Outcome, Settings};

const BUDGET: usize = 1 << 20;

/// Removed when it is dropped.
struct Folder {
    path: PathBuf,
    bytes: u64,
    checksum: u64,
}

impl Folder {
    fn with_files(name: &str, lens: impl Iterator<Item = usize>) -> Self {
        let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{name}-{}", process::id()));
        fs::create_dir_all(path.join("below")).unwrap();
        let mut folder = Self { path, bytes: 0, checksum: 0 };
        let source = Vec::from_iter(0..251).repeat(2 * BUDGET / 251);
        for (file, len) in lens.enumerate() {
            let name = if file % 3 == 0 { format!("below/{file}") } else { format!("{file}") };
            let bytes = &source[file..][..len];
            fs::write(folder.path.join(name), bytes).unwrap();
            if len <= BUDGET {
                folder.bytes += len as u64;
                folder.checksum = folder.checksum.wrapping_add(walk::checksum(bytes));
            }
        }
        folder
    }

    /// Each frame waits for its loads, so the number of steps does not depend on the machine's load.
    fn stream(&self) -> Outcome {
        let settings = Settings { budget: BUDGET, threads: 3, frame_time: Duration::MAX };
        let outcome = walk::run(&self.path, &settings).unwrap();
        assert_eq!((outcome.bytes_loaded, outcome.checksum), (self.bytes, self.checksum));
        outcome
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.path);
    }
}

#[test]
fn heap_moves_fewer_bytes_than_are_loaded_and_keeps_to_the_budget() {
    let mut random = Random::new(0);
    let lens = (0..500).map(|_| (512 << random.below(7)) * (64 + random.below(64)) / 64);
    let outcome = Folder::with_files("stream-mixed", lens).stream();
    assert!(outcome.peak <= BUDGET as u64, "{outcome}");
    assert!(outcome.bytes_moved < outcome.bytes_loaded, "{outcome}");
    assert!(outcome.files == 500 && outcome.evictions > 250 && outcome.hits > 0, "{outcome}");
    let printed = outcome.to_string();
    assert!(printed.contains(&format!("loaded   {} bytes", outcome.bytes_loaded)));
    assert!(printed.contains(&format!("moved    {} bytes", outcome.bytes_moved)));
}

#[test]
fn only_a_file_that_is_larger_than_the_budget_is_skipped() {
    let lens = [0, 1, BUDGET / 2, BUDGET, 17, BUDGET + 1, BUDGET - 1, 4096];
    let outcome = Folder::with_files("stream-edges", lens.into_iter()).stream();
    let [(path, error)] = &outcome.skipped[..] else { panic!("{outcome}") };
    assert!(path.ends_with("5") && error.kind() == io::ErrorKind::OutOfMemory, "{outcome}");
}

#[test]
fn folder_that_is_missing_is_named() {
    let settings = Settings { budget: BUDGET, threads: 1, frame_time: Duration::ZERO };
    let error = walk::run(Path::new("no-such-folder"), &settings).unwrap_err();
    assert!(error.to_string().starts_with("cannot list no-such-folder: "), "{error}");
}
