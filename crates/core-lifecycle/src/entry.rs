//! A subsystem's three calls with its type erased. Every call into a subsystem is made here.

use alloc::boxed::Box;
use core::any::Any;

use crate::lend::Lender;
use crate::needs::sealed::List;
use crate::{BoxedError, Subsystem};

type Start = dyn FnMut(Lender<'_>) -> Result<Box<dyn Any>, BoxedError>;
type Stop = fn(Box<dyn Any>, Lender<'_>) -> Result<(), BoxedError>;

const OWN_SLOT: &str = "a slot holds what its own start closure returned";

pub(crate) struct Entry<C> {
    pub(crate) start: Box<Start>,
    pub(crate) update: fn(&mut dyn Any, Lender<'_>, &C),
    pub(crate) stop: Stop,
}

impl<C> Entry<C> {
    pub(crate) fn new<S: Subsystem<C>>(
        mut start: impl FnMut(S::Needs<'_>) -> Result<S, BoxedError> + 'static,
    ) -> Self {
        Self {
            start: Box::new(move |lender| Ok(Box::new(start(List::borrow_from(lender))?))),
            update: |value, lender, context| {
                let subsystem = value.downcast_mut().expect(OWN_SLOT);
                S::update(subsystem, List::borrow_from(lender), context);
            },
            stop: |value, lender| {
                let subsystem = value.downcast().expect(OWN_SLOT);
                S::stop(*subsystem, List::borrow_from(lender))
            },
        }
    }
}
