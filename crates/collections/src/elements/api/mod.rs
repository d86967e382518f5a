//! The public methods and traits that `Array` and `VirtualVec` share. They come from macros so that
//! both types have them as inherent methods, as `Vec` does.
//!
//! A `_methods` macro goes inside an `impl<T, ..>` block, and uses that file's imports.

mod access;
mod add;
mod remove;
mod traits;

pub(crate) use self::access::access_methods;
pub(crate) use self::add::{adding_methods, cloning_methods};
pub(crate) use self::remove::removing_methods;
pub(crate) use self::traits::{impl_slice_eq, impl_slice_traits};
