//! Moves a subsystem to a worker thread and back, in safe code.
//!
//! A subsystem is stored as `dyn Any`, which hides that it is `Send` or `Sync`. A *passport* is
//! made while its type is still known, and casts it back to a box that has those traits. That box
//! is a *parcel*.
//!
//! The `pub` items here appear in sealed traits. Users cannot name them.

use alloc::boxed::Box;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::any::Any;

use crate::lend::{Link, Loans, lend, lend_shared};

pub(crate) type Sendable = Box<dyn Any + Send>;
pub(crate) type Shareable = Box<dyn Any + Send + Sync>;

/// Restores the auto traits that a subsystem lost with its type.
#[derive(Clone, Copy, Debug)]
pub struct Passport {
    pub(crate) send: fn(Box<dyn Any>) -> Sendable,
    pub(crate) share: Option<fn(Sendable) -> Shareable>,
}

impl Passport {
    pub(crate) fn to_move<A: Any + Send>() -> Self {
        Self { send: |value| restore::<A>(value), share: None }
    }

    pub(crate) fn to_share<A: Any + Send + Sync>() -> Self {
        Self { share: Some(|value| restore::<A>(value)), ..Self::to_move::<A>() }
    }
}

fn restore<A: Any>(value: Box<dyn Any>) -> Box<A> {
    value.downcast().expect("a passport has the type of its slot")
}

/// A running subsystem that is away from its slot. It stays in its box, so its address is kept.
pub(crate) enum Parcel {
    Whole(Sendable),
    Shared(Arc<Shareable>),
}

impl Parcel {
    /// Takes the subsystem out of `home`, or a share of it if `share` is given.
    pub(crate) fn borrow(
        home: &mut Option<Self>,
        share: Option<fn(Sendable) -> Shareable>,
    ) -> Option<Self> {
        let shared = match (home.take()?, share) {
            (parcel, None) => return Some(Self::Whole(parcel.into_whole())),
            (Self::Whole(value), Some(share)) => Arc::new(share(value)),
            (Self::Shared(shared), Some(_)) => shared,
        };
        *home = Some(Self::Shared(Arc::clone(&shared)));
        Some(Self::Shared(shared))
    }

    pub(crate) fn into_whole(self) -> Sendable {
        match self {
            Self::Whole(value) => value,
            Self::Shared(shared) => Arc::into_inner(shared).expect("every share has come back"),
        }
    }

    pub(crate) fn lend<'a>(&'a mut self, links: &[Link], loans: &mut Loans<'a>) {
        match self {
            Self::Whole(value) => lend(&mut **value, links, loans),
            Self::Shared(shared) => lend_shared(&***shared, links, loans),
        }
    }
}

/// [`Needs`](crate::Needs) that can be lent to a worker thread: each `&mut A` has `A: Send`, and
/// each `&A` has `A: Send + Sync`. This trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be lent to a worker thread",
    note = "a mutable need must be `Send`, and a shared one `Send` and `Sync`"
)]
pub trait SendNeeds: Passports {}
impl<N: Passports> SendNeeds for N {}

pub trait Passports {
    /// One for each need, in the order of the tuple.
    fn passports() -> Vec<Passport>;
}

impl<A: Any + Send + Sync> Passports for &A {
    fn passports() -> Vec<Passport> {
        alloc::vec![Passport::to_share::<A>()]
    }
}

impl<A: Any + Send> Passports for &mut A {
    fn passports() -> Vec<Passport> {
        alloc::vec![Passport::to_move::<A>()]
    }
}

impl<N: Passports> Passports for Option<N> {
    fn passports() -> Vec<Passport> {
        N::passports()
    }
}

/// Implements `Passports` for the tuple of these types and for each shorter one.
macro_rules! tuples {
    () => {
        impl Passports for () {
            fn passports() -> Vec<Passport> {
                Vec::new()
            }
        }
    };
    ($First:ident $($Rest:ident)*) => {
        impl<$First: Passports, $($Rest: Passports),*> Passports for ($First, $($Rest),*) {
            fn passports() -> Vec<Passport> {
                [$First::passports(), $($Rest::passports()),*].concat()
            }
        }
        tuples!($($Rest)*);
    };
}

tuples!(A B C D E F G H I J K L);
