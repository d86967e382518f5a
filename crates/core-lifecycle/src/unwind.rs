//! Catches a subsystem's panic, so that the others can stop in order before it goes on. Without
//! `std` a panic cannot be caught. These calls then let it pass, and drop guards finish the
//! shut-down.

use crate::BoxedError;

/// The first panic of a shut-down.
#[derive(Default)]
pub(crate) struct HeldPanic {
    #[cfg(feature = "std")]
    payload: Option<alloc::boxed::Box<dyn core::any::Any + Send>>,
}

/// A panic's message, as an error.
#[cfg(feature = "std")]
pub(crate) fn panic_error(payload: &(dyn core::any::Any + Send)) -> BoxedError {
    let message = (payload.downcast_ref::<&str>().copied())
        .or_else(|| payload.downcast_ref::<alloc::string::String>().map(|text| &**text))
        .unwrap_or("no message");
    alloc::format!("panicked: {message}").into()
}

#[cfg(feature = "std")]
impl HeldPanic {
    /// Runs `stop`, and turns its panic into an error.
    pub(crate) fn catch(
        &mut self,
        stop: impl FnOnce() -> Result<(), BoxedError>,
    ) -> Result<(), BoxedError> {
        // What the panic left half done is seen only by later stops, as in any unwinding.
        std::panic::catch_unwind(core::panic::AssertUnwindSafe(stop)).unwrap_or_else(|payload| {
            let error = panic_error(&*payload);
            self.payload.get_or_insert(payload);
            Err(error)
        })
    }

    /// Lets the panic go on, unless another is under way: two would abort the process.
    pub(crate) fn resume(self) {
        if let Some(payload) = self.payload
            && !std::thread::panicking()
        {
            std::panic::resume_unwind(payload);
        }
    }
}

#[cfg(not(feature = "std"))]
impl HeldPanic {
    pub(crate) fn catch(
        &mut self,
        stop: impl FnOnce() -> Result<(), BoxedError>,
    ) -> Result<(), BoxedError> {
        stop()
    }

    pub(crate) fn resume(self) {}
}
