//! Brings a bookkeeping table into memory ahead of its use, on huge pages if it is large.
#![forbid(unsafe_code)]

use mem_alloc::internal::{Column, HUGE_PAGE, Owner};

/// Touches the pages that the first `len` elements will have. A table is read at random, so it gains
/// most from huge pages, and one that fills half of one gets all of it. False if the OS refuses.
#[must_use]
pub(crate) fn prefault<T>(column: &mut Column<T>, len: usize) -> bool {
    let bytes = match len.saturating_mul(size_of::<T>()) {
        small if small < HUGE_PAGE / 2 => small,
        large => large.checked_next_multiple_of(HUGE_PAGE).unwrap_or(large),
    };
    column.prefault(bytes.div_ceil(size_of::<T>()))
}

/// As [`prefault`], for a column whose address nothing keeps. A page that is touched already never
/// becomes a huge one, so a column that is still small starts anew.
#[must_use]
pub(crate) fn prefault_anew<T: Copy>(column: &mut Column<T>, len: usize) -> bool {
    if column.committed_bytes() < HUGE_PAGE / 2
        && len.min(column.capacity()) * size_of::<T>() >= HUGE_PAGE / 2
        && let Ok(mut fresh) = column.try_successor(Owner::MOVING_HEAPS)
        && prefault(&mut fresh, len)
        && fresh.grow_to(column.len(), |at| column[at])
    {
        *column = fresh;
        return true;
    }
    prefault(column, len)
}

#[cfg(all(test, not(miri)))]
mod tests {
    use mem_alloc::Virtual;

    use super::*;

    #[test]
    fn prefault_keeps_the_elements_and_starts_anew_only_to_make_a_small_column_large() {
        const LARGE: usize = HUGE_PAGE / size_of::<[u8; 1024]>();
        let mut column = Column::try_new(2 * LARGE, Owner::MOVING_HEAPS).unwrap();
        assert!((0..200).all(|_| column.push([1u8; 1024])));
        // Without pages, a column is committed whole, and so is never small.
        let steps = [(LARGE / 8, false), (LARGE, Virtual::IS_PAGED), (2 * LARGE, false)];
        for (len, starts_anew) in steps {
            let old = column.as_ptr();
            assert!(prefault_anew(&mut column, len));
            assert_eq!((column.as_ptr() != old, column.capacity()), (starts_anew, 2 * LARGE));
            assert!(column.committed_bytes() >= len * 1024 && *column == [[1; 1024]; 200]);
            assert!(!Virtual::IS_PAGED || len >= LARGE || column.committed_bytes() < HUGE_PAGE);
        }
    }
}
