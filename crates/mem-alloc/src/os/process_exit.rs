//! To exit, Windows ends the other threads wherever they are, and then drops the last one's thread
//! locals. A lock may then be held for ever, over a change that is half made.

/// Whether the other threads have been ended so. Once true, it stays true.
#[inline(always)]
#[must_use]
pub fn is_process_exiting() -> bool {
    cfg_select! {
        all(windows, feature = "std", not(miri)) => {
            // SAFETY: this is the documented signature, and the call only reads a flag.
            #[cfg_attr(not(target_arch = "x86"), link(name = "ntdll", kind = "raw-dylib"))]
            #[cfg_attr(
                target_arch = "x86",
                link(name = "ntdll", kind = "raw-dylib", import_name_type = "undecorated")
            )]
            unsafe extern "system" {
                safe fn RtlDllShutdownInProgress() -> u8;
            }
            RtlDllShutdownInProgress() != 0
        }
        _ => { false }
    }
}
