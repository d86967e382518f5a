//! Remembers that a thread is ending, where its thread locals cannot.
//!
//! With MinGW, std destroys even a thread local that has no destructor, and makes it anew at its
//! next use. It frees a thread's name after the last destructor, so whatever a heap call took for
//! the thread then would never be given back.

cfg_select! {
    all(windows, target_env = "gnu", not(miri)) => {
        use std::sync::OnceLock;

        use windows_sys::Win32::System::Threading::{TlsAlloc, TlsGetValue, TlsSetValue};

        static KEY: OnceLock<u32> = OnceLock::new();

        /// Does nothing if the process has run out of keys.
        pub fn note_thread_ending() {
            // SAFETY: the key is ours or is one that both calls refuse, and nothing reads through
            // its value.
            unsafe { TlsSetValue(*KEY.get_or_init(|| TlsAlloc()), core::ptr::dangling()) };
        }

        /// Whether this thread has called [`note_thread_ending`].
        pub fn is_thread_ending() -> bool {
            // SAFETY: the call takes any key.
            KEY.get().is_some_and(|&key| !unsafe { TlsGetValue(key) }.is_null())
        }
    }
    _ => {
        /// Here a thread local without a destructor outlasts every heap call, and remembers.
        pub fn note_thread_ending() {}

        /// Always false here.
        #[must_use]
        pub fn is_thread_ending() -> bool {
            false
        }
    }
}
