//! Any bytes are refused as a save, or load as a pool or a heap that works.
#![no_main]

#[allow(dead_code)]
#[path = "../../../test-support/projects/saves/src/any_input.rs"]
mod any_input;

use any_input::{Format, check};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // A save begins with its version, or with the bracket that the text format opens a struct with.
    let format = match bytes.first() {
        Some(b'{' | b'[') => Format::Json,
        Some(b'(') => Format::Ron,
        _ => Format::Postcard,
    };
    check(format, bytes);
});
