//! Compiles each program in a crate's `tests/compile_fail`, and checks that it is refused for the
//! right reasons.
//!
//! A program marks each line that must be refused with the error's code:
//!
//! ```text
//! stack.reset(); //~ E0502
//! send(arena); //~ E0277 Send
//! ```
//!
//! Any words after the code must occur in the compiler's explanation. An error that has no code is
//! marked `error`. Each mark needs an error, and each error a mark. Nothing else is compared, since
//! the wording and the layout of messages change from one compiler to the next.
//!
//! An error must point at the marked line, itself or in a note. Optimisation can lose that note from
//! a `const` assertion, so a program that fails one is compiled both with and without it.

mod compiler;
mod marks;

use std::fs;
use std::path::Path;

use compiler::Compiler;

/// Checks the programs of the package whose test calls it. It takes the features to turn on, if any.
#[macro_export]
macro_rules! check_compile_fail {
    ($($features:literal)?) => {
        $crate::compile_fail::check_package(
            env!("CARGO_MANIFEST_DIR"),
            concat!($($features)?),
            env!("CARGO_TARGET_TMPDIR"),
        )
    };
}

/// What [`check_compile_fail!`](crate::check_compile_fail) calls. It builds in `scratch`, and panics with every fault that it finds.
pub fn check_package(package: &str, features: &str, scratch: &str) {
    let package = Path::new(package);
    let compiler =
        Compiler::for_package(package, features, &Path::new(scratch).join("compile-fail"));
    let files = fs::read_dir(package.join("tests/compile_fail")).expect("the folder of programs");
    let (mut programs, mut report) = (0, String::new());
    for path in files.map(|file| file.unwrap().path()) {
        assert!(path.extension().is_some_and(|it| it == "rs"), "{path:?} is not a program");
        let source = fs::read_to_string(&path).unwrap();
        let opt_levels: &[u8] = if source.contains("//~ E0080") { &[0, 3] } else { &[0] };
        for &level in opt_levels {
            let errors = compiler.errors(&path, level);
            let faults = marks::faults(&source, &errors).join("\n");
            if !faults.is_empty() {
                report += &format!("\n{}, at opt-level {level}:\n{faults}\n\n", path.display());
                report.extend(errors.iter().map(|error| error.rendered.as_str()));
            }
        }
        programs += 1;
    }
    assert!(programs > 0, "there is no program to check");
    assert!(report.is_empty(), "{report}");
}
