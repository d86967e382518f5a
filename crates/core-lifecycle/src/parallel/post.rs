//! A channel whose reader waits by parking.
//!
//! `Receiver::recv` waits under a lock inside std. ThreadSanitizer cannot see that lock unless std
//! is rebuilt, so it would report false races in every program that starts in parallel.

use std::sync::mpsc::{Receiver, Sender, TryRecvError};
use std::thread::{self, Thread};

/// The sending end.
pub(super) struct Post<T> {
    // Fields drop in this order: the reader wakes to find the channel closed.
    sender: Sender<T>,
    reader: WakeOnDrop,
}

struct WakeOnDrop(Thread);

impl Drop for WakeOnDrop {
    fn drop(&mut self) {
        self.0.unpark();
    }
}

impl<T> Post<T> {
    pub(super) fn new(sender: Sender<T>, reader: Thread) -> Self {
        Self { sender, reader: WakeOnDrop(reader) }
    }

    pub(super) fn send(&self, message: T) {
        self.sender.send(message).expect("a reader stays while there is work under way");
        self.reader.0.unpark();
    }
}

impl<T> Clone for Post<T> {
    fn clone(&self) -> Self {
        Self::new(self.sender.clone(), self.reader.0.clone())
    }
}

/// Waits for the next message, or until every [`Post`] is gone.
pub(super) fn receive<T>(receiver: &Receiver<T>) -> Option<T> {
    loop {
        match receiver.try_recv() {
            Err(TryRecvError::Empty) => thread::park(),
            result => return result.ok(),
        }
    }
}
