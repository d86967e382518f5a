//! Parallel start with typed needs. Overlap is shown by starts that wait for each other.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
use std::time::{Duration, Instant};

use core_lifecycle::{BoxedError, Builder, Options, SendNeeds, Subsystem};
use static_assertions::{assert_impl_all, assert_not_impl_any};

assert_impl_all!((&'static u8, Option<&'static mut Cell<u8>>): SendNeeds);
assert_not_impl_any!(&'static Cell<u8>: SendNeeds);
assert_not_impl_any!((&'static u8, Option<&'static mut Rc<u8>>): SendNeeds);

/// Two closures, each of which succeeds only once the other has been called.
fn meeting() -> [impl Fn() -> Result<(), BoxedError> + Send; 2] {
    let arrived = Arc::new(AtomicU8::new(0));
    let meet = move || {
        let began = Instant::now();
        arrived.fetch_add(1, Relaxed);
        while arrived.load(Relaxed) < 2 {
            assert!(began.elapsed() < Duration::from_secs(60), "the starts do not overlap");
            std::thread::yield_now();
        }
        Ok(())
    };
    [meet.clone(), meet]
}

struct Free<const N: u8>;
impl<const N: u8> Subsystem for Free<N> {
    type Needs<'a> = ();
}

struct Reader<const N: u8>;
impl<const N: u8> Subsystem for Reader<N> {
    type Needs<'a> = &'a Free<0>;
}

/// `Send`, but not `Sync`.
struct Digits(Cell<u32>);
impl Subsystem for Digits {
    type Needs<'a> = ();
}

struct Writer<const N: u8>;
impl<const N: u8> Subsystem for Writer<N> {
    type Needs<'a> = &'a mut Digits;
}

/// Not `Send`.
struct Window(Rc<u32>);
impl Subsystem for Window {
    type Needs<'a> = (&'a Digits, &'a Digits);
}

#[test]
#[cfg_attr(target_family = "wasm", ignore = "needs threads")]
fn two_workers_share_a_need_at_once() {
    let [one, other] = meeting();
    let builder = Builder::new()
        .add(|()| Ok(Free::<0>))
        .add_parallel(Options::new(), move |_| one().map(|()| Reader::<1>))
        .add_parallel(Options::new(), move |_| other().map(|()| Reader::<2>));
    assert!(builder.start().unwrap().names().eq(["Free<0>", "Reader<1>", "Reader<2>"]));
}

#[test]
#[cfg_attr(target_family = "wasm", ignore = "needs threads")]
fn busy_calling_thread_holds_up_no_chain_of_workers() {
    let [one, other] = meeting();
    let builder = Builder::new()
        .add(move |()| one().map(|()| Free::<1>))
        .add_parallel(Options::new(), |()| Ok(Free::<0>))
        .add_parallel(Options::new(), move |_| other().map(|()| Reader::<1>));
    assert_eq!(builder.start().unwrap().names().count(), 3);
}

#[test]
fn mutable_need_is_lent_in_the_planned_order() {
    fn write<const N: u8>(digits: &mut Digits) -> Result<Writer<N>, BoxedError> {
        digits.0.set(digits.0.get() * 10 + u32::from(N));
        Ok(Writer)
    }
    let running = Builder::new()
        .add(|()| Ok(Digits(Cell::new(0))))
        .add_parallel(Options::new(), write::<2>)
        .add::<Window>(|(digits, _)| Ok(Window(Rc::new(digits.0.get()))))
        .add_parallel(Options::new(), write::<3>)
        .add_parallel(Options::new().priority(1), write::<1>)
        .start()
        .unwrap();
    assert_eq!(*running.get::<Window>().unwrap().0, 12);
    assert_eq!(running.get::<Digits>().unwrap().0.get(), 123);
}

#[test]
#[cfg_attr(target_family = "wasm", ignore = "needs threads")]
fn two_starts_that_fail_at_once_are_both_reported() {
    let [one, other] = meeting();
    let builder = Builder::new()
        .add_parallel::<Free<0>>(Options::new(), move |()| one().and(Err("a".into())))
        .add_parallel::<Free<1>>(Options::new(), move |()| other().and(Err("b".into())));
    assert_eq!(
        builder.start().unwrap_err().to_string(),
        "Free<0> failed to start: a; then Free<1> failed to start: b"
    );
}

#[test]
#[cfg_attr(target_family = "wasm", ignore = "needs threads")]
fn a_worker_goes_on_to_the_start_that_was_waiting_for_it() {
    let (note, threads) = std::sync::mpsc::channel();
    let note = move || Ok::<_, BoxedError>(note.send(std::thread::current().id())?);
    let [first, second] = [note.clone(), note];
    let _running = Builder::new()
        .add_parallel(Options::new(), move |()| first().map(|()| Free::<0>))
        .add_parallel(Options::new(), move |_| second().map(|()| Reader::<1>))
        .start()
        .unwrap();
    assert_eq!(threads.recv().unwrap(), threads.recv().unwrap());
}

#[test]
#[cfg_attr(target_family = "wasm", ignore = "needs threads")]
fn a_worker_that_another_made_has_ended_when_start_returns() {
    thread_local!(static HELD: Cell<Option<Arc<()>>> = const { Cell::new(None) });
    let held = Arc::new(());
    let [one, other] = meeting().map(|meet| {
        let held = Arc::downgrade(&held);
        move || meet().map(|()| HELD.set(held.upgrade()))
    });
    let _running = Builder::new()
        .add_parallel(Options::new(), |()| Ok(Free::<0>))
        .add_parallel(Options::new(), move |_| one().map(|()| Reader::<1>))
        .add_parallel(Options::new(), move |_| other().map(|()| Reader::<2>))
        .start()
        .unwrap();
    assert_eq!(Arc::strong_count(&held), 1);
}
