//! Blocks that are not zeroed show only bytes that were written, and a failed read frees them.

use std::io::{self, ErrorKind, Read, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};

use mem_defrag::{Budget, SharedHeap};

use crate::support::pattern;

const STALE: u8 = 0xEE;
/// More than a reader is given at once.
const LEN: usize = if cfg!(miri) { 100 } else { 150_000 };

/// A heap whose free bytes are what an earlier block left there.
fn used_heap() -> SharedHeap {
    let heap = SharedHeap::with_capacity(LEN);
    heap.alloc_bytes(LEN, 16).write().fill(STALE);
    heap
}

struct Reader<F>(F);

impl<F: FnMut(&mut [u8]) -> io::Result<usize>> Read for Reader<F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0(buffer)
    }
}

#[test]
fn only_what_was_written_can_be_read_and_the_rest_is_freed() {
    let heap = used_heap();
    let mut block = heap.alloc_uninit(LEN, 16);
    assert_eq!((block.filled(), block.capacity()), (&[][..], LEN));
    block.write_all(b"keel").unwrap();
    assert_eq!(block.filled(), b"keel");
    let bytes = block.finish();
    assert_eq!((&*bytes.read(), heap.stats().used), (&b"keel"[..], 16));

    let mut block = heap.alloc_uninit(3, 1);
    assert_eq!(block.write_all(b"keel").unwrap_err().kind(), ErrorKind::WriteZero);
    assert_eq!(*block.finish().read(), *b"kee");
    assert_eq!(*heap.alloc_uninit(0, 1).read_from(io::empty()).unwrap().read(), [0; 0]);
}

#[test]
fn reader_that_reads_its_buffer_and_writes_nothing_meets_no_unwritten_byte() {
    let nosy = Reader(|buffer: &mut [u8]| {
        assert!(*buffer == *vec![0; buffer.len()]);
        Ok(buffer.len().min(LEN / 7))
    });
    let bytes = used_heap().alloc_uninit(LEN, 16).read_from(nosy).unwrap();
    assert!(*bytes.read() == *vec![0; LEN]);
}

#[test]
fn reader_may_be_interrupted_and_use_the_heap_and_its_block_stays_in_place() {
    let heap = SharedHeap::with_capacity(3 * LEN);
    let (hole, block) = (heap.alloc_bytes(LEN, 16), heap.alloc_uninit(LEN, 16));
    drop(hole);
    let (expected, mut calls) = (pattern(3, LEN + 1), 0);
    let mut source = &expected[..];
    let reader = Reader(|buffer: &mut [u8]| {
        assert_eq!(heap.try_defragment(Budget::UNLIMITED).map(|step| step.bytes), Some(0));
        calls += 1;
        match calls % 2 {
            0 => Err(ErrorKind::Interrupted.into()),
            _ => source.by_ref().take(LEN as u64 / 5).read(buffer),
        }
    });
    let bytes = block.read_from(reader).unwrap();
    while !heap.defragment(Budget::UNLIMITED).settled {}
    assert!(*bytes.read() == expected[..LEN] && source.len() == 1);
    assert!(heap.defrag_stats().bytes_moved > 0);
}

#[test]
fn reader_that_fails_or_ends_halfway_frees_the_block() {
    let (heap, half) = (used_heap(), || io::repeat(1).take(LEN as u64 / 2));
    let failing = half().chain(Reader(|_: &mut [u8]| Err(ErrorKind::TimedOut.into())));
    let error = heap.alloc_uninit(LEN, 16).read_from(failing).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::TimedOut);
    let error = heap.alloc_uninit(LEN, 16).read_from(half()).unwrap_err();
    assert_eq!((error.kind(), heap.defrag_stats().blocks), (ErrorKind::UnexpectedEof, 0));
}

#[test]
#[cfg_attr(panic = "abort", ignore = "needs unwinding")]
fn reader_that_panics_or_claims_too_much_frees_the_block() {
    let heap = used_heap();
    let readers: [fn(&mut [u8]) -> _; 2] = [|_| panic!("a reader"), |all| Ok(all.len() + 1)];
    for reader in readers {
        let read = || heap.alloc_uninit(LEN, 16).read_from(Reader(reader));
        assert!(catch_unwind(AssertUnwindSafe(read)).is_err());
        assert_eq!(heap.defrag_stats().blocks, 0);
    }
}

#[cfg(not(any(miri, target_family = "wasm")))]
mod files {
    use std::fs::File;
    use std::io::{Seek, SeekFrom};

    use mem_alloc::{AllocError, AllocErrorKind};

    use super::*;
    use crate::support::TempFile;

    #[test]
    fn file_is_read_whole_or_from_its_position() {
        let (heap, expected) = (SharedHeap::with_capacity(2 * LEN), pattern(5, LEN));
        let path = TempFile::new("whole", &expected);
        let bytes = heap.read_file(&path, 256).unwrap();
        assert!(*bytes.read() == expected && bytes.read().as_ptr().addr().is_multiple_of(256));
        assert_eq!(*heap.read_file(TempFile::new("empty", &[]), 1).unwrap().read(), [0; 0]);

        let mut file = File::open(&path).unwrap();
        file.seek(SeekFrom::Start(7)).unwrap();
        assert_eq!(*heap.alloc_uninit(9, 1).read_from_file(&file).unwrap().read(), expected[7..16]);
        let split = heap.read_file_split(&file, 10_000, 4096, 16).unwrap();
        let chunks = Vec::from_iter(split.chunks().iter().map(|chunk| chunk.read().to_vec()));
        assert!(chunks.iter().eq(expected[16..10_016].chunks(4096)));
    }

    #[test]
    fn no_failure_leaves_a_block_behind() {
        let (heap, path) = (SharedHeap::with_capacity(4096), TempFile::new("fails", &[1; 5000]));
        let error = heap.read_file(&path, 16).unwrap_err();
        let refusal = error.get_ref().unwrap().downcast_ref::<AllocError>().unwrap();
        assert_eq!((error.kind(), refusal.kind()), (ErrorKind::OutOfMemory, AllocErrorKind::Full));
        assert_eq!(heap.read_file("no-such-file", 16).unwrap_err().kind(), ErrorKind::NotFound);
        assert!(heap.read_file(env!("CARGO_TARGET_TMPDIR"), 16).is_err());

        let write_only = File::options().write(true).open(&path).unwrap();
        assert!(heap.alloc_uninit(16, 1).read_from_file(&write_only).is_err());
        write_only.set_len(1500).unwrap();
        let open = || File::open(&path).unwrap();
        let errors = [
            heap.alloc_uninit(2000, 1).read_from_file(&open()).unwrap_err(),
            heap.read_file_split(&open(), 2000, 512, 1).unwrap_err(),
        ];
        assert_eq!(errors.map(|error| error.kind()), [ErrorKind::UnexpectedEof; 2]);
        assert_eq!(heap.defrag_stats().blocks, 0);
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn pipe_is_refused_without_waiting_for_its_writer() {
        use std::os::fd::AsRawFd;

        let (reader, _writer) = io::pipe().unwrap();
        let path = format!("/proc/self/fd/{}", reader.as_raw_fd());
        let error = SharedHeap::with_capacity(4096).read_file(path, 1).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidData);
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn file_that_is_longer_than_its_size_is_not_cut_short_in_silence() {
        let heap = SharedHeap::with_capacity(4096);
        let error = heap.read_file("/proc/self/stat", 1).unwrap_err();
        assert_eq!((error.kind(), heap.defrag_stats().blocks), (ErrorKind::InvalidData, 0));
    }
}
