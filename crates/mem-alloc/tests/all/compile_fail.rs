//! Programs that must not compile.

#[test]
#[cfg_attr(miri, ignore = "runs the compiler")]
fn unsound_programs_do_not_compile() {
    test_support::check_compile_fail!("rayon");
}
