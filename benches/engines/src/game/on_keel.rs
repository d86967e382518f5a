//! A frame's data lives in a ring of frame allocators, which is a resource.

use std::fmt::Write;
use std::time::Duration;

use bevy_ecs::prelude::*;
use engine_facade::collections::{self, Array};
use engine_facade::mem_alloc::{FrameRef, FrameRing, SyncFrameRing};
use engine_facade::{GlobalHeap, Tag};

use super::physics::{Body, Physics};
use super::rules::{self, Drone, Enemy, Hit, Outcome, Sprite};
use super::{Overlap, Phase, Remark};

#[derive(Resource)]
struct Memory {
    frames: SyncFrameRing<2>,
    physics: Tag,
}

#[derive(Component, Default)]
struct Seen {
    now: Option<FrameRef<[Enemy]>>,
    before: Option<FrameRef<[Enemy]>>,
}

#[derive(Component, Default)]
struct Label(Option<FrameRef<str>>);

#[derive(Resource, Default)]
struct Hits(Option<FrameRef<[Hit]>>);

#[derive(Resource, Default)]
struct DrawList(Option<FrameRef<[Sprite]>>);

/// Adds this version's resources and systems.
pub fn install(world: &mut World, schedule: &mut Schedule) -> Remark {
    let frames = FrameRing::with_capacity(16 << 20).named("frame").into_sync();
    world.insert_resource(Memory { frames, physics: Tag::new("physics") });
    world.init_resource::<Hits>();
    world.init_resource::<DrawList>();
    world.register_required_components::<Drone, Seen>();
    world.register_required_components::<Drone, Label>();
    schedule.add_systems((
        simulate.in_set(Phase::Simulate),
        (sense, label, judge, list_sprites).in_set(Phase::Look),
        (steer, (wound, present).chain()).in_set(Phase::Act),
        end_frame.in_set(Phase::End),
    ));
    remark
}

fn simulate(memory: Res<Memory>, mut physics: ResMut<Physics>) {
    memory.physics.scope(|| physics.step());
}

fn sense(
    (memory, physics, overlap): (Res<Memory>, Res<Physics>, Res<Overlap>),
    drones: Query<&Drone>,
    mut watchers: Query<(&Drone, &Body, &mut Seen)>,
) {
    let _running = overlap.enter();
    watchers.par_iter_mut().for_each_init(
        || memory.frames.lane(),
        |lane, (drone, &body, mut seen)| {
            let mut enemies = Array::new_in(&*lane);
            drone.find_enemies(body, &physics, &drones, &mut enemies);
            enemies.sort_unstable_by(Enemy::nearest_first);
            seen.before = seen.now.replace(enemies.freeze());
        },
    );
}

fn label(memory: Res<Memory>, overlap: Res<Overlap>, mut drones: Query<(&Drone, &mut Label)>) {
    let _running = overlap.enter();
    let lane = memory.frames.lane();
    for (drone, mut label) in &mut drones {
        let mut text = collections::String::new_in(&lane);
        write!(text, "{drone}").expect("a label fits the frame");
        label.0 = Some(text.freeze());
    }
}

fn judge(
    (memory, physics, overlap): (Res<Memory>, Res<Physics>, Res<Overlap>),
    drones: Query<&Drone>,
    mut hits: ResMut<Hits>,
) {
    let _running = overlap.enter();
    let lane = memory.frames.lane();
    hits.0 = Some(Array::from_iter_in(rules::hits(&physics, &drones), &lane).freeze());
}

fn list_sprites(
    (memory, physics, overlap): (Res<Memory>, Res<Physics>, Res<Overlap>),
    bodies: Query<&Body>,
    mut list: ResMut<DrawList>,
) {
    let _running = overlap.enter();
    let lane = memory.frames.lane();
    let mut sprites = Array::from_iter_in(rules::sprites(&physics, &bodies), &lane);
    sprites.sort_unstable_by(Sprite::back_to_front);
    list.0 = Some(sprites.freeze());
}

fn steer(memory: Res<Memory>, mut physics: ResMut<Physics>, drones: Query<(&Body, &Seen)>) {
    let read = |kept: Option<_>| kept.and_then(|kept| memory.frames.get(kept)).unwrap_or_default();
    for (&body, seen) in &drones {
        rules::steer(&mut physics, body, read(seen.now), read(seen.before));
    }
}

fn wound(
    (memory, hits): (Res<Memory>, Res<Hits>),
    mut drones: Query<&mut Drone>,
    mut outcome: ResMut<Outcome>,
) {
    let hits = hits.0.and_then(|kept| memory.frames.get(kept));
    rules::wound(hits.unwrap_or_default(), &mut drones, &mut outcome);
}

fn present(
    (memory, list): (Res<Memory>, Res<DrawList>),
    labels: Query<&Label>,
    mut outcome: ResMut<Outcome>,
) {
    let sprites = list.0.and_then(|kept| memory.frames.get(kept));
    let labels = labels.iter().filter_map(|label| memory.frames.get(label.0?));
    outcome.present(sprites.unwrap_or_default(), labels);
}

fn end_frame(mut memory: ResMut<Memory>) {
    memory.frames.flip();
    engine_facade::end_frame(|warning| eprintln!("{warning}"));
}

/// Spends the time between two frames on upkeep.
pub fn idle(time_left: Duration) {
    GlobalHeap::new().idle(time_left);
}

fn remark(world: &World) -> String {
    let memory = world.resource::<Memory>();
    let tags = [memory.physics, Tag::UNTAGGED].into_iter().filter(|tag| tag.usage().calls > 0);
    tags.fold(format!("largest frame {} KiB", memory.frames.stats().peak >> 10), |text, tag| {
        let (name, usage) = (tag.name(), tag.usage());
        format!("{text}; {name}: {} heap calls, peak {} KiB", usage.calls, usage.peak >> 10)
    })
}
