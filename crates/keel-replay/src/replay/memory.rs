//! What the system tells about memory. `None` means that it does not tell.

/// The memory that can be had without swapping. Linux grants more than it has, and kills a
/// process that then writes to it, so a replay must ask first.
pub fn available_bytes() -> Option<u64> {
    proc_bytes("/proc/meminfo", "MemAvailable:")
}

/// Touches and frees `bytes` of huge pages, or half of what is available if that is less.
///
/// A virtual machine's host takes back the pages that its guest leaves free, and the next touch of
/// one is many times slower. Without this, a run's time depends on which run came before it.
pub(super) fn warm_free_pages(bytes: u64) {
    let Some(available) = available_bytes() else { return };
    let bytes = usize::try_from(bytes.min(available / 2)).unwrap_or(0);
    // The run can be made without it.
    mem_alloc::Stack::try_with_capacity(bytes).and_then(|mut pages| pages.prefault(bytes)).ok();
}

/// This process's resident size.
pub fn resident_bytes() -> Option<u64> {
    proc_bytes("/proc/self/status", "VmRSS:")
}

fn proc_bytes(file: &str, key: &str) -> Option<u64> {
    let text = std::fs::read_to_string(file).ok()?;
    let value = text.lines().find_map(|line| line.strip_prefix(key))?;
    value.strip_suffix("kB")?.trim().parse::<u64>().ok()?.checked_mul(1024)
}

/// Not `getrusage`: on Linux its peak starts at that of the process that spawned this one.
#[cfg(not(any(target_os = "macos", windows)))]
pub(super) fn peak_resident_bytes() -> Option<u64> {
    proc_bytes("/proc/self/status", "VmHWM:")
}

#[cfg(target_os = "macos")]
pub(super) fn peak_resident_bytes() -> Option<u64> {
    // SAFETY: `rusage` is all integers, for which zero is valid.
    let mut usage: libc::rusage = unsafe { std::mem::zeroed() };
    // SAFETY: the pointer is valid for one `rusage`.
    let status = unsafe { libc::getrusage(libc::RUSAGE_SELF, &raw mut usage) };
    // macOS counts bytes here, where other systems count kibibytes.
    u64::try_from(usage.ru_maxrss).ok().filter(|_| status == 0)
}

#[cfg(windows)]
pub(super) fn peak_resident_bytes() -> Option<u64> {
    use windows_sys::Win32::System::ProcessStatus::{
        K32GetProcessMemoryInfo, PROCESS_MEMORY_COUNTERS,
    };
    use windows_sys::Win32::System::Threading::GetCurrentProcess;

    let mut counters = PROCESS_MEMORY_COUNTERS::default();
    let size = size_of_val(&counters) as u32;
    // SAFETY: the handle is this process's, and the pointer is valid for `size` bytes.
    let done = unsafe { K32GetProcessMemoryInfo(GetCurrentProcess(), &raw mut counters, size) };
    (done != 0).then_some(counters.PeakWorkingSetSize as u64)
}
