//! Who pays for an allocator's pages, and whose budget must allow them.
//!
//! A *payer* is a number here. The tracker is the *accountant*: it says who pays for a new
//! reservation, and hears of each commit and return. A program with no tracker has no payers.
//!
//! Invariant:
//! 1. The accountant that all copies of Keel share is the executable's, which is never unloaded.

/// Whose budget some bytes count against.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct Payer(pub u64);

/// Whether a request could do with less.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Need {
    /// It is made or not by the clock, or runs far ahead, and a smaller request follows. A strict budget
    /// always refuses it, so that what fits in that budget is the same in every run, and is nearly all of it.
    Optional,
    /// It includes a little room to grow. A refusal is not reported, since a smaller request follows.
    Ample,
    /// A refusal makes an allocation fail.
    Bare,
    /// The bytes are in use already, so no budget can refuse them.
    Past,
}

/// What the accountant says to a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Answer {
    /// The bytes now count as the payer's.
    Charged,
    /// The payer's budget has no room.
    Refused,
    /// The allocator's blocks are counted one by one, so its pages must not be.
    CountedByBlock,
}

/// The tracker's functions. They are `extern "C"` so that they cannot unwind under a lock.
#[derive(Clone, Copy, Debug)]
pub struct Accountant {
    /// Who pays for what this thread allocates now.
    pub current: extern "C" fn() -> Payer,
    /// Adds bytes to what a payer holds.
    pub charge: extern "C" fn(Payer, usize, Need) -> Answer,
    /// Takes off bytes that were charged.
    pub refund: extern "C" fn(Payer, usize),
    /// May note where a new block comes from, and says whether it did. It is given a key that no
    /// other block has, and the size. It notes a whole allocator if the last argument is true.
    pub sample: extern "C" fn(Payer, usize, usize, bool) -> bool,
    /// Changes the size of what was noted under a key. A size of 0 ends it.
    pub resize_sample: extern "C" fn(usize, usize),
    /// Does the tracker's own share of a loop's upkeep, about 60 times a second at most. No lock of Keel's is held.
    pub tend: extern "C" fn(),
}

impl Accountant {
    /// Calls [`tend`](Self::tend), if the program has an accountant.
    #[cfg(feature = "std")]
    pub(crate) fn tend_any() {
        Self::get().inspect(|it| (it.tend)());
    }
}

impl Payer {
    /// Nothing is counted for this one.
    pub const NOBODY: Self = Self(0);
    /// Who pays on a thread that has named no payer.
    pub const UNNAMED: Self = Self(1);

    /// Who pays for what this thread allocates now.
    #[inline]
    #[must_use]
    pub fn current() -> Self {
        Accountant::get().map_or(Self::NOBODY, |accountant| (accountant.current)())
    }

    /// This payer, or `other` if this one is [unnamed](Self::UNNAMED) and that is somebody.
    #[inline]
    #[must_use]
    pub fn or(self, other: Self) -> Self {
        if self == Self::UNNAMED && other != Self::NOBODY { other } else { self }
    }

    /// Adds `bytes` to what this payer holds, if its budget allows.
    #[inline]
    pub fn charge(self, bytes: usize, need: Need) -> Answer {
        self.accountant().map_or(Answer::Charged, |it| (it.charge)(self, bytes, need))
    }

    /// Takes off `bytes` that were charged.
    #[inline]
    pub fn refund(self, bytes: usize) {
        self.accountant().filter(|_| bytes != 0).inspect(|it| (it.refund)(self, bytes));
    }

    /// Shows the profiler a block that was just charged, and says whether that keeps a sample of it.
    /// No other live block has `key`.
    #[inline]
    pub fn sample(self, key: usize, bytes: usize) -> bool {
        self.accountant().is_some_and(|it| (it.sample)(self, key, bytes, false))
    }

    /// The block that has a sample under `key` is being freed.
    pub fn end_sample(self, key: usize) {
        self.accountant().inspect(|it| (it.resize_sample)(key, 0));
    }

    #[inline]
    fn accountant(self) -> Option<&'static Accountant> {
        (self != Self::NOBODY).then(Accountant::get)?
    }
}

cfg_select! {
    page_layer => {
        use core::sync::atomic::{AtomicBool, Ordering::Relaxed};
        use std::sync::OnceLock;

        use crate::os::image::is_elsewhere;
        use crate::process::{ProcessWide, has_dynamic_std, is_in_executable};

        /// That of this copy of Keel, which is unloaded with it.
        static OWN: OnceLock<Accountant> = OnceLock::new();
        // SAFETY: the name is only used here, and invariant 1.
        static SHARED: ProcessWide<OnceLock<Accountant>> =
            unsafe { ProcessWide::new("accountant", OnceLock::new) };

        impl Accountant {
            /// Makes this the accountant of this copy of Keel. The executable's also serves the
            /// libraries that have none. Only the first call does anything.
            #[inline]
            pub fn appoint(self) {
                static WAS_ASKED: AtomicBool = AtomicBool::new(false);
                if WAS_ASKED.load(Relaxed) {
                    return;
                }
                // Code in another image than this copy could be unloaded before it.
                if !(has_dynamic_std() && is_elsewhere(self.current as *const u8)) {
                    OWN.get_or_init(|| self);
                    if is_in_executable() {
                        SHARED.get().get_or_init(|| self);
                    }
                }
                WAS_ASKED.store(true, Relaxed);
            }

            #[inline]
            fn get() -> Option<&'static Self> {
                OWN.get().or_else(|| SHARED.get().get())
            }
        }
    }
    _ => {
        impl Accountant {
            /// Without the page layer there is nothing to tell an accountant.
            pub fn appoint(self) {}

            fn get() -> Option<&'static Self> {
                None
            }
        }
    }
}

/// What one reservation has been charged, and to whom.
#[cfg(page_layer)]
#[derive(Debug, Default)]
pub(super) struct Bill {
    /// The two halves of a [`Payer`], since not every target has atomics of 64 bits. They change
    /// only while no other thread uses the reservation.
    payer: [core::sync::atomic::AtomicU32; 2],
    is_waived: AtomicBool,
    charged: core::sync::atomic::AtomicUsize,
}

#[cfg(page_layer)]
impl Bill {
    pub(super) fn payer(&self) -> Payer {
        let [high, low] = self.payer.each_ref().map(|half| u64::from(half.load(Relaxed)));
        Payer(high << 32 | low)
    }

    /// Call this while nothing is charged.
    pub(super) fn address_to(&self, Payer(payer): Payer) {
        self.payer[0].store((payer >> 32) as u32, Relaxed);
        self.payer[1].store(payer as u32, Relaxed);
        self.is_waived.store(false, Relaxed);
    }

    /// False if the payer's budget refuses.
    pub(super) fn charge(&self, bytes: usize, need: Need) -> bool {
        if self.payer() == Payer::NOBODY || self.is_waived.load(Relaxed) {
            return true;
        }
        let answer = self.payer().charge(bytes, need);
        match answer {
            Answer::Charged => {
                let before = self.charged.fetch_add(bytes, Relaxed);
                self.show(before, before + bytes);
            }
            Answer::CountedByBlock => self.waive(),
            Answer::Refused => {}
        }
        answer != Answer::Refused
    }

    /// Never gives back more than was charged.
    pub(super) fn refund(&self, bytes: usize) {
        if bytes != 0 && self.charged.load(Relaxed) != 0 {
            let before = self.charged.update(Relaxed, Relaxed, |it| it.saturating_sub(bytes));
            self.payer().refund(before.min(bytes));
            self.show(before, before.saturating_sub(bytes));
        }
    }

    /// To the profiler an allocator is one block, from the line that first made it commit.
    fn show(&self, old: usize, new: usize) {
        let key = core::ptr::from_ref(self).addr();
        match Accountant::get().filter(|_| old != new) {
            Some(it) if old == 0 => drop((it.sample)(self.payer(), key, new, true)),
            Some(it) => (it.resize_sample)(key, new),
            None => {}
        }
    }

    /// Refunds everything, and charges no more.
    pub(super) fn waive(&self) {
        self.is_waived.store(true, Relaxed);
        self.refund(usize::MAX);
    }
}
