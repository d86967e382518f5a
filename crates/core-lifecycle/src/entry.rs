//! Wraps a subsystem's update, tick and stop behind one type, so that subsystems of different types
//! can lie in one list.

use alloc::boxed::Box;
use core::any::Any;

use crate::around::Around;
use crate::lend::Lender;
use crate::needs::sealed::List;
#[cfg(feature = "std")]
use crate::parcel::{Passports, SendNeeds};
use crate::round::Round;
#[cfg(feature = "std")]
use crate::start::ParallelStart;
use crate::start::Start;
use crate::{BoxedError, Subsystem};

type Work<C> = fn(&mut dyn Any, Lender<'_>, &C) -> Result<(), BoxedError>;
type Stop = fn(Box<dyn Any>, Lender<'_>) -> Result<(), BoxedError>;

const OWN_SLOT: &str = "a slot holds what its own start closure returned";

pub(crate) struct Entry<C> {
    pub(crate) start: Start,
    pub(crate) update: Work<C>,
    pub(crate) tick: Work<C>,
    pub(crate) stop: Stop,
    pub(crate) around: Around,
}

impl<C> Entry<C> {
    pub(crate) fn local<S: Subsystem<C>>(
        mut start: impl FnMut(S::Needs<'_>) -> Result<S, BoxedError> + 'static,
        around: Around,
    ) -> Self {
        let wrap = around.clone();
        let start = Start::Local(Box::new(move |loans| {
            Ok(Box::new(wrap.call(|| start(List::from_loans(loans)))?))
        }));
        Self::new::<S>(start, around)
    }

    #[cfg(feature = "std")]
    pub(crate) fn parallel<S: Subsystem<C, Needs<'static>: SendNeeds> + Send>(
        mut start: impl FnMut(S::Needs<'_>) -> Result<S, BoxedError> + Send + 'static,
        around: Around,
    ) -> Self {
        let wrap = around.clone();
        let start = Start::Parallel(ParallelStart {
            start: Box::new(move |loans| {
                Ok(Box::new(wrap.call(|| start(List::from_loans(loans)))?))
            }),
            passports: <S::Needs<'static>>::passports(),
        });
        Self::new::<S>(start, around)
    }

    fn new<S: Subsystem<C>>(start: Start, around: Around) -> Self {
        Self {
            start,
            update: |value, lender, context| {
                let subsystem = value.downcast_mut().expect(OWN_SLOT);
                S::try_update(subsystem, List::borrow_from(lender), context)
            },
            tick: |value, lender, context| {
                let subsystem = value.downcast_mut().expect(OWN_SLOT);
                S::try_tick(subsystem, List::borrow_from(lender), context)
            },
            stop: |value, lender| {
                let subsystem = value.downcast().expect(OWN_SLOT);
                S::stop(*subsystem, List::borrow_from(lender))
            },
            around,
        }
    }

    pub(crate) fn work(
        &self,
        round: Round,
        subsystem: &mut dyn Any,
        lender: Lender<'_>,
        context: &C,
    ) -> Result<(), BoxedError> {
        let work = match round {
            Round::Update => self.update,
            Round::Tick => self.tick,
        };
        self.around.call(|| work(subsystem, lender, context))
    }

    pub(crate) fn stop(
        &self,
        subsystem: Box<dyn Any>,
        lender: Lender<'_>,
    ) -> Result<(), BoxedError> {
        self.around.call(|| (self.stop)(subsystem, lender))
    }
}
