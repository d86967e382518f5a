//! Positions in a stack, released in the reverse order of their making.

use core::cell::Cell;
use core::fmt;

use crate::unique;

/// A position in a [`Stack`](crate::Stack) or an [`End`](crate::End) to go back to, from
/// [`Stack::marker`](crate::Stack::marker).
///
/// Markers must be closed newest first, by `rewind` or `unmark`. If one is dropped instead, the
/// stack refuses the older ones until its next `reset`.
#[derive(PartialEq, Eq)]
#[must_use = "a marker that is not released blocks the older ones"]
pub struct Marker {
    depth: usize,
    serial: u64,
    older: u64,
}

/// Leaves out the serial numbers, which differ from run to run.
impl fmt::Debug for Marker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Marker").field("depth", &self.depth).finish_non_exhaustive()
    }
}

/// A marker that is not its stack's newest: it is out of order, from before a reset, or from
/// another stack. The stack is unchanged.
#[derive(PartialEq, Eq)]
pub struct MarkerError(Marker);

impl MarkerError {
    /// Takes the marker back.
    pub fn into_value(self) -> Marker {
        self.0
    }
}

impl fmt::Display for MarkerError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            "the marker is not this stack's newest: \
             it is out of order, from before a reset, or from another stack",
        )
    }
}

crate::error::debug_as_display!(MarkerError);

impl core::error::Error for MarkerError {}

/// A stack's open markers. Each marker remembers the one before it, so only the newest is here.
#[derive(Debug, Default)]
pub(super) struct Markers {
    newest: Cell<u64>,
}

impl Markers {
    pub(super) fn open(&self, depth: usize) -> Marker {
        let serial = unique::next();
        Marker { depth, serial, older: self.newest.replace(serial) }
    }

    /// Gives the depth that `open` was given. Serials are unique, so it is this stack's.
    pub(super) fn close(&self, marker: Marker) -> Result<usize, MarkerError> {
        if marker.serial != self.newest.get() {
            return Err(MarkerError(marker));
        }
        self.newest.set(marker.older);
        Ok(marker.depth)
    }

    #[inline]
    pub(super) fn close_all(&self) {
        self.newest.set(0);
    }
}
