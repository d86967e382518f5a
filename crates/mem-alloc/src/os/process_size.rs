//! How much of the process is in memory, as the system counts it.
//!
//! Invariant:
//! 1. The system fills a local struct of integers, for which zeroes are a valid value.

/// In bytes.
#[derive(Clone, Copy, Debug)]
pub struct ProcessSize {
    /// All that is in memory.
    pub resident: usize,
    /// The part of that which is code and other mapped files, or 0 if the system does not tell.
    pub files: usize,
}

/// `None` where the system does not tell. It makes no heap call.
#[must_use]
pub fn process_size() -> Option<ProcessSize> {
    cfg_select! {
        all(any(target_os = "linux", target_os = "android"), not(miri)) => {
            use std::io::Read;

            // Seven numbers of pages, of which the second is the resident ones and the third files'.
            let mut text = [0; 160];
            let len = std::fs::File::open("/proc/self/statm").ok()?.read(&mut text).ok()?;
            let mut pages = str::from_utf8(&text[..len]).ok()?.split(' ').skip(1);
            let mut next = || pages.next()?.parse::<usize>().ok()?.checked_mul(super::page_size());
            Some(ProcessSize { resident: next()?, files: next()? })
        }
        all(target_os = "macos", not(miri)) => {
            let size = size_of::<libc::proc_taskinfo>() as libc::c_int;
            // SAFETY: invariant 1, and `size` is that of the struct.
            let (written, task) = unsafe {
                let mut task: libc::proc_taskinfo = core::mem::zeroed();
                let place = (&raw mut task).cast();
                (libc::proc_pidinfo(libc::getpid(), libc::PROC_PIDTASKINFO, 0, place, size), task)
            };
            let resident = task.pti_resident_size as usize;
            (written == size).then_some(ProcessSize { resident, files: 0 })
        }
        all(page_layer, windows, not(miri)) => {
            let resident = super::page_faults::memory_counters()?.WorkingSetSize;
            Some(ProcessSize { resident, files: 0 })
        }
        _ => { None }
    }
}
