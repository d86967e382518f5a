//! A pair of fences of which one side pays for both. [`light`] costs nothing at run time, and with a
//! [`heavy`] on another thread it orders memory as two full fences would.

#[inline(always)]
pub(crate) fn light() {
    cfg_select! {
        loom => { loom::sync::atomic::fence(core::sync::atomic::Ordering::SeqCst); }
        miri => { core::sync::atomic::fence(core::sync::atomic::Ordering::SeqCst); }
        _ => { core::sync::atomic::compiler_fence(core::sync::atomic::Ordering::SeqCst); }
    }
}

/// Call this before the first [`heavy`], and early: on Linux it takes milliseconds once the process
/// has a second thread.
pub(crate) fn prepare() {
    #[cfg(all(target_os = "linux", not(miri), not(loom)))]
    membarrier(REGISTER_PRIVATE_EXPEDITED);
}

/// Makes every running thread of the process pass a full fence. False if the system cannot.
#[must_use]
pub(crate) fn heavy() -> bool {
    cfg_select! {
        any(loom, miri) => {
            light();
            true
        }
        // Not on Android, whose older versions end a process that makes this call.
        target_os = "linux" => { membarrier(PRIVATE_EXPEDITED) }
        windows => {
            // SAFETY: the call has no precondition.
            unsafe { windows_sys::Win32::System::Threading::FlushProcessWriteBuffers() };
            true
        }
        target_vendor = "apple" => { apple::interrupt_every_thread() }
        _ => { false }
    }
}

#[cfg(all(target_os = "linux", not(miri), not(loom)))]
use linux::*;

#[cfg(all(target_os = "linux", not(miri), not(loom)))]
mod linux {
    pub(super) const PRIVATE_EXPEDITED: libc::c_int = 1 << 3;
    pub(super) const REGISTER_PRIVATE_EXPEDITED: libc::c_int = 1 << 4;

    pub(super) fn membarrier(command: libc::c_int) -> bool {
        // SAFETY: these commands read and write no memory of ours.
        unsafe { libc::syscall(libc::SYS_membarrier, command, 0, 0) == 0 }
    }
}

#[cfg(all(target_vendor = "apple", not(miri), not(loom)))]
mod apple {
    use core::sync::atomic::{Ordering::SeqCst, fence};
    use core::{ptr, slice};

    type Port = u32;
    const TOO_FEW_REGISTERS: i32 = 52;

    unsafe extern "C" {
        static mach_task_self_: Port;
        fn task_threads(task: Port, threads: *mut *mut Port, count: *mut u32) -> i32;
        fn thread_get_register_pointer_values(
            thread: Port,
            stack: *mut usize,
            count: *mut usize,
            values: *mut usize,
        ) -> i32;
        fn mach_port_deallocate(task: Port, port: Port) -> i32;
        fn vm_deallocate(task: Port, address: usize, len: usize) -> i32;
    }

    /// To read a thread's registers the kernel must stop it, which fences it. A thread for which
    /// that fails in any other way than for lack of room has ended.
    pub(super) fn interrupt_every_thread() -> bool {
        let (mut list, mut count, mut reached_all) = (ptr::null_mut(), 0, true);
        fence(SeqCst);
        // SAFETY: each call writes only what it is given. The list and its ports are ours to free.
        unsafe {
            let task = mach_task_self_;
            if task_threads(task, &raw mut list, &raw mut count) != 0 {
                return false;
            }
            let threads = slice::from_raw_parts(list, count as usize);
            for &thread in threads {
                let (mut stack, mut room, mut values) = (0, 128, [0; 128]);
                let (stack, room, values) = (&raw mut stack, &raw mut room, values.as_mut_ptr());
                let result = thread_get_register_pointer_values(thread, stack, room, values);
                reached_all &= result != TOO_FEW_REGISTERS;
                mach_port_deallocate(task, thread);
            }
            let len = size_of_val(threads);
            vm_deallocate(task, list.addr(), len);
        }
        fence(SeqCst);
        reached_all
    }
}
