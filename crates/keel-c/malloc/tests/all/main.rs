//! Preloads the library into programs in C and C++, and into the machine's own.
#![cfg(all(
    target_os = "linux",
    target_env = "gnu",
    any(target_arch = "x86_64", target_arch = "aarch64"),
    not(miri)
))]

mod contract;
#[cfg(target_arch = "x86_64")]
mod frames;
mod programs;
mod support;
