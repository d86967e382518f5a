//! The same game on std's containers. It keeps its particles dense, and reuses its buffers each tick.

use std::collections::HashMap;
use std::mem;

// Keel's hasher, so that the comparison is not one of hash functions.
use engine_facade::collections::DefaultHashBuilder;
use rayon::prelude::*;

use super::Game;
use super::rules::grid::{self, Body};
use super::rules::level::{self, Emitter, Tile};
use super::rules::{self, Burst, Fate, Particle, Settings, Status};

struct Level {
    number: u64,
    tiles: Box<[Tile]>,
    emitters: Box<[Emitter]>,
}

impl Level {
    fn load(number: u64, settings: Settings) -> Self {
        let file = level::File { level: number, emitters: settings.emitters }.to_string();
        let records: Vec<_> = level::parse(&file).collect();
        let mut tiles = vec![level::EMPTY; grid::CELLS].into_boxed_slice();
        level::place_obstacles(&records, &mut tiles);
        Self { number, tiles, emitters: level::emitters(&records).collect() }
    }
}

#[derive(Default)]
struct Buffers {
    starts: Vec<u32>,
    sorted: Vec<Body<u32>>,
    bands: [Vec<[u32; 2]>; grid::BANDS],
    combos: HashMap<(u16, Tile), u64, DefaultHashBuilder>,
}

pub(crate) struct Twin {
    settings: Settings,
    frame: u64,
    tick: u64,
    level: Level,
    particles: Vec<Particle>,
    bursts: Vec<Burst>,
    points: Vec<u64>,
    totals: Vec<u64>,
    hud_hash: u64,
    buffers: Buffers,
}

impl Twin {
    pub(crate) fn new(settings: Settings) -> Self {
        Self {
            settings,
            frame: 0,
            tick: 0,
            level: Level::load(1, settings),
            particles: Vec::with_capacity(settings.max_particles()),
            bursts: Vec::new(),
            points: vec![0; settings.emitters.into()],
            totals: vec![0; settings.emitters.into()],
            hud_hash: 0,
            buffers: Buffers::default(),
        }
    }

    pub(crate) fn tick(&mut self) {
        self.tick += 1;
        self.update_level();
        self.update_particles();
        self.update_collisions();
        self.update_score();
    }

    fn update_level(&mut self) {
        let number = self.settings.level_at(self.tick);
        if number != self.level.number {
            self.level = Level::load(number, self.settings);
            self.points.fill(0);
        }
    }

    fn update_particles(&mut self) {
        let Self { particles, bursts, level, tick, .. } = self;
        bursts.drain(..).for_each(|burst| particles.extend(burst.sparks()));
        level.emitters.iter().for_each(|emitter| particles.extend(emitter.births(*tick)));

        let mut index = 0;
        while let Some(particle) = particles.get_mut(index) {
            match particle.step(&level.tiles) {
                Fate::Lives => {
                    index += 1;
                    continue;
                }
                Fate::Fades => {}
                Fate::Bursts(burst) => bursts.push(burst),
            }
            particles.swap_remove(index);
        }
    }

    fn update_collisions(&mut self) {
        let Buffers { starts, sorted, bands, .. } = &mut self.buffers;
        starts.clear();
        starts.resize(grid::STARTS, 0);
        sorted.resize(self.particles.len(), Body::default());
        let bodies = self.particles.iter().enumerate();
        let bodies =
            bodies.map(|(id, particle)| Body { id: id as u32, position: particle.position });
        grid::sort(bodies, starts, sorted);

        bands.par_iter_mut().enumerate().for_each(|(band, kept)| {
            // The bands' lengths share cache lines, so each task pushes to a local.
            let mut pairs = mem::take(kept);
            pairs.clear();
            grid::find_pairs(starts, sorted, band, |pair| pairs.push(pair));
            *kept = pairs;
        });
        bands.iter().flatten().for_each(|pair| {
            let pair = self.particles.get_disjoint_mut(pair.map(|id| id as usize));
            let [a, b] = pair.expect("a pair is two particles");
            a.repel(b);
        });
    }

    fn update_score(&mut self) {
        let combos = &mut self.buffers.combos;
        for burst in &self.bursts {
            *combos.entry((burst.emitter, burst.obstacle)).or_default() += 1;
        }
        for ((emitter, _), hits) in combos.drain() {
            let points = rules::combo_points(hits);
            self.points[usize::from(emitter)] += points;
            self.totals[usize::from(emitter)] += points;
        }
    }

    pub(crate) fn draw(&mut self) {
        self.frame += 1;
        let status = Status {
            tick: self.tick,
            level: self.level.number,
            particles: self.particles.len(),
            pairs: self.buffers.bands.iter().map(Vec::len).sum(),
            points: &self.points,
            totals: &self.totals,
        };
        let text = format!("frame {}, {status}", self.frame);
        self.hud_hash = rules::hash_text(self.hud_hash, &text);
    }
}

impl Game for Twin {
    fn run_frame(&mut self) {
        self.tick();
        self.draw();
    }

    fn level(&self) -> u64 {
        self.level.number
    }

    fn checksum(&self) -> u64 {
        rules::checksum(self.hud_hash, self.particles.iter())
    }
}
