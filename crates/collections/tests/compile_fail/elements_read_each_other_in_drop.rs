use std::cell::Cell;

use collections::array;

struct Peer<'a>(Cell<Option<&'a Peer<'a>>>);

impl Drop for Peer<'_> {
    fn drop(&mut self) {
        self.0.get().map(|other| other.0.get());
    }
}

fn main() {
    let peers = array![Peer(Cell::new(None)), Peer(Cell::new(None))];
    peers[1].0.set(Some(&peers[0])); //~ E0597
}
