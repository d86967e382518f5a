//! Programs that must not compile.

#[test]
#[cfg_attr(any(miri, feature = "nightly"), ignore = "compares a stable compiler's messages")]
fn misuse_does_not_compile() {
    trybuild::TestCases::new().compile_fail("tests/compile_fail/*.rs");
}
