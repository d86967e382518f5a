//! Subsystems that register themselves, for the test of self-registration across crates.
#![forbid(unsafe_code)]

use core_lifecycle::{Builder, Options, Subsystem, register};
use engine_facade::{EngineBuilder, Frame, Mem};

/// One of a family of subsystems with no needs.
#[derive(Debug)]
pub struct Part<const N: u8>;
impl<const N: u8> Subsystem for Part<N> {
    type Needs<'a> = ();
}

// The sorted order is neither the written order nor its reverse, which a linker might give.
mod second {
    use super::{Builder, Part, register};

    register!(|builder: Builder| builder.add(|()| Ok(Part::<3>)));
    register!(|builder: Builder| builder.add(|()| Ok(Part::<2>)));
}

mod third {
    use super::{Builder, Part, register};

    macro_rules! parts {
        ($($n:literal)*) => { $(register!(|builder: Builder| builder.add(|()| Ok(Part::<$n>)));)* };
    }
    parts!(5 6 4);
}

register!(|builder: Builder| builder.add(|()| Ok(Part::<1>)));

/// Keeps the memory that the engine gave it.
#[derive(Debug)]
pub struct Radio(pub Mem);
impl Subsystem<Frame> for Radio {
    type Needs<'a> = ();
}

register!(|engine: EngineBuilder| engine.add_parallel(Options::new(), |(), mem| Ok(Radio(mem))));
