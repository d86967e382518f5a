//! The system's count of page faults.
//!
//! Invariants:
//! 1. The system fills a local struct of integers, for which zeroes are a valid value.

/// The page faults of all the process's threads so far, or `None` where the system does not count
/// them. It is one system call. The count wraps, so take differences with `wrapping_sub`.
#[must_use]
pub fn page_faults() -> Option<u32> {
    cfg_select! {
        all(page_layer, unix, not(miri)) => {
            // SAFETY: invariant 1.
            let (status, usage) = unsafe {
                let mut usage: libc::rusage = core::mem::zeroed();
                (libc::getrusage(libc::RUSAGE_SELF, &raw mut usage), usage)
            };
            (status == 0).then_some(usage.ru_minflt.wrapping_add(usage.ru_majflt) as u32)
        }
        all(page_layer, windows, not(miri)) => {
            Some(memory_counters()?.PageFaultCount)
        }
        _ => { None }
    }
}

#[cfg(all(page_layer, windows, not(miri)))]
pub(super) fn memory_counters()
-> Option<windows_sys::Win32::System::ProcessStatus::PROCESS_MEMORY_COUNTERS> {
    use windows_sys::Win32::System::ProcessStatus::{
        K32GetProcessMemoryInfo, PROCESS_MEMORY_COUNTERS,
    };
    use windows_sys::Win32::System::Threading::GetCurrentProcess;

    let mut counters = PROCESS_MEMORY_COUNTERS::default();
    let size = size_of_val(&counters) as u32;
    // SAFETY: invariant 1, and `size` is that of the struct.
    let status = unsafe { K32GetProcessMemoryInfo(GetCurrentProcess(), &raw mut counters, size) };
    (status != 0).then_some(counters)
}
