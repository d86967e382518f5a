//! Says where the figures were measured.

use std::env::consts::{ARCH, OS};
use std::process::Command;

/// The processor, its cores, the system and the compiler, on one line.
pub fn describe_machine() -> String {
    let parts = [
        processor(),
        std::thread::available_parallelism().ok().map(|cores| format!("{cores} logical cores")),
        Some(format!("{ARCH} {OS}")),
        output_of("rustc", &["--version"]),
    ];
    Vec::from_iter(parts.into_iter().flatten()).join(", ")
}

fn processor() -> Option<String> {
    match OS {
        "macos" => output_of("sysctl", &["-n", "machdep.cpu.brand_string"]),
        "windows" => std::env::var("PROCESSOR_IDENTIFIER").ok(),
        _ => {
            let info = std::fs::read_to_string("/proc/cpuinfo").ok()?;
            let line = info.lines().find(|line| line.starts_with("model name"))?;
            Some(line.split_once(':')?.1.trim().to_owned())
        }
    }
}

fn output_of(program: &str, args: &[&str]) -> Option<String> {
    let output = Command::new(program).args(args).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
}
