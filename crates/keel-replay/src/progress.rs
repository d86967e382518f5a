//! The one progress bar. It is drawn on standard error, and only if that is a terminal.

use std::fs::File;
use std::io::{self, Read, Write};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// A bar of this many steps. No thread redraws it: that would disturb what is being timed.
pub fn bar(steps: usize) -> ProgressBar {
    let style = ProgressStyle::with_template("{bar:30} {percent:>3}% {wide_msg}");
    let style = style.expect("the template is valid");
    ProgressBar::new(steps as u64).with_style(style).with_finish(ProgressFinish::AndClear)
}

/// Names the step that begins. Where no bar is drawn, as in a log, it gets a line of its own. This
/// is for steps that are few and take long.
pub fn announce(progress: &ProgressBar, step: &'static str) {
    progress.set_message(step);
    if progress.is_hidden() {
        let (number, steps) = (progress.position() + 1, progress.length().unwrap_or(1));
        writeln!(io::stderr(), "[{number}/{steps}] {step}").ok();
    }
}

/// Begins another stage on the same bar.
pub fn restart(progress: &ProgressBar, steps: usize) {
    progress.set_position(0);
    progress.set_length(steps as u64);
}

/// Has the bar follow the reading of `file`.
pub fn of_file(file: File, progress: &ProgressBar) -> impl Read + use<> {
    // A pipe has no length, and its bar stays empty.
    let length = file.metadata().ok().map(|metadata| metadata.len()).filter(|&length| length > 0);
    progress.set_length(length.unwrap_or(u64::MAX));
    progress.set_message("reading the trace");
    progress.wrap_read(file)
}
