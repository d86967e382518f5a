//! `Rollback` beside a ring of slotmaps that are saved and restored with `clone_from`.
//!
//! One turn plays and saves 8 ticks, goes back to before the first, and plays and saves them again.

use std::hint::black_box;

use mem_alloc::{Key, Pool, Rollback};
use slotmap::{DefaultKey, SlotMap};

use crate::board::{Case, Row, Timed, rng};

const VALUES: usize = 100_000;
const BACK: u64 = 8;
/// Going back 8 ticks takes the save from before them too.
const SAVES: usize = BACK as usize + 1;

type Value = [u64; 8];

pub(super) fn rows() -> Vec<Row> {
    let case = |name, changes: Changes| {
        Case::new(name)
            .keel("Rollback", move || play::<Rollback<Value>>(changes))
            .peer("slotmap", move || play::<Ring<SlotMap<DefaultKey, Value>>>(changes))
            .shown("Pool, clone_from", move || play::<Ring<Pool<Value>>>(changes))
    };
    vec![
        Row::new("rollback-few", 10.0)
            .case(case("a random 2% of 100,000 changed a tick", Changes::Few)),
        Row::new("rollback-all", 0.9)
            .case(case("100,000 changed by iterating", Changes::AllInALoop))
            .case(case("100,000 changed by their keys", Changes::AllByKey)),
    ]
}

#[derive(Clone, Copy)]
enum Changes {
    Few,
    AllInALoop,
    AllByKey,
}

fn play<W: World>(changes: Changes) -> Timed {
    let (mut world, mut keys) = W::filled();
    let mut rng = rng();
    let by_tick = Vec::from_iter((0..BACK).map(|_| match changes {
        Changes::Few => {
            rng.shuffle(&mut keys);
            keys[..VALUES / 50].to_vec()
        }
        Changes::AllInALoop | Changes::AllByKey => Vec::new(),
    }));
    let mut start = 0;
    world.save(start);
    Timed::new(2 * BACK as usize, move || {
        for is_replay in [false, true] {
            if is_replay {
                world.restore(start);
            }
            for (tick, few) in (start + 1..).zip(&by_tick) {
                let change = |value: &mut Value| value[0] = value[0].wrapping_add(tick);
                match changes {
                    Changes::Few => few.iter().for_each(|&key| change(world.get_mut(key))),
                    Changes::AllInALoop => world.values_mut().for_each(change),
                    Changes::AllByKey => keys.iter().for_each(|&key| change(world.get_mut(key))),
                }
                black_box(&mut world).save(tick);
            }
        }
        start += BACK;
    })
}

trait World: Sized + 'static {
    type Key: Copy;

    fn filled() -> (Self, Vec<Self::Key>);
    fn get_mut(&mut self, key: Self::Key) -> &mut Value;
    fn values_mut(&mut self) -> impl Iterator<Item = &mut Value>;
    fn save(&mut self, tick: u64);
    fn restore(&mut self, tick: u64);
}

fn fill<K>(mut insert: impl FnMut(Value) -> K) -> Vec<K> {
    (0..VALUES as u64).map(|number| insert([number; 8])).collect()
}

impl World for Rollback<Value> {
    type Key = Key<Value>;

    fn filled() -> (Self, Vec<Key<Value>>) {
        let mut pool = Pool::with_capacity(VALUES);
        let keys = fill(|value| pool.insert(value));
        (Self::new(pool, SAVES), keys)
    }

    #[inline(always)]
    fn get_mut(&mut self, key: Key<Value>) -> &mut Value {
        &mut self[key]
    }

    #[inline(always)]
    fn values_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        Self::values_mut(self)
    }

    fn save(&mut self, tick: u64) {
        Self::save(self, tick);
    }

    fn restore(&mut self, tick: u64) {
        Self::restore(self, tick).expect("the tick is in the history");
    }
}

/// The present state, and a whole copy of it for each save.
struct Ring<S> {
    present: S,
    saves: [S; SAVES],
}

macro_rules! ring {
    ($store:ty, $key:ty) => {
        impl World for Ring<$store> {
            type Key = $key;

            fn filled() -> (Self, Vec<$key>) {
                let mut present = <$store>::with_capacity(VALUES);
                let keys = fill(|value| present.insert(value));
                (Self { saves: std::array::from_fn(|_| present.clone()), present }, keys)
            }

            #[inline(always)]
            fn get_mut(&mut self, key: $key) -> &mut Value {
                &mut self.present[key]
            }

            #[inline(always)]
            fn values_mut(&mut self) -> impl Iterator<Item = &mut Value> {
                self.present.values_mut()
            }

            fn save(&mut self, tick: u64) {
                self.saves[tick as usize % SAVES].clone_from(&self.present);
            }

            fn restore(&mut self, tick: u64) {
                self.present.clone_from(&self.saves[tick as usize % SAVES]);
            }
        }
    };
}

ring!(SlotMap<DefaultKey, Value>, DefaultKey);
ring!(Pool<Value>, Key<Value>);
