//! What all copies of Keel in one process share.
//!
//! Each library that links Keel has its own copy of Keel's code and statics, and may be unloaded
//! while the values that it made live on. So state that must be one for the whole process lies in
//! no static, and never points at a copy's code or constants.
//!
//! ```text
//! executable --+                  +--> the counter of identities
//! library   ---+--> anchor page --+
//! library   ---+                  +--> each ProcessWide value --> a PerThread value for each thread
//! ```

mod anchor;
#[cfg(feature = "std")]
pub(crate) mod chain;
#[cfg(feature = "std")]
mod fork;
#[cfg(all(feature = "std", not(loom)))]
mod fork_guard;
#[cfg(feature = "std")]
pub(crate) mod linkage;
mod names;
mod origin;
#[cfg(feature = "std")]
mod per_thread;
#[cfg(feature = "std")]
mod process_wide;
pub(crate) mod unique;

pub(crate) use anchor::huge_page_switch;
pub use anchor::{Zeroes, lasting_zeroes};
#[cfg(all(feature = "std", not(loom)))]
pub(crate) use fork_guard::{ForkGuard, Freeze};
pub use names::lasting;
pub use origin::Origin;

#[cfg(feature = "std")]
pub use self::{
    fork::{ForkHandler, ForkHandlers},
    linkage::{
        NATIVE_THREAD_LOCALS, at_library_unload, has_dynamic_std, is_in_executable, is_permanent,
    },
    per_thread::{PerThread, Tenant},
    process_wide::ProcessWide,
};
