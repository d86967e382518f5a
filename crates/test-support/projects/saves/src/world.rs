//! A game's state in each format: its stored shapes, and that it follows from the calls alone.

use engine_facade::{Level, Mem};
use mem_alloc::{Key, Parent, Pool};
use mem_defrag::{Budget, PlainHandle, PlainHeap};
use serde::{Deserialize, Serialize};

use crate::any_input::Format;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Unit {
    target: Option<Key<Unit>>,
    path: PlainHandle<i16>,
}

#[derive(Serialize, Deserialize)]
struct World {
    units: Pool<Unit>,
    paths: PlainHeap<i16>,
    selected: Key<Unit>,
}

impl World {
    /// The stored files were written from this, so it must not change.
    fn played() -> Self {
        let (mut units, mut paths) = (Pool::with_capacity(10), PlainHeap::with_capacity(1024));
        let path = paths.alloc_slice(&[]);
        (0..7).for_each(|_| _ = units.insert(Unit { target: None, path }));
        units.clear();
        let selected = units.insert(Unit { target: None, path });
        let mut world = Self { units, paths, selected };
        let keys = [1, 2, 3, 4].map(|steps| world.spawn(steps));
        [2, 0].into_iter().for_each(|at| world.kill(keys[at]));
        world
    }

    fn spawn(&mut self, steps: usize) -> Key<Unit> {
        let path = self.paths.alloc_filled(steps, -(steps as i16));
        self.selected = self.units.insert(Unit { target: Some(self.selected), path });
        self.selected
    }

    fn kill(&mut self, unit: Key<Unit>) {
        self.paths.free(self.units.remove(unit).unwrap().path).unwrap();
    }
}

fn stored(format: Format) -> &'static [u8] {
    match format {
        Format::Json => include_bytes!("../stored/world.json"),
        Format::Postcard => include_bytes!("../stored/world.postcard"),
        Format::Ron => include_bytes!("../stored/world.ron"),
    }
}

#[test]
fn the_same_calls_write_the_stored_bytes_whatever_else_the_process_did() {
    for format in Format::ALL {
        let mut world = World::played();
        assert_eq!(format.write(&world), stored(format), "{format:?}");
        world.units.trim(usize::MAX);
        world.units.prefault(usize::MAX).unwrap();
        world.paths.defragment(Budget::bytes(4096));
        assert_eq!(format.write(&world), stored(format), "{format:?}");
    }
}

#[test]
fn a_stored_save_of_another_process_plays_on_as_the_game_that_wrote_it() {
    for format in Format::ALL {
        let (mut world, mut loaded) =
            (World::played(), format.read::<World>(stored(format)).unwrap());
        assert_eq!((loaded.units.capacity(), loaded.paths.stats().capacity), (10, 1024));
        let last = &loaded.units[loaded.selected];
        assert_eq!(
            (&loaded.paths[last.path], loaded.units.get(last.target.unwrap())),
            (&[-4; 4][..], None)
        );
        for steps in 0..7 {
            assert_eq!(loaded.spawn(steps), world.spawn(steps));
        }
        assert!(loaded.units.iter().eq(&world.units));
        assert_eq!(format.write(&loaded), format.write(&world));
    }
}

#[test]
fn the_fields_may_come_in_any_order_and_inside_a_flattened_struct() {
    #[derive(Deserialize)]
    struct Outer {
        #[serde(flatten)]
        world: World,
    }
    let sorted: serde_json::Value = Format::Json.read(stored(Format::Json)).unwrap();
    let outer: Outer = Format::Json.read(&Format::Json.write(&sorted)).unwrap();
    assert_eq!(Format::Json.write(&outer.world), stored(Format::Json));
}

#[test]
fn a_pool_that_grew_in_one_level_is_loaded_into_another_and_grows_there() {
    let [mut first, mut second] = [(); 2].map(|()| Level::with_capacity(1 << 16));
    let (mut pool, mut reserved) = (Pool::new_in(first.mem("Monsters")), Pool::new());
    let keys =
        Vec::from_iter((0..100u32).map(|health| (pool.insert(health), reserved.insert(health)).0));
    let saved = Format::Postcard.write(&pool);
    assert_eq!(saved, Format::Postcard.write(&reserved));

    let mem = second.mem("Monsters");
    let mut loaded: Pool<u32, Parent<Mem>> = mem.scope(|| Format::Postcard.read(&saved)).unwrap();
    assert_eq!(loaded.capacity(), pool.capacity());
    assert!((100..500).all(|health| loaded.insert(health) == pool.insert(health)));
    assert!(keys.iter().all(|&key| loaded[key] == pool[key]));
    assert!(mem.usage().live >= 500 * 4 && second.unload().is_err());
    drop((pool, loaded, mem));
    assert_eq!((first.unload(), second.unload()), (Ok(()), Ok(())));
}
