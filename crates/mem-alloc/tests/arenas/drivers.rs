//! The model test. Each driver mixes its arena's own calls into the model's.

use mem_alloc::{Backing, FrameRing, Scope, Stack};

use crate::every::every_backing;
use crate::model::{Model, impl_subject};

impl_subject!([B: Backing] Stack<B>);
impl_subject!([] Scope<'_, '_>);
impl_subject!([const N: usize, B: Backing] FrameRing<N, B>);

const ROUNDS: usize = if cfg!(miri) { 6 } else { 100 };

/// Seeds, each with a backing's size. The largest takes several steps to commit.
fn cases() -> impl Iterator<Item = (u64, usize)> {
    let (sizes, count): (&[usize], _) =
        if cfg!(miri) { (&[0, 301], 2) } else { (&[0, 1, 13, 64, 301, 4096, 20_001, 700_003], 48) };
    // Shown if the test fails.
    (0..count).zip(sizes.iter().copied().cycle()).inspect(|case| println!("seed, size: {case:?}"))
}

fn drive_scope(scope: &mut Scope<'_, '_>, model: &mut Model) {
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

#[test]
fn stacks_with_scopes_and_markers_match_the_model() {
    for (seed, bytes) in cases() {
        every_backing!(bytes, drive_stack, seed);
    }
}

#[test]
fn frame_rings_match_the_model() {
    for (seed, bytes) in cases() {
        every_backing!(bytes, drive_ring::<1>, seed);
        every_backing!(bytes, drive_ring::<2>, seed);
        every_backing!(bytes, drive_ring::<3>, seed);
    }
}
