//! Wraps a subsystem's start closure behind one type, so that the closures of different subsystems
//! can lie in one list.

use alloc::boxed::Box;
#[cfg(feature = "std")]
use alloc::vec::Vec;
use core::any::Any;

use crate::BoxedError;
use crate::lend::Loans;
#[cfg(feature = "std")]
use crate::parcel::{Passport, Sendable};

pub(crate) type LocalStart = dyn FnMut(Loans<'_>) -> Result<Box<dyn Any>, BoxedError>;
#[cfg(feature = "std")]
pub(crate) type SendStart = dyn FnMut(Loans<'_>) -> Result<Sendable, BoxedError> + Send;

#[cfg(feature = "std")]
pub(crate) struct ParallelStart {
    pub(crate) start: Box<SendStart>,
    /// One for each need, in the order of the tuple.
    pub(crate) passports: Vec<Passport>,
}

pub(crate) enum Start {
    Local(Box<LocalStart>),
    #[cfg(feature = "std")]
    Parallel(ParallelStart),
}

impl Start {
    /// Runs the start closure on this thread.
    pub(crate) fn call(&mut self, loans: Loans<'_>) -> Result<Box<dyn Any>, BoxedError> {
        match self {
            Self::Local(start) => start(loans),
            #[cfg(feature = "std")]
            Self::Parallel(parallel) => Ok((parallel.start)(loans)?),
        }
    }
}
