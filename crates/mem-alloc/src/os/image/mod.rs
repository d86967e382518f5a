//! The process's *images*: its executable, and each library that it has loaded. Each platform gives
//! the same items:
//!
//! | Item | Job |
//! |---|---|
//! | `executable` | An address in the executable, the same for every caller. Null if unknown. |
//! | `image_of` | A number for the image that holds an address. |
//! | `is_exported_to_all` | Whether the executable can reach a function by its name. |
//! | `on_load!`, `at_unload` | Run a handler as this image is loaded, or unloaded. |
//! | `Page::map_at` | A page of zeroes at exactly one address, if that is vacant. |
//! | `peek` | The words at any address if they may begin with `PEEKABLE`, without a fault. |

cfg_select! {
    all(unix, not(miri), not(target_family = "wasm"), not(target_os = "espidf")) => {
        mod unix;
        #[cfg(feature = "std")]
        pub(crate) use unix::{at_unload, is_exported_to_all};
        pub(crate) use unix::{Page, executable, image_of, peek};
    }
    all(windows, not(miri)) => {
        mod windows;
        #[cfg(feature = "std")]
        pub(crate) use windows::{at_unload, is_exported_to_all};
        pub(crate) use windows::{Page, executable, image_of, peek};
    }
    _ => {
        mod single;
        #[cfg(feature = "std")]
        pub(crate) use single::{at_unload, is_exported_to_all};
        pub(crate) use single::{Page, executable, image_of, peek};
    }
}

/// What memory must begin with for `peek` to find it: the path of the root, as C writes it.
pub(crate) const PEEKABLE: u64 = u64::from_ne_bytes(*b"/\0keel\0\0");

/// The loader runs the handler, which must not capture anything, while it keeps other loads out.
#[doc(hidden)]
#[macro_export]
macro_rules! __on_load {
    ($handler:expr) => {
        #[used]
        #[cfg_attr(all(windows, not(miri)), unsafe(link_section = ".CRT$XCU"))]
        #[cfg_attr(
            all(target_vendor = "apple", not(miri)),
            unsafe(link_section = "__DATA,__mod_init_func,mod_init_funcs")
        )]
        #[cfg_attr(
            all(unix, not(any(miri, target_vendor = "apple", target_family = "wasm"))),
            unsafe(link_section = ".init_array")
        )]
        static ON_LOAD: extern "C" fn() = {
            extern "C" fn run() {
                let handler: fn() = $handler;
                handler();
            }
            run
        };
    };
}
pub use __on_load as on_load;

fn own_image() -> usize {
    static HERE: u8 = 0;
    image_of((&raw const HERE).cast())
}

/// Whether an address lies in another image than this code does.
#[cfg(feature = "std")]
pub(crate) fn is_elsewhere(address: *const u8) -> bool {
    image_of(address.cast()) != own_image()
}

pub(crate) fn is_in_executable() -> bool {
    own_image() == image_of(executable())
}

/// Whether std lies in another image than this code does. It allocates nothing.
#[cfg(feature = "std")]
pub(crate) fn is_std_elsewhere() -> bool {
    use core::fmt::{self, Write};

    struct WhereFrom(*const u8);

    impl Write for WhereFrom {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            self.0 = text.as_ptr();
            Ok(())
        }
    }

    // The address of one of std's functions could be that of a stub in this image, but the text of
    // one of its messages is with std itself.
    let mut message = WhereFrom(core::ptr::null());
    let _ = write!(message, "{}", std::io::ErrorKind::NotFound);
    is_elsewhere(message.0)
}

#[cfg(test)]
mod tests {
    #[test]
    #[cfg(any(target_os = "linux", target_vendor = "apple", windows))]
    fn a_test_lies_in_the_executable_with_its_std() {
        assert!(super::is_in_executable());
        #[cfg(feature = "std")]
        assert!(!super::is_std_elsewhere());
    }
}
