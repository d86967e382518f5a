//! Tags, and each thread's stack of those that it has entered.

use std::cell::RefCell;
use std::mem::{ManuallyDrop, MaybeUninit};

use mem_track::internal::{number_of_tag, tag_from_number};
use mem_track::{Limit, Tag, TagError, TagScope, Usage};

use crate::error::keel_status::{self, *};
use crate::error::{Outcome, fail, null, result, status};
use crate::text::keel_name;

/// The most tags that one thread can have entered at once.
pub const KEEL_MAX_TAG_DEPTH: usize = 64;

/// A name that memory is counted under. Equal names give equal tags, on every thread.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct keel_tag {
    number: u64,
}

/// What a tag holds, in bytes.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct keel_usage {
    /// Held now.
    pub live: usize,
    /// The most that `live` has been.
    pub peak: usize,
    /// How many times a block was allocated or resized.
    pub calls: usize,
}

impl From<Usage> for keel_usage {
    fn from(Usage { live, peak, calls, .. }: Usage) -> Self {
        Self { live, peak, calls }
    }
}

impl keel_tag {
    pub(crate) fn new(tag: Tag) -> Self {
        Self { number: number_of_tag(tag) }
    }

    fn open(self) -> Outcome<Tag> {
        tag_from_number(self.number).ok_or_else(|| match self.number {
            0 => null("tag"),
            _ => fail(KEEL_ERROR_STALE, "no tag has this number"),
        })
    }
}

struct Entered {
    depth: usize,
    /// Oldest first. They are never dropped with the thread, so that it needs no destructor.
    scopes: [Option<(Tag, ManuallyDrop<TagScope>)>; KEEL_MAX_TAG_DEPTH],
}

thread_local! {
    static ENTERED: RefCell<Entered> =
        const { RefCell::new(Entered { depth: 0, scopes: [const { None }; _] }) };
}

fn set_budget(tag: keel_tag, budget: Option<Limit>) -> keel_status {
    status(|| tag.open().map(|tag| tag.set_budget(budget)))
}

/// The tag with this name, which must be UTF-8. It is made if there is none, and lasts for good. This
/// takes a lock, so keep the result.
#[unsafe(no_mangle)]
pub extern "C" fn keel_tag_named(
    name: keel_name,
    tag: Option<&mut MaybeUninit<keel_tag>>,
) -> keel_status {
    result(tag, || {
        let name = str::from_utf8(name.bytes().ok_or_else(|| null("tag's name"))?);
        let name = name.map_err(|_| fail(KEEL_ERROR_ARGUMENT, "the tag's name is not UTF-8"))?;
        Tag::try_new(name).map(keel_tag::new).map_err(|error| match error {
            TagError::TooMany => {
                fail(KEEL_ERROR_TOO_MANY, format_args!("all {} tags are in use", Tag::MAX_NAMES))
            }
            _ => fail(KEEL_ERROR_REFUSED, error),
        })
    })
}

/// Has Keel's `malloc` count its blocks under tags from now on, which makes it slower. Call it before a
/// second thread allocates, or it fails with `KEEL_ERROR_ORDER`. It fails with `KEEL_ERROR_FOREIGN` if
/// the program's `malloc` is not that of the libkeel_malloc.so which was installed with this library.
#[unsafe(no_mangle)]
pub extern "C" fn keel_count_malloc() -> keel_status {
    const NOT_OURS: &str = "the program's malloc is not that of this installation of Keel";
    status(|| {
        cfg_select! {
            all(target_os = "linux", target_env = "gnu", not(any(miri, loom))) => {
                use mem_track::internal::malloc::{NotCounted, request_counting};

                request_counting().map_err(|why| match why {
                    NotCounted::NotKeels => fail(KEEL_ERROR_FOREIGN, NOT_OURS),
                    NotCounted::TooLate => {
                        fail(KEEL_ERROR_ORDER, "counting must begin before a second thread allocates")
                    }
                })
            }
            _ => { Err(fail(KEEL_ERROR_FOREIGN, NOT_OURS)) }
        }
    })
}

/// Makes this the thread's tag. An allocator that is made meanwhile counts under it for life, and so
/// does each block of `malloc` after `keel_count_malloc`.
#[unsafe(no_mangle)]
pub extern "C" fn keel_tag_enter(tag: keel_tag) -> keel_status {
    status(|| {
        let tag = tag.open()?;
        ENTERED.with_borrow_mut(|Entered { depth, scopes }| {
            let why = format_args!("this thread has entered {KEEL_MAX_TAG_DEPTH} tags already");
            let place = scopes.get_mut(*depth).ok_or_else(|| fail(KEEL_ERROR_TOO_MANY, why))?;
            *place = Some((tag, ManuallyDrop::new(tag.enter())));
            *depth += 1;
            Ok(())
        })
    })
}

/// Puts back the thread's tag from before this one, which must be the last that it entered.
#[unsafe(no_mangle)]
pub extern "C" fn keel_tag_leave(tag: keel_tag) -> keel_status {
    status(|| {
        let tag = tag.open()?;
        ENTERED.with_borrow_mut(|Entered { depth, scopes }| {
            let entered = &mut scopes[..*depth];
            let last = entered.last_mut().and_then(|last| last.take_if(|(last, _)| *last == tag));
            if let Some((_, scope)) = last {
                drop(ManuallyDrop::into_inner(scope));
                *depth -= 1;
                Ok(())
            } else if entered.iter().flatten().any(|(other, _)| *other == tag) {
                let why = format_args!("a tag that was entered after \"{tag}\" must be left first");
                Err(fail(KEEL_ERROR_ORDER, why))
            } else {
                Err(fail(KEEL_ERROR_STALE, format_args!("this thread is not in the tag \"{tag}\"")))
            }
        })
    })
}

/// The tag that this thread allocates under now. Pass it to a worker to count its work too.
#[unsafe(no_mangle)]
pub extern "C" fn keel_tag_current(tag: Option<&mut MaybeUninit<keel_tag>>) -> keel_status {
    result(tag, || Ok(keel_tag::new(Tag::current())))
}

/// Takes time that grows with the number of threads. It says what the tag holds now.
#[unsafe(no_mangle)]
pub extern "C" fn keel_tag_usage(
    tag: keel_tag,
    usage: Option<&mut MaybeUninit<keel_usage>>,
) -> keel_status {
    result(usage, || Ok(tag.open()?.usage().into()))
}

/// What the tag held at the last `keel_end_frame`, with the peak and the calls of that frame.
#[unsafe(no_mangle)]
pub extern "C" fn keel_tag_last_frame(
    tag: keel_tag,
    usage: Option<&mut MaybeUninit<keel_usage>>,
) -> keel_status {
    result(usage, || Ok(tag.open()?.last_frame().into()))
}

/// Takes time that grows with the number of threads. From now on, each frame in which the tag holds
/// more than `bytes` ends with a warning.
#[unsafe(no_mangle)]
pub extern "C" fn keel_tag_warn_above(tag: keel_tag, bytes: usize) -> keel_status {
    set_budget(tag, Some(Limit::Warn(bytes)))
}

/// As `keel_tag_warn_above`, but an allocation that would take the tag above `bytes` also fails.
#[unsafe(no_mangle)]
pub extern "C" fn keel_tag_fail_above(tag: keel_tag, bytes: usize) -> keel_status {
    set_budget(tag, Some(Limit::Fail(bytes)))
}

/// Takes time that grows with the number of threads. It lifts the tag's limit.
#[unsafe(no_mangle)]
pub extern "C" fn keel_tag_lift_limit(tag: keel_tag) -> keel_status {
    set_budget(tag, None)
}
