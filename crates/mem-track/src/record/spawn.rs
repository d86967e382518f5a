//! Starting a thread in a way that keeps no library loaded.
//!
//! Invariant:
//! 1. A thread that `on_passing_thread` starts has its job to itself, and is joined before the job
//!    is used again.

use std::io;
use std::thread::{Builder, JoinHandle};

/// Starts a thread. std's `spawn` leaves a thread local with a destructor on the thread that calls
/// it, and glibc keeps a library loaded until that has run. So there a library calls `spawn` on a
/// thread that ends at once.
pub(super) fn spawn<R: Send + 'static>(
    builder: Builder,
    work: impl FnOnce() -> R + Send + 'static,
) -> io::Result<JoinHandle<R>> {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    if !mem_alloc::internal::is_in_executable() {
        let (mut unstarted, mut started) = (Some((builder, work)), None);
        on_passing_thread(&mut || {
            let spawn = |(builder, work): (Builder, _)| builder.spawn(work);
            started = crate::current::as_tools(|| unstarted.take().map(spawn));
        })?;
        return started.expect("the job has run");
    }
    builder.spawn(work)
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn on_passing_thread(mut job: &mut (dyn FnMut() + Send)) -> io::Result<()> {
    use std::ffi::{c_int, c_void};
    use std::os::unix::thread::RawPthread;
    use std::ptr;

    type Start = unsafe extern "C" fn(*mut c_void) -> *mut c_void;
    unsafe extern "C" {
        fn pthread_create(id: *mut RawPthread, _: *const c_void, _: Start, _: *mut c_void)
        -> c_int;
        fn pthread_join(id: RawPthread, result: *mut *mut c_void) -> c_int;
    }

    unsafe extern "C" fn start(job: *mut c_void) -> *mut c_void {
        // SAFETY: invariant 1.
        unsafe { (*job.cast::<&mut (dyn FnMut() + Send)>())() };
        ptr::null_mut()
    }

    let mut id = 0;
    // SAFETY: the attributes and the result may be null, and the join keeps invariant 1.
    unsafe {
        match pthread_create(&raw mut id, ptr::null(), start, (&raw mut job).cast()) {
            0 => pthread_join(id, ptr::null_mut()),
            error => return Err(io::Error::from_raw_os_error(error)),
        };
    }
    Ok(())
}
