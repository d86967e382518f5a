//! The wrappers that `Options::around` puts around each call of a subsystem, such as a memory tag
//! or a profiler's zone.

use alloc::sync::Arc;
use core::fmt;

type Wrap = dyn Fn(&mut dyn FnMut()) + Send + Sync;

#[derive(Clone, Default)]
pub(crate) struct Around(Option<Arc<Wrap>>);

impl Around {
    pub(crate) const NOTHING: Self = Self(None);

    pub(crate) fn inside(self, outer: impl Fn(&mut dyn FnMut()) + Send + Sync + 'static) -> Self {
        Self(Some(match self.0 {
            None => Arc::new(outer),
            Some(inner) => Arc::new(move |call| outer(&mut || inner(call))),
        }))
    }

    #[inline]
    pub(crate) fn call<R>(&self, call: impl FnOnce() -> R) -> R {
        const ONCE: &str = "a wrapper from `Options::around` must call its argument once";
        let Some(wrap) = &self.0 else { return call() };
        let (mut call, mut result) = (Some(call), None);
        wrap(&mut || result = Some(call.take().expect(ONCE)()));
        result.expect(ONCE)
    }
}

impl fmt::Debug for Around {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.0.is_some() { "a wrapper" } else { "nothing" })
    }
}
