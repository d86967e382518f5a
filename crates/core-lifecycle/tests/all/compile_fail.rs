//! Programs that must not compile.

#[test]
#[cfg_attr(miri, ignore = "runs the compiler")]
fn needs_cannot_be_kept_and_workers_take_only_send() {
    test_support::check_compile_fail!();
}
