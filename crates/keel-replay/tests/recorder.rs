//! Recordings, as the reader and the replay see them. This is a binary of its own because it
//! needs a `Tracked` as its allocator.
#![cfg(not(miri))]

use std::collections::{BTreeSet, HashMap};
use std::hint::black_box;
use std::io::{self, BufRead, BufReader, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::{self, Command, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError, mpsc};
use std::time::Duration;
use std::{env, fs, thread};

use keel_replay::trace::{Event, Reader, Summary};
use mem_alloc::GlobalHeap;
use mem_track::{NoAlloc, RecordError, Recorder, Tag, Tracked, end_frame};

#[global_allocator]
static HEAP: Tracked<GlobalHeap> = Tracked::new(GlobalHeap::new());

/// A recording sees the whole process, so even a test that only reads a trace takes its turn. Its heap
/// calls would fill another test's small buffer.
fn take_turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

fn temporary(name: &str) -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("recorder-{name}.trace"))
}

/// Allocates and frees `count` blocks under the tag `churn`.
fn churn(count: usize) {
    Tag::new("churn").scope(|| (0..count).for_each(|_| drop(black_box(Box::new(0u64)))));
}

/// A trace that the reader accepts.
struct Trace {
    summary: Summary,
    /// Each operation, with its thread and its block's tag.
    operations: Vec<(String, u64, Event)>,
}

impl Trace {
    fn of(text: &[u8]) -> Self {
        assert!(text.starts_with(b"# keel recording, version 1\n"));
        let mut reader = Reader::new("recording", text).unwrap();
        let events: Vec<_> = reader.by_ref().map(Result::unwrap).collect();
        let (mut tag, mut thread, mut owners, mut operations) = (0, 0, HashMap::new(), Vec::new());
        for event in events {
            match event {
                Event::Tag(next) => tag = next as usize,
                Event::Thread(next) => thread = next,
                Event::FrameEnd => {}
                Event::Allocate { slot, .. }
                | Event::Resize { slot, .. }
                | Event::Free { slot } => {
                    if matches!(event, Event::Allocate { .. }) {
                        owners.insert(slot, tag);
                    }
                    operations.push((reader.tags()[owners[&slot]].clone(), thread, event));
                }
            }
        }
        Self { summary: reader.summary(), operations }
    }

    fn at(path: &Path) -> Self {
        Self::of(&fs::read(path).unwrap())
    }

    fn under(&self, tag: &str) -> Vec<Event> {
        self.operations.iter().filter(|(name, ..)| name == tag).map(|&(.., event)| event).collect()
    }
}

#[track_caller]
fn assert_replays(path: &Path) {
    let mut replay = Command::new(env!("CARGO_BIN_EXE_keel-replay"));
    let output = replay.arg("--check").arg(path).output().unwrap();
    assert!(output.status.success(), "{output:?}");
}

/// A writer that asks a closure how many bytes to take.
struct Faulty<F>(Vec<u8>, F);

impl<F: FnMut(usize) -> io::Result<usize>> Write for Faulty<F> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let taken = (self.1)(self.0.len())?.min(bytes.len());
        self.0.write(&bytes[..taken])
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A writer that takes nothing until the sender is dropped.
fn stalled() -> (mpsc::Sender<()>, Faulty<impl FnMut(usize) -> io::Result<usize> + Send>) {
    let (sender, receiver) = mpsc::channel();
    (sender, Faulty(Vec::new(), move |_| receiver.recv().map(|()| 0).or(Ok(usize::MAX))))
}

#[test]
fn every_call_of_many_threads_is_recorded_and_replays() {
    const THREADS: usize = 8;
    const BLOCKS: usize = 300;
    let (_turn, path, tag) = (take_turn(), temporary("threads"), Tag::new("workers"));
    let recorder = Recorder::create(&path).unwrap();
    let block = |size| {
        let mut block = tag.scope(|| black_box(vec![0u8; size]));
        block.reserve_exact(100);
        black_box(&mut block).shrink_to_fit();
        block
    };
    let work = || (1..=BLOCKS).map(block).collect::<Vec<_>>();
    for _ in 0..2 {
        thread::scope(|scope| [(); THREADS].map(|()| scope.spawn(work)).map(|t| t.join().unwrap()));
        end_frame(|_| {});
    }
    let recording = recorder.finish();
    recording.result.unwrap();

    let trace = Trace::at(&path);
    assert_eq!((trace.summary.operations, trace.summary.frames), (recording.operations, 2));
    let calls = trace.under("workers");
    let count = |kind: fn(&Event) -> bool| calls.iter().filter(|&call| kind(call)).count();
    let blocks = 2 * THREADS * BLOCKS;
    assert_eq!(
        count(|call| matches!(call, Event::Allocate { zeroed: true, align: 1, .. })),
        blocks
    );
    assert_eq!(count(|call| matches!(call, Event::Resize { .. })), 2 * blocks);
    assert_eq!(count(|call| matches!(call, Event::Free { .. })), blocks);
    let threads: BTreeSet<_> = trace.operations.iter().map(|&(_, thread, _)| thread).collect();
    assert!(threads.len() > 2 * THREADS && threads.iter().copied().eq(0..threads.len() as u64));
    assert_replays(&path);
}

#[test]
fn any_tag_name_stays_a_comment() {
    let (_turn, recorder) = (take_turn(), Recorder::new(Vec::new()).unwrap());
    let odd = "a\\n\nf 9\r\t# é";
    for name in [odd, "é".repeat(40_000).leak()] {
        Tag::new(name).scope(|| drop(black_box(Box::new(0u8))));
    }
    drop(black_box(vec![1u8; 12_345]));
    let trace = Trace::of(&recorder.finish().writer.unwrap());
    assert!(
        trace.under("").iter().any(|call| matches!(call, Event::Allocate { size: 12_345, .. }))
    );
    assert_eq!(trace.under(odd).len(), 2);
    assert!(trace.operations.iter().any(|(tag, ..)| tag.starts_with("ééé")));
}

#[test]
fn an_older_block_appears_when_it_is_resized_and_the_recorder_trips_no_guard() {
    let _turn = take_turn();
    let [freed, mut grown] = Tag::new("old").scope(|| black_box([vec![1u8; 8], vec![1u8; 8]]));
    let recorder = Recorder::new(Vec::new()).unwrap();
    drop(freed);
    grown.reserve_exact(20 << 20);
    let guard = NoAlloc::begin();
    end_frame(|_| {});
    guard.assert_no_calls();
    let calls = Trace::of(&recorder.finish().writer.unwrap()).under("old");
    assert!(matches!(calls[..], [Event::Allocate { size, .. }] if size == (20 << 20) + 8));
}

#[test]
fn two_recorders_overlap_but_never_share_a_file() {
    let (_turn, path) = (take_turn(), temporary("two"));
    let first = Recorder::create(&path).unwrap();
    churn(10);
    let refusal = Recorder::create(&path).unwrap_err().to_string();
    assert!(refusal.contains("recorder-two.trace: another recorder has it"), "{refusal}");
    let second = Recorder::new(Vec::new()).unwrap();
    churn(20);
    drop(first);
    churn(40);
    assert_eq!(Trace::at(&path).under("churn").len(), 60);
    assert_eq!(Trace::of(&second.finish().writer.unwrap()).under("churn").len(), 120);
}

#[test]
fn a_writer_may_allocate_be_interrupted_and_take_little() {
    let (_turn, mut calls) = (take_turn(), 0);
    let writer = Faulty(Vec::new(), move |_| {
        churn(1);
        calls += 1;
        if calls % 2 == 0 { Err(ErrorKind::Interrupted.into()) } else { Ok(3) }
    });
    let recorder = Recorder::new(writer).unwrap();
    churn(100);
    let recording = recorder.finish();
    recording.result.unwrap();
    assert_eq!(Trace::of(&recording.writer.unwrap().0).under("churn").len(), 200);
}

#[test]
fn a_writer_that_fills_up_in_any_line_leaves_a_trace() {
    let _turn = take_turn();
    for room in 500..515 {
        let writer = Faulty(Vec::new(), move |taken| Ok(room - taken));
        let recorder = Recorder::with_buffer(1 << 16, writer).unwrap();
        churn(100);
        let recording = recorder.finish();
        assert!(matches!(recording.result, Err(RecordError::Io(_))));
        assert_ne!(Trace::of(&recording.writer.unwrap().0).summary.operations, 0);
    }
}

#[test]
fn a_writer_that_panics_stops_only_the_recording() {
    let _turn = take_turn();
    let recorder = Recorder::new(Faulty(Vec::new(), |_| panic!("planted"))).unwrap();
    while recorder.is_recording() {
        churn(1);
        thread::sleep(Duration::from_millis(1));
    }
    assert!(matches!(recorder.finish().result, Err(RecordError::WriterPanicked)));
}

#[test]
fn a_stalled_writer_holds_up_no_heap_call_and_keeps_what_fitted() {
    let (_turn, (stall, writer)) = (take_turn(), stalled());
    let recorder = Recorder::with_buffer(8192, writer).unwrap();
    churn(10_000);
    assert!(!recorder.is_recording());
    drop(stall);
    let recording = recorder.finish();
    assert!(matches!(recording.result, Err(RecordError::TooSlow { buffer: 8192, .. })));
    assert_eq!(Trace::of(&recording.writer.unwrap().0).summary.operations, recording.operations);
    assert!((256..=1024).contains(&recording.operations));
}

#[test]
fn finish_gives_up_on_a_writer_that_never_returns() {
    let (turn, (_stall, writer)) = (take_turn(), stalled());
    let recorder = Recorder::new(writer).unwrap();
    drop(turn);
    let recording = recorder.finish();
    assert!(matches!(recording.result, Err(RecordError::Stalled)) && recording.writer.is_none());
}

const ROLE: &str = "KEEL_RECORDER_ROLE";

fn child(role: &str) -> Command {
    let mut child = Command::new(env::current_exe().unwrap());
    child.args(["--exact", "play_a_role", "--ignored", "--nocapture"]).env(ROLE, role);
    child
}

#[test]
#[ignore = "the other tests run it as their child"]
fn play_a_role() {
    let Ok(role) = env::var(ROLE) else { return };
    let path = if role == "full" { "/dev/full".into() } else { temporary(&role) };
    #[cfg(target_os = "linux")]
    if role == "quota" {
        let limit = libc::rlimit { rlim_cur: 1001, rlim_max: 1001 };
        // SAFETY: both calls get valid arguments, and no handler is installed.
        unsafe {
            libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
            libc::setrlimit(libc::RLIMIT_FSIZE, &limit);
        }
    }
    let (_stall, writer) = stalled();
    if role == "stall" {
        let _recorder = Recorder::with_buffer(0, writer).unwrap();
        churn(1000);
        // Until the message has been read.
        io::stdin().lines().for_each(drop);
        process::exit(0);
    }
    let recorder = Recorder::create(path).unwrap();
    churn(1000);
    if role == "exit" {
        process::exit(0);
    }
    while recorder.is_recording() {
        churn(100);
        end_frame(|_| {});
        thread::sleep(Duration::from_micros(100));
    }
    churn(1000);
}

#[test]
fn a_killed_program_leaves_a_trace_that_replays() {
    let (_turn, path) = (take_turn(), temporary("kill"));
    let _ = fs::remove_file(&path);
    let mut child = child("kill").stdout(Stdio::null()).spawn().unwrap();
    while fs::metadata(&path).map_or(true, |file| file.len() < 100_000) {
        assert!(child.try_wait().unwrap().is_none());
        thread::sleep(Duration::from_millis(1));
    }
    child.kill().unwrap();
    child.wait().unwrap();
    assert!(Trace::at(&path).summary.frames > 10);
    assert_replays(&path);
}

#[test]
fn calls_reach_the_file_with_no_later_call_to_push_them() {
    let (_turn, path) = (take_turn(), temporary("idle"));
    let _recorder = Recorder::create(&path).unwrap();
    Tag::new("last").scope(|| drop(black_box(Box::new(0u8))));
    let is_written = |_| {
        thread::sleep(Duration::from_millis(10));
        fs::read_to_string(&path).unwrap().contains("# tag last\n")
    };
    // Reading allocates, but not enough to fill a batch.
    assert!((0..6000).any(is_written));
}

#[test]
fn a_stalled_writer_does_not_hold_back_the_message() {
    let (_turn, mut command) = (take_turn(), child("stall"));
    command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let mut lines = BufReader::new(child.stderr.take().unwrap()).lines();
    let expected = "the writer is too slow: its buffer of 4096 bytes is full";
    assert_eq!(lines.next().unwrap().unwrap(), format!("warning: recording stopped: {expected}"));
    assert!(child.wait().unwrap().success() && lines.next().is_none());
}

#[cfg(target_os = "linux")]
mod linux {
    use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

    use super::*;

    /// What the child says on standard error.
    fn run(role: &str) -> String {
        let output = child(role).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stderr).unwrap()
    }

    #[test]
    fn a_full_disk_stops_the_recording_with_one_message() {
        let _turn = take_turn();
        let cause = io::Error::from_raw_os_error(libc::ENOSPC);
        let expected =
            format!("warning: recording stopped: the trace cannot be written: {cause}\n");
        assert_eq!(run("full"), expected);
    }

    #[test]
    fn a_file_that_fills_up_ends_with_a_whole_line() {
        let _turn = take_turn();
        assert_eq!(run("quota").lines().count(), 1);
        let text = fs::read(temporary("quota")).unwrap();
        assert!(text.ends_with(b"\n") && Trace::of(&text).summary.operations > 100);
    }

    #[test]
    fn exit_loses_no_call() {
        let _turn = take_turn();
        assert_eq!(run("exit"), "");
        assert_eq!(Trace::at(&temporary("exit")).under("churn").len(), 2000);
    }

    #[test]
    fn a_forked_child_allocates_and_leaves_the_recording_alone() {
        let (_turn, path, is_done) = (take_turn(), temporary("fork"), AtomicBool::new(false));
        let mut recorder = Some(Recorder::create(&path).unwrap());
        let _ = Tag::new("churn");
        let mut fork = || {
            // SAFETY: the child only allocates, which is what is tested, and never returns.
            unsafe {
                let (child, mut status) = (libc::fork(), -1);
                if child == 0 {
                    libc::alarm(60);
                    churn(100);
                    let result = recorder.take().map(|recorder| recorder.finish().result);
                    libc::_exit(i32::from(!matches!(result, Some(Err(RecordError::Forked)))));
                }
                libc::waitpid(child, &mut status, 0) == child && status == 0
            }
        };
        assert!(thread::scope(|scope| {
            scope.spawn(|| {
                for _ in (0..100_000).take_while(|_| !is_done.load(Relaxed)) {
                    drop(black_box(Box::new(0u8)));
                }
            });
            let all_allocated = (0..20).all(|_| fork());
            is_done.store(true, Relaxed);
            all_allocated
        }));
        recorder.unwrap().finish().result.unwrap();
        assert_eq!(Trace::at(&path).under("churn"), []);
    }
}
