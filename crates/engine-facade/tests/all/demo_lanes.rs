//! Runs the `lanes` example.

#[path = "../../examples/lanes.rs"]
#[allow(dead_code, reason = "its `main` only chooses the output")]
mod lanes;

#[test]
#[cfg_attr(miri, ignore = "rayon's global threads outlive the test")]
#[cfg_attr(target_family = "wasm", ignore = "needs threads")]
fn what_threads_and_rayon_made_is_read_in_that_frame_and_the_next_only() {
    let mut out = Vec::new();
    lanes::run(&mut out).unwrap();
    let expected = "\
frame 1: divisors [[1, 2, 3, 6], [1, 3, 5, 15], [1, 7, 49]]
frame 1: a bat, a rat
frame 2: a bat, a rat
frame 3: the labels are gone
";
    assert_eq!(String::from_utf8(out).unwrap(), expected);
}
