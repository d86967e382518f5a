//! Tags, `Mem`s, levels, guards and tracked blocks pass between a program and a library, and outlive
//! the library. Each call here loads the library afresh, and unloads it again.

use std::alloc::System;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{env, thread};

use engine_facade::collections::Array;
use engine_facade::{Level, Mem, NoAlloc, Recorder, Report, Tag, Tracked, allow_alloc, end_frame};
use libloading::{Library, library_filename};

#[global_allocator]
static HEAP: Tracked<System> = Tracked::new(System);

/// Frames, observers and whether the library is loaded are the whole process's.
fn take_turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// `F` is the type that the library gives the function, and `call` does not keep it.
fn with_function<F: Copy, R>(name: &str, call: impl FnOnce(F) -> R) -> R {
    let (library, function) = Tag::UNTAGGED.scope(|| {
        let file = library_filename("test_reload_tracked");
        // SAFETY: the library is ours, and loading it runs only Keel's own handlers.
        let library = unsafe { Library::new(env::current_exe().unwrap().with_file_name(file)) };
        let library = library.unwrap();
        // SAFETY: every caller keeps to the above.
        let function = *unsafe { library.get(name) }.unwrap();
        (library, function)
    });
    let result = call(function);
    drop(library);
    result
}

fn make<T>(maker: &str) -> T {
    with_function(maker, |make: fn() -> T| make())
}

type TryGrow = fn(&mut Vec<u8>, usize) -> bool;

fn try_grow(block: &mut Vec<u8>, capacity: usize) -> bool {
    with_function("try_grow", |try_grow: TryGrow| try_grow(block, capacity))
}

#[test]
fn a_tag_its_name_its_budget_and_its_blocks_are_the_same_in_every_copy() {
    let (_turn, tag) = (take_turn(), make::<Tag>("tag_with_budget"));
    assert_eq!(tag, Tag::new("made by the library"));
    let names = [tag, Tag::UNTAGGED]
        .map(|tag| with_function("name_of", |name_of: fn(Tag) -> &'static str| name_of(tag)));
    assert_eq!(names, ["made by the library", "(untagged)"]);

    let (mut theirs, mut ours) = (Vec::new(), tag.scope(|| Vec::with_capacity(100)));
    assert!(tag.scope(|| try_grow(&mut theirs, 600)) && try_grow(&mut ours, 400));
    assert!(!try_grow(&mut ours, 401) && theirs.try_reserve_exact(601).is_err());
    assert_eq!(tag.usage().live, 1000);
    drop(theirs);
    with_function("drop_block", |drop_block: fn(Vec<u8>)| drop_block(ours));
    let mut warnings = 0;
    end_frame(|_| warnings += 1);
    let frame = tag.last_frame();
    assert_eq!((frame.live, frame.peak, frame.calls, warnings), (0, 1000, 3, 1));
}

#[test]
fn a_level_and_its_mems_outlive_their_library_and_a_scope_reaches_into_one() {
    let _turn = take_turn();
    let (mut level, mut walls) = make::<(Level, Array<u8, Mem>)>("level_with_walls");
    walls.push(7);
    assert_eq!(level.unload().unwrap_err().holders(), ["the library's walls"]);
    assert_eq!(level.mem("the library's walls").tag().usage().live, walls.capacity());
    assert!(walls.try_reserve(5000).is_err() && format!("{level:?}").contains("4096"));
    drop(walls);
    level.unload().unwrap();
    assert_eq!(level.mem("save").scope(|| make::<Mem>("default_mem")).name(), "save");
}

#[test]
fn a_guard_of_either_side_counts_the_calls_of_both() {
    let (_turn, mut block) = (take_turn(), Vec::new());
    let ours = with_function("try_grow", |try_grow: TryGrow| {
        let guard = NoAlloc::with_call_sites();
        try_grow(&mut block, 10);
        guard.end().unwrap()
    });
    assert_eq!((ours.allocations, ours.total()), (1, 1));

    let theirs = make::<NoAlloc>("begin_guard");
    block.reserve_exact(100);
    assert!(allow_alloc(|| format!("{theirs:?}").contains("lib.rs")));
    assert_eq!(theirs.end().unwrap().resizes, 1);
}

#[test]
fn the_hosts_recorder_sees_a_library_and_a_librarys_report_can_outlive_it() {
    let (_turn, mut report) = (take_turn(), make::<Report>("begin_report"));
    let recorder = Recorder::new(Vec::new()).unwrap();
    Tag::new("recorded").scope(|| try_grow(&mut Vec::new(), 12_345));
    end_frame(|_| ());
    let trace = String::from_utf8(recorder.finish().writer.unwrap()).unwrap();
    let (before, _) = trace.split_once(" 12345 1\n").unwrap();
    assert!(before.rsplit("# tag").next().unwrap().starts_with(" recorded\n"), "{trace}");

    let mut html = Vec::new();
    report.add_frame(None);
    report.write_html(&mut html).unwrap();
    assert!(String::from_utf8(html).unwrap().contains(r#""name":"recorded","peak":12345,"#));
}

#[test]
#[cfg_attr(target_vendor = "apple", ignore = "macOS never unloads a library with thread locals")]
fn every_load_that_used_the_tools_runs_afresh_and_leaves_nothing() {
    const RELOADS: usize = 50;
    let _turn = take_turn();
    let reload = |_| {
        let on_two_threads = |work: fn() -> usize| (thread::spawn(work).join().unwrap(), work());
        assert_eq!(with_function("work", on_two_threads), (1, 2));
    };
    assert_eq!([(); 3].map(|()| make::<usize>("record_and_work")), [1; 3]);
    (0..10).for_each(reload);
    let (tags, (bytes, key)) = (Tag::all().count(), system_bytes_and_free_key());
    (0..RELOADS).for_each(reload);
    let (bytes_after, key_after) = system_bytes_and_free_key();
    assert_eq!((Tag::all().count(), key_after), (tags, key));
    // A thread's state is 10 KiB. The other tests' threads start meanwhile, and each takes one.
    assert!(bytes_after <= bytes + RELOADS * 1024, "{bytes}, then {bytes_after}");
}

/// The tables of owners are mapped apart, and are not among the bytes.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn system_bytes_and_free_key() -> (usize, u32) {
    let mut key = 0;
    // SAFETY: the key is ours and is never used, and `mallinfo2` only reads.
    unsafe {
        assert_eq!(libc::pthread_key_create(&raw mut key, None), 0);
        libc::pthread_key_delete(key);
        (libc::mallinfo2().uordblks, key)
    }
}

/// Zeroes, and so unchecked, where the test does not know how to ask.
#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
fn system_bytes_and_free_key() -> (usize, u32) {
    (0, 0)
}
