//! Lets a refusal name the engine's frame, where the capacity is that frame's strict budget.
#![forbid(unsafe_code)]

use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::{AllocError, AllocErrorKind};

#[derive(Debug, Default)]
pub(super) struct Strict {
    frame: Option<u64>,
    /// A container's own error cannot say why its allocator refused, so the engine asks here.
    has_refused: AtomicBool,
}

impl Strict {
    pub(super) fn in_frame(number: u64) -> Self {
        Self { frame: Some(number), has_refused: false.into() }
    }

    #[cold]
    pub(super) fn refuse(&self) -> AllocErrorKind {
        self.has_refused.store(true, Relaxed);
        AllocErrorKind::Full
    }

    pub(super) fn has_refused(&self) -> bool {
        self.has_refused.load(Relaxed)
    }

    pub(super) fn explain(&self, error: AllocError) -> AllocError {
        match self.frame {
            Some(number) if error.kind() == AllocErrorKind::Full => error.in_strict_frame(number),
            _ => error,
        }
    }
}
