//! An engine with a strict frame budget makes that budget its ring's capacity. This module lets the
//! ring's errors say so, and name the frame that broke the budget.
#![forbid(unsafe_code)]

use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::{AllocError, AllocErrorKind};

/// Is told the number of the frame and its budget. It runs inside an allocator's call, so it must
/// not unwind.
pub(super) type Tell = fn(u64, usize);

#[derive(Debug, Default)]
pub(super) struct Strict {
    frame: Option<(u64, Tell)>,
    has_told: AtomicBool,
}

impl Strict {
    pub(super) fn in_frame(number: u64, tell: Tell, has_told: bool) -> Self {
        Self { frame: Some((number, tell)), has_told: has_told.into() }
    }

    /// An `Allocator`'s error holds nothing, so a container's panic or abort cannot name the budget.
    #[cold]
    pub(super) fn refuse(&self, budget: usize) -> AllocErrorKind {
        if let Some((number, tell)) = self.frame
            && !self.has_told.swap(true, Relaxed)
        {
            tell(number, budget);
        }
        AllocErrorKind::Full
    }

    pub(super) fn has_told(&self) -> bool {
        self.has_told.load(Relaxed)
    }

    pub(super) fn explain(&self, error: AllocError) -> AllocError {
        match self.frame {
            Some((number, _)) if error.kind() == AllocErrorKind::Full => {
                error.in_strict_frame(number)
            }
            _ => error,
        }
    }
}
