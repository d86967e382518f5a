//! Bytes that Keel's own allocators ask a tag to pay for. They are no heap calls.

use mem_alloc::internal::Need;

use super::{Reserved, count_slowly, is_armed, refuse, reserve, with_tally};
use crate::budget::Limit;
use crate::tag::Tag;
use crate::threads::Tallies;

/// Adds `bytes` to what `tag` holds. False if its budget refuses.
pub(crate) fn charge(tallies: Option<&Tallies>, tag: Tag, bytes: usize, need: Need) -> bool {
    let armed = tallies.filter(|tallies| is_armed(tallies, tag));
    if armed.is_some_and(|tallies| tallies.of(tag.slot()).try_count(0, bytes, 0)) {
        return true;
    }
    let reserved = match need {
        Need::Optional if is_strict(tallies, tag) => return false,
        Need::Optional | Need::Ample => reserve(tallies, tag, bytes, |_, _, _, _| ()),
        Need::Bare => reserve(tallies, tag, bytes, refuse),
        Need::Past => Ok(None),
    };
    match reserved {
        Ok(Some(Reserved { account, live, .. })) => account.note_peak(live),
        Ok(None) => drop(count_slowly(tallies, tag, (0, bytes), 0)),
        Err(_) => return false,
    }
    true
}

fn is_strict(tallies: Option<&Tallies>, tag: Tag) -> bool {
    with_tally(tallies, tag, |_, hold| matches!(hold.account().budget(), Some(Limit::Fail(_))))
}
