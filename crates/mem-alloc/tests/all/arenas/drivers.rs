//! The model test. Each driver mixes its arena's own calls into the model's.

use mem_alloc::{Backing, DoubleStack, End, FrameRef, FrameRing, Lane, Marker, Scope, Side, Stack};

use super::every::{every_backing, every_backing_or};
use super::model::{Model, impl_subject};

impl_subject!([B: Backing] Stack<B>);
impl_subject!([S: Side] Scope<'_, '_, S>);
impl_subject!([S: Side] End<'_, S>);
impl_subject!([] Lane<'_>);
impl_subject!([const N: usize, B: Backing] FrameRing<N, B>);

const ROUNDS: usize = if cfg!(miri) { 6 } else { 100 };

/// Seeds, each with a backing's size. The largest takes several steps to commit.
fn cases() -> impl Iterator<Item = (u64, usize)> {
    let sizes: &[usize] =
        if cfg!(miri) { &[301] } else { &[0, 1, 13, 64, 301, 4096, 20_001, 700_003] };
    // Shown if the test fails.
    let first = test_support::seed(0);
    (0..u64::from(test_support::cases(48)))
        .map(move |seed| first ^ seed)
        .zip(sizes.iter().copied().cycle())
        .inspect(|case| println!("seed, size: {case:?}"))
}

fn drive_scope(scope: &mut Scope<'_, '_, impl Side>, model: &mut Model) {
    model.open_level();
    model.churn(scope);
    if model.random.below(2) == 0 {
        let used = scope.stats().used;
        scope.scope(|inner| drive_scope(inner, model));
        assert_eq!(scope.stats().used, used);
        model.churn(scope);
    }
    model.free_level();
}

fn drive_stack(backing: impl Backing, seed: u64) {
    let (mut stack, mut model) = (Stack::with_backing(backing), Model::new(seed));
    let mut markers = Vec::new();
    model.locate(&stack);
    for _ in 0..ROUNDS {
        let before = stack.stats();
        let bytes = model.random.below(before.capacity + 9);
        match model.random.below(8) {
            0 | 1 => {
                markers.push((stack.marker(), before.used));
                model.open_level();
            }
            2 if let Some((marker, used)) = markers.pop() => {
                stack.rewind(marker).unwrap();
                assert_eq!(stack.stats().used, used);
                model.free_level();
            }
            3 if let Some((marker, _)) = markers.pop() => {
                stack.unmark(marker).unwrap();
                model.merge_level();
            }
            4 => {
                stack.scope(|scope| drive_scope(scope, &mut model));
                assert_eq!(stack.stats().used, before.used);
            }
            5 => {
                stack.prefault(bytes).unwrap();
                assert!(stack.stats().committed >= bytes.min(before.capacity));
            }
            6 => {
                let given_back = stack.trim(bytes);
                assert!(given_back <= bytes);
                assert_eq!(stack.stats().committed, before.committed - given_back);
            }
            _ => {
                stack.reset();
                assert!(markers.drain(..).all(|(marker, _)| stack.unmark(marker).is_err()));
                model.turn_over(0);
                model.locate(&stack);
            }
        }
        model.churn(&stack);
    }
}

fn drive_ring<const N: usize>(backing: impl Backing, seed: u64) {
    let (mut ring, mut model) = (FrameRing::<N, _>::with_backing(backing), Model::new(seed));
    let (mut kept, mut frame) = (Vec::new(), 0);
    model.locate(&ring);
    for round in 0..ROUNDS {
        let before = ring.stats();
        let bytes = model.random.below(before.capacity + 9);
        match model.random.below(6) {
            0 => {
                ring.prefault(bytes).unwrap();
                assert!(ring.stats().committed >= bytes.min(before.capacity));
                assert_eq!(ring.stats().used, before.used);
            }
            1 => {
                let given_back = ring.trim(bytes);
                assert!(given_back <= bytes);
                assert_eq!(ring.stats().committed, before.committed - given_back);
                assert_eq!(ring.stats().used, before.used);
            }
            2 | 3 => kept.extend(ring.try_keep(round).map(|value| (value, round, frame))),
            _ => {
                ring.flip();
                frame += 1;
                model.turn_over(N - 1);
                model.locate(&ring);
            }
        }
        model.churn(&ring);
        assert!((ring.stats().used..=ring.stats().peak).contains(&ring.frame_peak()));
        for (value, round, born) in &kept {
            assert_eq!(ring.get(*value), (frame - born < N).then_some(round));
        }
    }
}

/// What should be at one end of a double stack.
struct EndModel {
    model: Model,
    markers: Vec<(Marker, usize)>,
    /// Each with its value, or `None` once it is stale.
    kept: Vec<(FrameRef<usize>, Option<usize>)>,
}

impl EndModel {
    fn new(model: Model) -> Self {
        Self { model, markers: Vec::new(), kept: Vec::new() }
    }

    fn step(&mut self, end: &mut End<'_, impl Side>) {
        let Self { model, markers, kept } = self;
        let (used, value) = (end.stats().used, kept.len());
        match model.random.below(8) {
            0 | 1 => {
                markers.push((end.marker(), used));
                model.open_level();
            }
            2 if let Some((marker, used)) = markers.pop() => {
                end.rewind(marker).unwrap();
                assert_eq!(end.stats().used, used);
                kept.iter_mut().for_each(|(_, value)| *value = None);
                model.free_level();
            }
            3 if let Some((marker, _)) = markers.pop() => {
                end.unmark(marker).unwrap();
                model.merge_level();
            }
            4 => {
                end.scope(|scope| drive_scope(scope, model));
                assert_eq!(end.stats().used, used);
            }
            5 | 6 => kept.extend(end.try_keep(value).map(|kept| (kept, Some(value)))),
            _ => {
                end.reset();
                assert!(markers.drain(..).all(|(marker, _)| end.unmark(marker).is_err()));
                kept.iter_mut().for_each(|(_, value)| *value = None);
                model.turn_over(0);
            }
        }
        model.churn(end);
        assert!(kept.iter().all(|(kept, value)| end.get(*kept) == value.as_ref()));
    }
}

fn drive_double_stack(backing: impl Backing, seed: u64) {
    let (mut stack, mut model) = (DoubleStack::with_backing(backing), Model::new(seed));
    model.locate(&stack.split().0);
    let (mut high, mut low) = (EndModel::new(model.neighbour()), EndModel::new(model));
    let short_grain = stack.stats().capacity % 8;
    let taken_by_top = |used| if used == 0 { 0 } else { used + short_grain };
    for _ in 0..ROUNDS {
        let before = stack.stats();
        let [bytes, more] = [(); 2].map(|()| low.model.random.below(before.capacity + 9));
        match low.model.random.below(8) {
            0 => {
                stack.prefault(bytes / 2, more).unwrap();
                assert!(stack.stats().committed >= (bytes / 2 + more).min(before.capacity));
            }
            1 | 2 => {
                let given_back = stack.trim(bytes);
                assert!(given_back <= bytes);
                assert_eq!(stack.stats().committed, before.committed - given_back);
            }
            _ => {}
        }
        assert_eq!(stack.stats().used, before.used);

        let (mut bottom, mut top) = stack.split();
        high.model.out_of_reach = bottom.stats().used + short_grain;
        high.step(&mut top);
        if low.model.random.below(4) == 0 {
            // The bottom moves on, and may rewind, while a scope is open at the top.
            top.scope(|scope| {
                high.model.open_level();
                high.model.churn(scope);
                low.model.out_of_reach = taken_by_top(scope.stats().used);
                low.step(&mut bottom);
                high.model.check_blocks();
                high.model.free_level();
            });
        }
        low.model.out_of_reach = taken_by_top(top.stats().used);
        low.step(&mut bottom);
        high.model.check_blocks();

        let (used, after) = (bottom.stats().used + top.stats().used, stack.stats());
        assert_eq!(after.used, used);
        assert!(used.max(before.peak) <= after.peak && used <= after.committed, "{after}");
        let mut kept = low.kept.iter().chain(&high.kept);
        assert!(kept.all(|(kept, value)| stack.get(*kept) == value.as_ref()));
    }
}

/// The ring and three lanes take turns in one frame, and lanes come and go.
fn drive_lanes(backing: impl Backing, seed: u64) {
    let (mut ring, mut last_frame) = (FrameRing::<2, _>::with_backing(backing), Vec::new());
    for frame in 0..ROUNDS as u64 / 6 {
        let mut own = Model::new(seed << 32 | frame);
        own.locate(&ring);
        own.shares_frame = true;
        let mut lanes = [(); 3].map(|()| (ring.lanes().lane(), own.neighbour()));
        let mut ended = Vec::new();
        for _ in 0..if cfg!(miri) { 6 } else { 12 } {
            let (lane, model) = &mut lanes[own.random.below(3)];
            match own.random.below(6) {
                0 => own.churn(&ring),
                1 => {
                    *lane = ring.lanes().lane();
                    ended.push(std::mem::replace(model, own.neighbour()));
                }
                _ => model.churn(lane),
            }
        }
        ended.extend(lanes.map(|(_, model)| model));
        ring.trim(own.random.below(ring.stats().capacity + 9));
        own.churn(&ring);
        ended.push(own);
        ended.iter().chain(&last_frame).for_each(Model::check_blocks);
        last_frame = ended;
        ring.flip();
    }
}

#[test]
fn both_ends_of_a_double_stack_match_the_model() {
    for (seed, bytes) in cases() {
        every_backing!(bytes, drive_double_stack, seed);
    }
}

#[test]
fn lanes_that_share_a_frame_match_the_model() {
    for (seed, bytes) in cases() {
        every_backing!(bytes, drive_lanes, seed);
    }
}

#[test]
fn stacks_with_scopes_and_markers_match_the_model() {
    for (seed, bytes) in cases() {
        every_backing!(bytes, drive_stack, seed);
    }
}

#[test]
fn frame_rings_match_the_model() {
    for (seed, bytes) in cases() {
        every_backing_or!(Buffer, bytes, drive_ring::<1>, seed);
        every_backing!(bytes, drive_ring::<2>, seed);
        every_backing_or!(Parent, bytes, drive_ring::<3>, seed);
    }
}
