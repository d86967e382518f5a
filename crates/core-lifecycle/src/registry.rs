//! The global queue that subsystems join from their own crates.

use alloc::vec::Vec;
use core::any::Any;

pub use inventory::submit;

/// Where a registration was written. The fields are in the order that they sort by.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Site {
    /// The module's path, which begins with its crate's name.
    pub module: &'static str,
    /// Tells two versions of one crate apart.
    pub version: Option<&'static str>,
    /// The line and column.
    pub place: (u32, u32),
    /// Tells apart the registrations that one call of a user's macro makes.
    pub text: &'static str,
}

/// One use of [`register!`](crate::register).
#[derive(Debug)]
pub struct Registration {
    /// Its place in the order.
    pub site: Site,
    /// A `fn(B) -> B`, for some builder `B`.
    pub add: &'static (dyn Any + Send + Sync),
}

inventory::collect!(Registration);

/// Passes `builder` through every [`register!`](crate::register) in the program that names its type.
pub fn add_registered<B: 'static>(builder: B) -> B {
    let mut queue: Vec<_> = inventory::iter::<Registration>().collect();
    queue.sort_by_key(|registration| &registration.site);
    queue
        .into_iter()
        .filter_map(|registration| <dyn Any>::downcast_ref::<fn(B) -> B>(registration.add))
        .fold(builder, |builder, add| add(builder))
}

/// Queues subsystems, from any crate, for `add_registered` on the builder of the type named.
///
/// They are added in the order of their module paths, then of their lines, so the linker has no
/// say. That is their order of registration: priorities and needs outrank it as usual.
///
/// Rust links a crate only if the program names it. If nothing else does, write `use plugin as _;`.
///
/// ```
/// #![forbid(unsafe_code)]
/// use core_lifecycle::{Builder, Subsystem, register};
///
/// struct Audio;
/// impl Subsystem for Audio {
///     type Needs<'a> = ();
/// }
///
/// register!(|builder: Builder| builder.add(|()| Ok(Audio)));
///
/// fn main() {
///     let game = Builder::<()>::new().add_registered().start().unwrap();
///     assert!(game.names().eq(["Audio"]));
/// }
/// ```
#[macro_export]
macro_rules! register {
    (|$builder:ident: $Builder:ty| $body:expr $(,)?) => {
        $crate::internal::submit! {
            $crate::internal::Registration {
                site: $crate::internal::Site {
                    module: ::core::module_path!(),
                    version: ::core::option_env!("CARGO_PKG_VERSION"),
                    place: (::core::line!(), ::core::column!()),
                    text: ::core::stringify!($body),
                },
                add: &((|$builder| $body) as fn($Builder) -> $Builder),
            }
        }
    };
}
