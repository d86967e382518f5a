//! Allocators for real-time code.
#![no_std]
#![cfg_attr(feature = "nightly", feature(allocator_api))]

pub mod api;
