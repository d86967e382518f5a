//! Streams the demo's assets, with and without defragmentation.

use crate::streaming;

const FRAMES: u64 = streaming::FRAMES;

#[test]
#[cfg_attr(miri, ignore = "too slow")]
fn every_load_succeeds_with_defragmentation() {
    let report = streaming::run(FRAMES, true).unwrap().to_string();
    assert!(report.contains("10000 loads, none refused"), "{report}");
}

#[test]
#[cfg_attr(miri, ignore = "too slow")]
fn a_load_is_refused_as_fragmented_without_it() {
    let error = streaming::run(FRAMES, false).err().unwrap().to_string();
    assert!(error.contains(r#"heap "assets" is fragmented"#), "{error}");
}
