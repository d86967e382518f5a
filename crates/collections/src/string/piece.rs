//! What a string can be extended with.

use alloc::borrow::Cow;
use alloc::boxed::Box;

use mem_alloc::api::Allocator;

use super::String;
use crate::ReserveError;

/// A character or some text: an item that a [`String`] can be extended with. Sealed.
pub trait Piece: sealed::Push {}

pub(super) mod sealed {
    use super::{Allocator, ReserveError, String};

    pub trait Push {
        fn try_push_to(&self, string: &mut String<impl Allocator>) -> Result<(), ReserveError>;
    }
}

macro_rules! impl_piece {
    ($([$($generics:tt)*] $piece:ty => $push:ident($($deref:tt)*);)*) => {$(
        impl<$($generics)*> Piece for $piece {}

        impl<$($generics)*> sealed::Push for $piece {
            #[inline]
            fn try_push_to(&self, string: &mut String<impl Allocator>) -> Result<(), ReserveError> {
                string.$push($($deref)* self)
            }
        }
    )*};
}

impl_piece! {
    [] char => try_push(*);
    [] &char => try_push(**);
    [] &str => try_push_str();
    [] Box<str> => try_push_str();
    [] Cow<'_, str> => try_push_str();
    [] alloc::string::String => try_push_str();
    [A: Allocator] String<A> => try_push_str();
}
