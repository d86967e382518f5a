//! Generated streaming workloads. Each has another shape than the others and than the games' traces,
//! so a policy that fits one of them in particular shows on the rest.

use std::collections::VecDeque;

use fastrand::Rng;

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;
/// The most bytes that are live at once.
pub(super) const BUDGET: usize = 128 * MIB;

#[derive(Clone, Copy, Debug)]
pub(super) enum Event {
    /// Loads a block of this size. Blocks are numbered in the order of their loads.
    Load(usize),
    Free(usize),
    EndFrame,
}

/// Which blocks are freed when a load would exceed the budget.
#[derive(Clone, Copy, Debug)]
enum Victim {
    Oldest,
    Any,
    /// The blocks of one burst, picked at random.
    Burst,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Shape {
    pub(super) name: &'static str,
    size: fn(&mut Rng) -> usize,
    victim: Victim,
    /// A burst has up to this many frames,
    burst: usize,
    /// each with up to this many loads,
    loads: usize,
    /// and is followed by up to this many frames with none.
    gap: usize,
}

/// Every doubling from `least` to `most` is equally likely.
fn spread(rng: &mut Rng, least: usize, most: usize) -> usize {
    (least as f64 * (most as f64 / least as f64).powf(rng.f64())) as usize
}

#[rustfmt::skip]
pub(super) static SHAPES: [Shape; 6] = [
    Shape { name: "cache", size: |rng| spread(rng, 4 * KIB, 4 * MIB), victim: Victim::Any, burst: 1, loads: 2, gap: 4 },
    Shape { name: "corridor", size: |rng| spread(rng, KIB, 6 * MIB), victim: Victim::Oldest, burst: 4, loads: 12, gap: 60 },
    Shape { name: "rooms", size: |rng| spread(rng, KIB, 2 * MIB), victim: Victim::Burst, burst: 6, loads: 30, gap: 300 },
    Shape { name: "textures", size: |rng| ((16 * KIB) << rng.u32(..9)) / 3 * 4, victim: Victim::Any, burst: 3, loads: 4, gap: 30 },
    Shape { name: "chunks", size: |rng| rng.usize(20 * KIB..200 * KIB), victim: Victim::Any, burst: 20, loads: 8, gap: 10 },
    Shape { name: "rare giants", size: |rng| if rng.u32(..300) == 0 { rng.usize(4 * MIB..10 * MIB) } else { spread(rng, KIB, 512 * KIB) }, victim: Victim::Any, burst: 8, loads: 10, gap: 10 },
];

impl Shape {
    /// Events that load this many `bytes` in all.
    pub(super) fn generate(self, rng: &mut Rng, bytes: usize) -> Vec<Event> {
        // Each live block's number, size and burst, oldest first.
        let mut live = VecDeque::<[usize; 3]>::new();
        let (mut events, mut blocks, mut used, mut loaded) = (Vec::new(), 0, 0, 0);
        for burst in 0.. {
            for _ in 0..rng.usize(1..=self.burst) {
                for _ in 0..rng.usize(1..=self.loads) {
                    let size = (self.size)(rng).next_multiple_of(16);
                    while used + size > BUDGET {
                        let at = rng.usize(..live.len());
                        let victims = match self.victim {
                            Victim::Oldest => 0..1,
                            Victim::Any => at..at + 1,
                            Victim::Burst => {
                                let first_of = |burst| live.partition_point(|it| it[2] < burst);
                                first_of(live[at][2])..first_of(live[at][2] + 1)
                            }
                        };
                        for [block, size, _] in live.drain(victims) {
                            events.push(Event::Free(block));
                            used -= size;
                        }
                    }
                    events.push(Event::Load(size));
                    live.push_back([blocks, size, burst]);
                    (blocks, used, loaded) = (blocks + 1, used + size, loaded + size);
                }
                events.push(Event::EndFrame);
            }
            events.extend((0..rng.usize(..=self.gap)).map(|_| Event::EndFrame));
            if loaded >= bytes {
                break;
            }
        }
        events
    }
}
