//! The buffer in which a test's output is captured is no subsystem's leak.
#![cfg(all(feature = "call-sites", not(any(miri, target_family = "wasm"))))]

use std::fmt;
use std::sync::{Mutex, mpsc};

use engine_facade::{Engine, Frame, Subsystem, Warning};

use crate::{block, own_the_frames};

struct Printer<const KEEPS: usize>;

impl<const KEEPS: usize> fmt::Display for Printer<KEEPS> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        static KEPT: Mutex<Vec<u8>> = Mutex::new(Vec::new());
        if KEEPS != 0 {
            *KEPT.lock().unwrap() = block(KEEPS);
        }
        f.write_str("a line that a subsystem prints")
    }
}

impl<const KEEPS: usize> Subsystem<Frame> for Printer<KEEPS> {
    type Needs<'a> = ();

    fn update(&mut self, (): (), frame: &Frame) {
        println!("frame {}: {self}", frame.number());
    }
}

fn leaks<const KEEPS: usize>() -> Vec<usize> {
    let (_frames, (sender, leaks)) = (own_the_frames(), mpsc::channel());
    let game = Engine::builder().on_warning(move |warning| {
        if let Warning::Leak { bytes, .. } = warning {
            sender.send(*bytes).unwrap();
        }
    });
    let mut engine = game.add(|(), _| Ok(Printer::<KEEPS>)).start().unwrap();
    (0..100).for_each(|_| engine.run_frame());
    engine.stop().unwrap();
    leaks.iter().collect()
}

#[test]
fn a_subsystem_that_only_prints_has_no_leak() {
    assert_eq!(leaks::<0>(), Vec::<usize>::new());
}

#[test]
fn a_leak_inside_a_print_is_listed_without_the_captured_output() {
    assert_eq!(leaks::<1000>(), [1000]);
}
