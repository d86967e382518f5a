//! The world's grid, and a broad phase on it. The caller brings the memory.

use super::Vec2;

/// A cell's side, in units.
pub(crate) const CELL: i32 = 1 << 10;
/// The world's side, in cells.
pub(super) const SIDE: usize = 256;
/// The world's side, in units.
pub(crate) const WORLD: i32 = SIDE as i32 * CELL;
pub(crate) const CELLS: usize = SIDE * SIDE;
/// The length of a table of where each cell starts. Its empty last row saves checking for edges.
pub(crate) const STARTS: usize = CELLS + SIDE + 2;
/// The search for pairs is cut into this many tasks, each with an equal share of the bodies.
pub(crate) const BANDS: usize = 16;
/// Particles that are nearer than this touch. It must not exceed a cell.
const REACH: i32 = CELL / 2;

/// A particle as the broad phase sees it. `Id` is how its owner finds it again.
#[derive(Clone, Copy, Default)]
pub(crate) struct Body<Id> {
    pub(crate) id: Id,
    pub(crate) position: Vec2,
}

pub(super) fn cell_of(position: Vec2) -> usize {
    let index = |units: i32| units as usize / CELL as usize % SIDE;
    index(position.y) * SIDE + index(position.x)
}

/// Counting-sorts `bodies` into `sorted` by cell. `starts` comes in as [`STARTS`] zeroes.
pub(crate) fn sort<Id>(
    bodies: impl Iterator<Item = Body<Id>> + Clone,
    starts: &mut [u32],
    sorted: &mut [Body<Id>],
) {
    bodies.clone().for_each(|body| starts[cell_of(body.position)] += 1);
    let mut end = 0;
    for start in starts.iter_mut() {
        end += *start;
        *start = end;
    }
    bodies.for_each(|body| {
        let start = &mut starts[cell_of(body.position)];
        *start -= 1;
        sorted[*start as usize] = body;
    });
}

/// Reports one band's pairs of touching bodies, given what [`sort`] made. Each pair is in exactly
/// one of the [`BANDS`].
pub(crate) fn find_pairs<Id: Copy>(
    starts: &[u32],
    sorted: &[Body<Id>],
    band: usize,
    mut found: impl FnMut([Id; 2]),
) {
    let start = |cell: usize| starts[cell] as usize;
    let [first, end] = [band, band + 1].map(|band| sorted.len() * band / BANDS);
    for (index, body) in (first..).zip(&sorted[first..end]) {
        // Only look ahead: the bodies behind have already looked at this one.
        let cell = cell_of(body.position);
        let beside = &sorted[index + 1..start(cell + 2)];
        let next_row = &sorted[start(cell + SIDE - 1)..start(cell + SIDE + 2)];
        for neighbours in [beside, next_row] {
            for other in neighbours {
                if touch(body.position, other.position) {
                    found([body.id, other.id]);
                }
            }
        }
    }
}

pub(crate) fn touch(a: Vec2, b: Vec2) -> bool {
    i64::from(a.x - b.x).pow(2) + i64::from(a.y - b.y).pow(2) < i64::from(REACH).pow(2)
}
