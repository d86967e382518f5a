//! Threads that load assets into a cache while the game goes on. The demo uses this file too.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};
use std::thread::{Builder, JoinHandle};
use std::time::Duration;

use engine_facade::mem_defrag::HeapArc;

/// Loads one asset, and adds the keys of those that it evicts to the list.
type Load<K> = dyn Fn(&K, &mut Vec<K>) -> io::Result<HeapArc<[u8]>> + Send + Sync;

/// How a load ended.
pub(crate) struct Arrival<K> {
    pub(crate) key: K,
    /// It holds the asset, which so cannot be evicted before the game has seen it.
    pub(crate) asset: io::Result<HeapArc<[u8]>>,
    /// The assets that made room for it.
    pub(crate) evicted: Vec<K>,
}

pub(crate) struct Loaders<K> {
    load: Arc<Load<K>>,
    /// `None` if there are no threads, or they are to stop.
    requests: Option<Sender<K>>,
    arrivals: (Sender<Arrival<K>>, Receiver<Arrival<K>>),
    threads: Vec<JoinHandle<()>>,
    pending: usize,
}

fn serve<K>(load: &Load<K>, key: K, arrivals: &Sender<Arrival<K>>) {
    let mut evicted = Vec::new();
    // The game would wait for ever for a load that never arrives.
    let asset = catch_unwind(AssertUnwindSafe(|| load(&key, &mut evicted)))
        .unwrap_or_else(|_| Err(io::Error::other("the loader panicked")));
    arrivals.send(Arrival { key, asset, evicted }).expect("the receiver outlives the threads");
}

impl<K: Send + 'static> Loaders<K> {
    /// With no threads, each request is loaded at once, so that every run is the same.
    pub(crate) fn start(
        threads: usize,
        load: impl Fn(&K, &mut Vec<K>) -> io::Result<HeapArc<[u8]>> + Send + Sync + 'static,
    ) -> io::Result<Self> {
        let ((requests, queue), (arrived, arrivals)) = (channel(), channel());
        let queue = Arc::new(Mutex::new(queue));
        let mut loaders = Self {
            load: Arc::new(load),
            requests: (threads != 0).then_some(requests),
            arrivals: (arrived, arrivals),
            threads: Vec::new(),
            pending: 0,
        };
        for _ in 0..threads {
            let (load, arrived) = (loaders.load.clone(), loaders.arrivals.0.clone());
            let queue = queue.clone();
            let next = move || queue.lock().ok()?.recv().ok();
            loaders.threads.push(Builder::new().name("loader".into()).spawn(move || {
                std::iter::from_fn(next).for_each(|key| serve(&*load, key, &arrived));
            })?);
        }
        Ok(loaders)
    }

    pub(crate) fn request(&mut self, key: K) {
        self.pending += 1;
        match &self.requests {
            Some(requests) => requests.send(key).expect("a loader is running"),
            None => serve(&*self.load, key, &self.arrivals.0),
        }
    }

    /// How many requests have not been seen to arrive.
    pub(crate) fn pending(&self) -> usize {
        self.pending
    }

    /// The next load that has ended, or that ends within `patience`.
    pub(crate) fn next_arrival(&mut self, patience: Duration) -> Option<Arrival<K>> {
        let arrivals = &self.arrivals.1;
        let arrival = match arrivals.try_recv() {
            Ok(arrival) => arrival,
            Err(_) if self.pending == 0 || patience.is_zero() => return None,
            Err(_) => arrivals.recv_timeout(patience).ok()?,
        };
        self.pending -= 1;
        Some(arrival)
    }
}

/// Waits for the loads that were asked for.
impl<K> Drop for Loaders<K> {
    fn drop(&mut self) {
        self.requests = None;
        self.threads.drain(..).for_each(|thread| _ = thread.join());
    }
}
