//! Turns a subsystem's `Needs` type into two things: a list that the plan can order by, and the
//! references that the subsystem is given in each call.

use alloc::vec::Vec;
use core::any::{Any, TypeId};

use crate::lend::{Lender, Loan, Loans};
use crate::name_of;
use sealed::{Declared, List, One};

/// One need of a subsystem, on the subsystem `A`.
///
/// | Form | Access | If `A` is not registered, or not running |
/// |---|---|---|
/// | `&'a A` | shared | an error |
/// | `&'a mut A` | mutable | an error |
/// | `Option<&'a A>` | shared | `None` |
/// | `Option<&'a mut A>` | mutable | `None` |
///
/// A registered `A` starts first in every form. This trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a need",
    note = "a need is `&'a A`, `&'a mut A`, `Option<&'a A>` or `Option<&'a mut A>`"
)]
pub trait Need<'a>: One<'a> {}

/// All that a subsystem needs: `()`, one [`Need`], or a tuple of up to 12.
///
/// A type may appear twice only if both needs are shared. This trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a list of needs",
    note = "use `()`, a need such as `&'a A` or `Option<&'a mut A>`, or a tuple of up to 12 needs"
)]
pub trait Needs<'a>: List<'a> {}

pub(crate) mod sealed {
    use super::{Lender, Loan, Loans, TypeId, Vec};

    /// A need as the plan sees it.
    #[derive(Clone, Copy, Debug)]
    pub struct Declared<Id = TypeId> {
        pub(crate) id: Id,
        pub(crate) name: &'static str,
        pub(crate) mutable: bool,
        pub(crate) optional: bool,
    }

    pub trait One<'a> {
        fn declare() -> Declared;
        fn from_loan(loan: Loan<'a>) -> Self;
    }

    pub trait List<'a> {
        fn declare_all() -> Vec<Declared>;
        fn borrow_from(lender: Lender<'a>) -> Self;
        fn from_loans(loans: Loans<'a>) -> Self;
    }
}

const PLANNED: &str = "the plan lends each need a running subsystem of its type";

impl<'a, A: Any> Need<'a> for &'a A {}
impl<'a, A: Any> One<'a> for &'a A {
    fn declare() -> Declared {
        Declared { id: TypeId::of::<A>(), name: name_of::<A>(), mutable: false, optional: false }
    }

    #[inline]
    fn from_loan(loan: Loan<'a>) -> Self {
        match loan {
            Loan::Shared(value) => value.downcast_ref(),
            Loan::Exclusive(value) => <dyn Any>::downcast_ref(value),
            Loan::Absent => None,
        }
        .expect(PLANNED)
    }
}

impl<'a, A: Any> Need<'a> for &'a mut A {}
impl<'a, A: Any> One<'a> for &'a mut A {
    fn declare() -> Declared {
        Declared { mutable: true, ..<&A>::declare() }
    }

    #[inline]
    fn from_loan(loan: Loan<'a>) -> Self {
        match loan {
            Loan::Exclusive(value) => value.downcast_mut(),
            Loan::Shared(_) | Loan::Absent => None,
        }
        .expect(PLANNED)
    }
}

impl<'a, A: Any> Need<'a> for Option<&'a A> {}
impl<'a, A: Any> Need<'a> for Option<&'a mut A> {}
impl<'a, N: One<'a>> One<'a> for Option<N> {
    fn declare() -> Declared {
        Declared { optional: true, ..N::declare() }
    }

    #[inline]
    fn from_loan(loan: Loan<'a>) -> Self {
        match loan {
            Loan::Absent => None,
            loan => Some(N::from_loan(loan)),
        }
    }
}

#[diagnostic::do_not_recommend]
impl<'a, N: Need<'a>> Needs<'a> for N {}
impl<'a, N: Need<'a>> List<'a> for N {
    fn declare_all() -> Vec<Declared> {
        <(N,)>::declare_all()
    }

    #[inline]
    fn borrow_from(lender: Lender<'a>) -> Self {
        <(N,)>::borrow_from(lender).0
    }

    fn from_loans(loans: Loans<'a>) -> Self {
        <(N,)>::from_loans(loans).0
    }
}

impl Needs<'_> for () {}
impl<'a> List<'a> for () {
    fn declare_all() -> Vec<Declared> {
        Vec::new()
    }

    #[inline]
    fn borrow_from(_: Lender<'a>) -> Self {}

    fn from_loans(_: Loans<'a>) -> Self {}
}

/// Implements `Needs` for the tuple of these types and for each shorter one.
macro_rules! tuples {
    () => {};
    ($First:ident $first:ident $($Rest:ident $rest:ident)*) => {
        impl<'a, $First: Need<'a>, $($Rest: Need<'a>),*> Needs<'a> for ($First, $($Rest),*) {}
        impl<'a, $First: Need<'a>, $($Rest: Need<'a>),*> List<'a> for ($First, $($Rest),*) {
            fn declare_all() -> Vec<Declared> {
                alloc::vec![$First::declare(), $($Rest::declare()),*]
            }

            #[inline]
            fn borrow_from(lender: Lender<'a>) -> Self {
                let [$first, $($rest),*] = lender.loans();
                ($First::from_loan($first), $($Rest::from_loan($rest)),*)
            }

            fn from_loans([$first, $($rest,)* ..]: Loans<'a>) -> Self {
                ($First::from_loan($first), $($Rest::from_loan($rest)),*)
            }
        }
        tuples!($($Rest $rest)*);
    };
}

tuples!(A a B b C c D d E e F f G g H h I i J j K k L l);
