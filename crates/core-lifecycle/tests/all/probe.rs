//! Subsystems that log each call, and fail or panic on request.

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::rc::Rc;

use core_lifecycle::{BoxedError, Builder, Options, Subsystem};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Call {
    Start,
    Update,
    Tick,
    Stop,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Fault {
    Error(Call),
    Panic(Call),
}

#[derive(Clone, Default)]
pub(crate) struct Log {
    calls: Rc<RefCell<Vec<(Call, &'static str)>>>,
    reports: Rc<RefCell<Vec<String>>>,
}

impl Log {
    pub(crate) fn of(&self, call: Call) -> Vec<&'static str> {
        self.calls.borrow().iter().filter(|entry| entry.0 == call).map(|entry| entry.1).collect()
    }

    /// What `on_stop_error` was told.
    pub(crate) fn reports(&self) -> Vec<String> {
        self.reports.borrow().clone()
    }

    pub(crate) fn builder(&self, registrations: &[Registration]) -> Builder {
        let reports = Rc::clone(&self.reports);
        let builder =
            Builder::new().on_stop_error(move |error| reports.borrow_mut().push(error.to_string()));
        registrations.iter().fold(
            builder,
            |builder, &Registration { kind, priority, optional, fault }| {
                let probe = Probe { name: kind.name, fault, log: self.clone() };
                let options = Options::new().priority(priority);
                (kind.add)(builder, if optional { options.optional() } else { options }, probe)
            },
        )
    }
}

#[derive(Clone)]
struct Probe {
    name: &'static str,
    fault: Option<Fault>,
    log: Log,
}

impl Probe {
    fn call(&self, call: Call) -> Result<(), BoxedError> {
        self.log.calls.borrow_mut().push((call, self.name));
        match self.fault {
            Some(Fault::Error(at)) if at == call => Err("broken".into()),
            // Unlike `panic!`, this skips the panic hook and its slow backtrace.
            Some(Fault::Panic(at)) if at == call => resume_unwind(Box::new(self.name)),
            _ => Ok(()),
        }
    }
}

/// The name of the probe whose panic came out of `run`, if one did.
pub(crate) fn panic_from(run: impl FnOnce()) -> Option<&'static str> {
    let payload = catch_unwind(AssertUnwindSafe(run)).err()?;
    Some(*payload.downcast().unwrap_or_else(|other| resume_unwind(other)))
}

/// A subsystem type, with its needs written out again for the model.
#[derive(Debug)]
pub(crate) struct Kind {
    pub(crate) name: &'static str,
    pub(crate) needs: &'static [&'static str],
    add: fn(Builder, Options, Probe) -> Builder,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Registration {
    pub(crate) kind: &'static Kind,
    pub(crate) priority: i32,
    pub(crate) optional: bool,
    pub(crate) fault: Option<Fault>,
}

impl Registration {
    pub(crate) fn priority(self, priority: i32) -> Self {
        Self { priority, ..self }
    }

    pub(crate) fn optional(self) -> Self {
        Self { optional: true, ..self }
    }

    pub(crate) fn with(self, fault: Fault) -> Self {
        Self { fault: Some(fault), ..self }
    }
}

macro_rules! probes {
    ($a:lifetime; $($CONSTANT:ident: $Type:ident needs $Needs:ty, $names:expr;)*) => {$(
        pub(crate) struct $Type(Probe);

        impl Subsystem for $Type {
            type Needs<$a> = $Needs;

            fn try_update(&mut self, _: Self::Needs<'_>, (): &()) -> Result<(), BoxedError> {
                self.0.call(Call::Update)
            }

            fn try_tick(&mut self, _: Self::Needs<'_>, (): &()) -> Result<(), BoxedError> {
                self.0.call(Call::Tick)
            }

            fn stop(self, _: Self::Needs<'_>) -> Result<(), BoxedError> {
                self.0.call(Call::Stop)
            }
        }

        pub(crate) const $CONSTANT: Registration = Registration {
            kind: &Kind {
                name: stringify!($Type),
                needs: &$names,
                add: |builder, options, probe| {
                    builder.add_with::<$Type>(options, move |_| {
                        probe.call(Call::Start).map(|()| $Type(probe.clone()))
                    })
                },
            },
            priority: 0,
            optional: false,
            fault: None,
        };
    )*};
}

probes! { 'a;
    DISK: Disk needs (), [];
    CLOCK: Clock needs (), [];
    INPUT: Input needs (), [];
    ASSETS: Assets needs &'a mut Disk, ["Disk"];
    AUDIO: Audio needs (Option<&'a Assets>, Option<&'a mut Clock>), ["Assets", "Clock"];
    NET: Net needs Option<&'a Clock>, ["Clock"];
    UI: Ui needs (Option<&'a mut Audio>, Option<&'a Net>, Option<&'a Input>), ["Audio", "Net", "Input"];
    HEN: Hen needs (&'a Disk, &'a Egg), ["Disk", "Egg"];
    EGG: Egg needs &'a Nest, ["Nest"];
    NEST: Nest needs Option<&'a Hen>, ["Hen"];
    FARM: Farm needs &'a Hen, ["Hen"];
    MIRROR: Mirror needs &'a Mirror, ["Mirror"];
    GREEDY: Greedy needs (&'a Disk, Option<&'a mut Disk>), ["Disk"];
    HASTY: Hasty needs (&'a mut Disk, &'a Disk), ["Disk"];
}
