//! Which place in a node holds its first entry, its second, and so on.
//!
//! ```text
//! order   | 2 | 0 | 3 | 1 | 4 |      three entries, then the vacant places
//! keys    | k | . | f | w | . |
//! ```
//!
//! Adding or removing an entry shifts these bytes, not the entries. It always takes the same
//! instructions, whereas the length of a `memmove` is a branch that cannot be predicted.
//!
//! This is safe code, but the handles rely on it: the first `capacity` bytes of an order are always
//! the numbers below `capacity`, each once. The rest mean nothing.
#![forbid(unsafe_code)]

/// Bytes that are shifted at once, in a vector register where there is one.
const CHUNK: usize = 16;
/// The most places that an order can have.
pub(super) const LONGEST: usize = 64;

/// The bytes in an order of `capacity` places.
pub(super) const fn size(capacity: usize) -> usize {
    capacity.next_multiple_of(CHUNK) + 1
}

/// The order in which each entry is in the place of its own number.
pub(super) const STRAIGHT: [u8; size(LONGEST)] = {
    let (mut order, mut place) = ([0; _], 0);
    while place < LONGEST {
        order[place] = place as u8;
        place += 1;
    }
    order
};

/// Copies the chunk at `from` to `to`, but only the bytes whose lower position is `index` or more.
#[inline(always)]
fn copy_chunk(order: &mut [u8], from: usize, to: usize, index: usize) {
    const STEP: &[u8] = [[0; LONGEST], [u8::MAX; LONGEST]].as_flattened();
    // Whole chunks are read first, since a check of bounds for each byte would prevent vector code.
    let read = |bytes: &[u8]| *bytes.first_chunk::<CHUNK>().expect("the chunk is within the bytes");
    let mask = read(&STEP[LONGEST - index % LONGEST + from.min(to)..]);
    let (moved, mut chunk) = (read(&order[from..]), read(&order[to..]));
    // Not `array::from_fn`, which a large program leaves as a call, with the chunks passed in memory.
    for n in 0..CHUNK {
        chunk[n] = moved[n] & mask[n] | chunk[n] & !mask[n];
    }
    order[to..][..CHUNK].copy_from_slice(&chunk);
}

/// Moves the last place to `index`, which is below `capacity`, and returns it.
#[inline(always)]
pub(super) fn open(order: &mut [u8], capacity: usize, index: usize) -> usize {
    let place = order[capacity - 1];
    for chunk in (0..capacity.div_ceil(CHUNK)).rev() {
        copy_chunk(order, chunk * CHUNK, chunk * CHUNK + 1, index);
    }
    order[index] = place;
    place.into()
}

/// Makes the place at `index`, which is below `capacity`, the last.
#[inline(always)]
pub(super) fn close(order: &mut [u8], capacity: usize, index: usize) {
    let place = order[index];
    for chunk in 0..capacity.div_ceil(CHUNK) {
        copy_chunk(order, chunk * CHUNK + 1, chunk * CHUNK, index);
    }
    order[capacity - 1] = place;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn opening_and_closing_rotate_the_places_from_the_index_on() {
        for capacity in (1..=LONGEST).step_by(if cfg!(miri) { 30 } else { 1 }) {
            let (mut order, mut model) = (STRAIGHT, STRAIGHT);
            let (order, model) = (&mut order[..size(capacity)], &mut model[..capacity]);
            for index in 0..capacity {
                model[index..].rotate_right(1);
                assert_eq!(open(order, capacity, index), usize::from(model[index]));
                assert_eq!(order[..capacity], *model);
            }
            for index in 0..capacity {
                model[index..].rotate_left(1);
                close(order, capacity, index);
                assert_eq!(order[..capacity], *model);
            }
        }
    }
}
