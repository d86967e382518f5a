//! Error codes, each thread's last message, and the three shapes that an exported function has.

use std::alloc::Layout;
use std::any::Any;
use std::cell::RefCell;
use std::ffi::{c_char, c_void};
use std::fmt::Display;
use std::mem::MaybeUninit;
use std::panic::{self, AssertUnwindSafe};
use std::ptr::{self, NonNull};

use keel_status::*;
use mem_alloc::{AllocError, AllocErrorKind};
use mem_defrag::{ResizeError, StaleError};

use crate::text::Text;

/// How a call ended. After an error nothing has changed, and `keel_last_message` says why.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub enum keel_status {
    /// The call did what was asked.
    KEEL_OK = 0,
    /// Too few bytes are left.
    KEEL_ERROR_FULL = 1,
    /// Enough bytes are left, but no hole holds the request.
    KEEL_ERROR_FRAGMENTED = 2,
    /// There are as many blocks, tags or entered tags as there can be.
    KEEL_ERROR_TOO_MANY = 3,
    /// The OS, or a tag's budget, would not give the memory.
    KEEL_ERROR_REFUSED = 4,
    /// A size, or a count times a size, is too large to count.
    KEEL_ERROR_OVERFLOW = 5,
    /// The alignment is not a power of two. For ranges, it is 0.
    KEEL_ERROR_ALIGNMENT = 6,
    /// Another argument is not one of those that the call takes.
    KEEL_ERROR_ARGUMENT = 7,
    /// A handle is all zeroes, or a pointer that the call needs is null.
    KEEL_ERROR_NULL = 8,
    /// What the handle or pointer names was freed, released or destroyed before.
    KEEL_ERROR_STALE = 9,
    /// The handle or pointer belongs to another allocator.
    KEEL_ERROR_FOREIGN = 10,
    /// The call is out of order, as when a marker or a tag is released before a newer one.
    KEEL_ERROR_ORDER = 11,
    /// A callback called the allocator that is calling it.
    KEEL_ERROR_BUSY = 12,
    /// A fault in Keel, which was stopped before it reached the caller. Please report it.
    KEEL_ERROR_INTERNAL = 13,
}

struct LastError {
    status: keel_status,
    message: Text<512>,
}

thread_local! {
    /// It has no destructor, so it works while a thread ends, and keeps no library loaded.
    static LAST: RefCell<LastError> =
        const { RefCell::new(LastError { status: KEEL_OK, message: Text::EMPTY }) };
}

/// The code of this thread's last call that failed. A call that succeeds leaves it as it is.
#[unsafe(no_mangle)]
pub extern "C" fn keel_last_status() -> keel_status {
    LAST.with_borrow(|last| last.status)
}

/// Why this thread's last call that failed did so. The text is never null, and lasts until another
/// call fails on this thread.
#[unsafe(no_mangle)]
pub extern "C" fn keel_last_message() -> *const c_char {
    LAST.with_borrow(|last| last.message.as_ptr())
}

/// An error that has been made the thread's last.
#[derive(Debug)]
pub(crate) struct Failure(keel_status);

pub(crate) type Outcome<T = ()> = Result<T, Failure>;

/// Where C wants a result. It may be null.
pub(crate) type Out<'a, T> = Option<&'a mut MaybeUninit<T>>;

#[cold]
pub(crate) fn fail(status: keel_status, message: impl Display) -> Failure {
    LAST.set(LastError { status, message: Text::of(message) });
    Failure(status)
}

impl Failure {
    /// Adds the allocator's name to the message, if it has one.
    #[cold]
    pub(crate) fn in_allocator(self, name: &str) -> Self {
        if !name.is_empty() {
            LAST.with_borrow_mut(|last| last.message.push(format_args!(" (in {name:?})")));
        }
        self
    }
}

impl From<AllocError> for Failure {
    #[cold]
    fn from(error: AllocError) -> Self {
        let status = match error.kind() {
            AllocErrorKind::Full => KEEL_ERROR_FULL,
            AllocErrorKind::Fragmented => KEEL_ERROR_FRAGMENTED,
            AllocErrorKind::TooManyBlocks => KEEL_ERROR_TOO_MANY,
            AllocErrorKind::BackingRefused => KEEL_ERROR_REFUSED,
            AllocErrorKind::SizeOverflow => KEEL_ERROR_OVERFLOW,
            AllocErrorKind::BadAlignment => KEEL_ERROR_ALIGNMENT,
            _ => KEEL_ERROR_ARGUMENT,
        };
        fail(status, error)
    }
}

impl From<StaleError> for Failure {
    #[cold]
    fn from(error: StaleError) -> Self {
        fail(if error == StaleError::Freed { KEEL_ERROR_STALE } else { KEEL_ERROR_FOREIGN }, error)
    }
}

impl From<ResizeError> for Failure {
    #[cold]
    fn from(error: ResizeError) -> Self {
        match error {
            ResizeError::Stale(error) => error.into(),
            ResizeError::NoRoom(error) => error.into(),
            _ => fail(KEEL_ERROR_ARGUMENT, error),
        }
    }
}

#[cold]
pub(crate) fn null(what: &str) -> Failure {
    fail(KEEL_ERROR_NULL, format_args!("the {what} is null"))
}

#[cold]
pub(crate) fn no_memory_for(what: &str) -> Failure {
    fail(KEEL_ERROR_REFUSED, format_args!("there is no memory for {what}"))
}

/// A request for no bytes takes one, so that each block has an address of its own, as in C++.
#[inline]
pub(crate) fn layout(allocator: &'static str, size: usize, align: usize) -> Outcome<Layout> {
    Layout::from_size_align(size.max(1), align).map_err(|_| {
        let cause = match align.is_power_of_two() {
            true => AllocErrorKind::SizeOverflow,
            false => AllocErrorKind::BadAlignment,
        };
        AllocError::new(allocator, cause, size, align).into()
    })
}

/// Keeps a panic from unwinding into C. Keel's structures stay valid through one.
#[inline(always)]
fn contained<T>(work: impl FnOnce() -> Outcome<T>) -> Outcome<T> {
    #[cold]
    fn report(panic: Box<dyn Any + Send>) -> Failure {
        let formatted = panic.downcast_ref::<String>().map(String::as_str);
        let cause = formatted.or(panic.downcast_ref().copied()).unwrap_or("a panic");
        fail(KEEL_ERROR_INTERNAL, format_args!("a fault in Keel: {cause}"))
    }

    panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| Err(report(panic)))
}

/// The body of a function that gives only a status.
#[inline(always)]
pub(crate) fn status(work: impl FnOnce() -> Outcome) -> keel_status {
    contained(work).map_or_else(|Failure(status)| status, |()| KEEL_OK)
}

/// The body of a function that gives a block, or null.
#[inline(always)]
pub(crate) fn pointer(work: impl FnOnce() -> Outcome<NonNull<u8>>) -> *mut c_void {
    contained(work).map_or(ptr::null_mut(), |block| block.as_ptr().cast())
}

/// The body of a function that writes a result, which is all zeroes after an error. With nowhere to
/// write it, the work is not done.
#[inline(always)]
pub(crate) fn result<T: Default>(
    out: Out<'_, T>,
    work: impl FnOnce() -> Outcome<T>,
) -> keel_status {
    match out {
        Some(_) => optional_result(out, work),
        None => null("pointer for the result").0,
    }
}

/// As [`result`], for work that is worth doing without its result.
#[inline(always)]
pub(crate) fn optional_result<T: Default>(
    out: Out<'_, T>,
    work: impl FnOnce() -> Outcome<T>,
) -> keel_status {
    let (status, value) = match contained(work) {
        Ok(value) => (KEEL_OK, value),
        Err(Failure(status)) => (status, T::default()),
    };
    if let Some(out) = out {
        out.write(value);
    }
    status
}

#[cfg(test)]
mod tests {
    use super::*;

    fn last() -> (keel_status, String) {
        (keel_last_status(), LAST.with_borrow(|last| last.message.as_str().to_owned()))
    }

    #[test]
    fn a_panic_becomes_an_error_in_every_shape_of_function() {
        let expected = |cause| (KEEL_ERROR_INTERNAL, format!("a fault in Keel: {cause}"));
        assert_eq!(status(|| panic!("ants")), KEEL_ERROR_INTERNAL);
        assert_eq!(last(), expected("ants"));

        assert!(pointer(|| panic::panic_any(String::from("bees"))).is_null());
        assert_eq!(last(), expected("bees"));

        let mut out = MaybeUninit::new(7);
        assert_eq!(result(Some(&mut out), || panic::panic_any(3)), KEEL_ERROR_INTERNAL);
        // SAFETY: it was made with a value.
        assert_eq!((unsafe { out.assume_init() }, last()), (0, expected("a panic")));
    }
}
