//! Programs that must not compile.

#[test]
#[cfg_attr(miri, ignore = "runs the compiler")]
fn unsound_programs_do_not_compile() {
    let programs = trybuild::TestCases::new();
    // With a program that must pass, trybuild builds them all, and `const` assertions fire.
    programs.pass("tests/compile_pass/*.rs");
    programs.compile_fail("tests/compile_fail/*.rs");
}
