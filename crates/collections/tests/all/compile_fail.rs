//! Programs that must not compile.

#[test]
#[cfg_attr(miri, ignore = "runs the compiler")]
fn misuse_does_not_compile() {
    test_support::check_compile_fail!();
}
