//! Subsystems that run closures.

use engine_facade::{BoxedError, EngineBuilder, Frame, Subsystem};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Call {
    Tick,
    Update,
}

type Body = dyn FnMut(Call, &Frame) -> Result<(), BoxedError>;

/// `N` tells several apart.
pub(crate) struct Script<const N: usize>(Box<Body>);

impl<const N: usize> Subsystem<Frame> for Script<N> {
    type Needs<'a> = ();

    fn try_tick(&mut self, (): (), frame: &Frame) -> Result<(), BoxedError> {
        self.0(Call::Tick, frame)
    }

    fn try_update(&mut self, (): (), frame: &Frame) -> Result<(), BoxedError> {
        self.0(Call::Update, frame)
    }
}

pub(crate) trait Scripted: Sized {
    fn try_script<const N: usize>(
        self,
        body: impl FnMut(Call, &Frame) -> Result<(), BoxedError> + Clone + 'static,
    ) -> Self;

    fn script(self, mut body: impl FnMut(Call, &Frame) + Clone + 'static) -> Self {
        self.try_script::<0>(move |call, frame| {
            body(call, frame);
            Ok(())
        })
    }
}

impl Scripted for EngineBuilder {
    fn try_script<const N: usize>(
        self,
        body: impl FnMut(Call, &Frame) -> Result<(), BoxedError> + Clone + 'static,
    ) -> Self {
        self.add::<Script<N>>(move |(), _| Ok(Script(Box::new(body.clone()))))
    }
}
