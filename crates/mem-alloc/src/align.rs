//! Alignment arithmetic that never wraps.

/// Rounds `value` up to a multiple of `align`, or gives `None` if that overflows.
///
/// ```
/// assert_eq!(mem_alloc::align_up(13, 8), Some(16));
/// assert_eq!(mem_alloc::align_up(usize::MAX, 8), None);
/// ```
///
/// # Panics
///
/// If `align` is not a power of two.
#[inline]
#[must_use]
pub const fn align_up(value: usize, align: usize) -> Option<usize> {
    assert!(align.is_power_of_two(), "an alignment must be a power of two");
    match value.checked_add(align - 1) {
        Some(sum) => Some(sum & !(align - 1)),
        None => None,
    }
}

/// Rounds `value` down to a multiple of `align`.
///
/// ```
/// assert_eq!(mem_alloc::align_down(13, 8), 8);
/// ```
///
/// # Panics
///
/// If `align` is not a power of two.
#[inline]
#[must_use]
pub const fn align_down(value: usize, align: usize) -> usize {
    assert!(align.is_power_of_two(), "an alignment must be a power of two");
    value & !(align - 1)
}
