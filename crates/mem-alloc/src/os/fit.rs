//! Whether the machine could ever hold so many bytes.

/// Linux refuses a charged commit that is larger than all memory and swap, but makes no such
/// check of an uncharged one. Without this, an absurd request would succeed and later be killed.
#[cfg(all(any(target_os = "linux", target_os = "android"), not(miri)))]
pub(crate) fn could_fit(len: usize) -> bool {
    const FITS_ANYWHERE: usize = 256 << 20;
    // SAFETY: all zeroes are a valid `sysinfo`, and the call only fills it.
    len <= FITS_ANYWHERE
        || unsafe {
            let mut info: libc::sysinfo = core::mem::zeroed();
            libc::sysinfo(&raw mut info) != 0
                || len / (info.mem_unit as usize).max(1)
                    <= (info.totalram as usize).saturating_add(info.totalswap as usize)
        }
}

/// Other systems refuse a commit that cannot fit, or make room for it on disk.
#[cfg(not(all(any(target_os = "linux", target_os = "android"), not(miri))))]
pub(crate) fn could_fit(_len: usize) -> bool {
    true
}
