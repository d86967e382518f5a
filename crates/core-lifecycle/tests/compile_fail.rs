//! Programs that must not compile.

#[test]
#[cfg_attr(miri, ignore = "runs the compiler")]
fn lent_needs_cannot_be_kept() {
    trybuild::TestCases::new().compile_fail("tests/compile_fail/*.rs");
}
