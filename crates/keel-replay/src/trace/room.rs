//! Growth that the system may refuse.
//!
//! A collection that cannot grow aborts the process. So whatever grows with a trace asks for its
//! room here first, and a refusal becomes an error that names the line.

use std::cell::Cell;
use std::collections::TryReserveError;

use super::Cause;

thread_local! {
    static ASKING: Cell<bool> = const { Cell::new(false) };
}

/// Calls `try_reserve`, which allocates only through the method of that name or its like.
#[cold]
pub(crate) fn ask(try_reserve: impl FnOnce() -> Result<(), TryReserveError>) -> Result<(), Cause> {
    ASKING.set(true);
    let reserved = try_reserve();
    ASKING.set(false);
    reserved.map_err(|_| Cause::OutOfMemory)
}

/// Whether this thread is inside [`ask`], so that an allocation which fails will be handled.
pub(crate) fn is_asking() -> bool {
    ASKING.get()
}

/// As `Vec::push`. The list grows by a quarter, because doubling would be refused while half of
/// the memory is still free.
pub(crate) fn push<T>(list: &mut Vec<T>, value: T) -> Result<(), Cause> {
    if list.len() == list.capacity() {
        ask(|| list.try_reserve_exact(list.len() / 4 + 16))?;
    }
    list.push(value);
    Ok(())
}
