//! The command line.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::{Arg, ArgAction, ArgMatches, Command, arg, value_parser};

use crate::c::install::Options;
use crate::ci::Step;

pub(crate) fn command() -> Command {
    let ci = Command::new("ci").about("Run every check, and say how each went").args([
        arg!(steps: [STEP]... "Run only these steps").value_parser(value_parser!(Step)),
        arg!(--require <STEPS> "Fail if one of these steps cannot run")
            .value_parser(value_parser!(Step))
            .value_delimiter(',')
            .action(ArgAction::Append),
    ]);
    let bench = Command::new("bench").about("Measure Keel beside its peers: the scoreboard").args(
        [
            arg!(filter: [FILTER] "Run only the rows whose name contains this; `pmr` runs the C++ benchmark"),
            arg!(--json <FILE> "Also write the scoreboard to this file as JSON"),
            arg!(--markdown <FILE> "Also rewrite the table between this page's scoreboard markers"),
            arg!(--chart <FILE> "Also draw the scoreboard in this SVG file"),
        ]
        .map(|arg| arg.value_parser(value_parser!(OsString))),
    );
    Command::new("xtask")
        .bin_name("cargo xtask")
        .about("Keel's development commands")
        .subcommand_required(true)
        .arg_required_else_help(true)
        .subcommands([
            forwarding("demo", "Run the demo game"),
            forwarding("replay", "Play an allocation trace on Keel's allocators and their peers"),
            bench.args([
                arg!(--details "Also print every contender's figure in every case"),
                arg!(--criterion "First run the criterion benches, which compare with their last run"),
                arg!(--"no-criterion" "Run only the scoreboard, which is the default").overrides_with("criterion"),
            ]),
            forwarding("test", "Run the tests and doc tests; arguments go to `cargo test`"),
            ci,
            Command::new("package").about("Package the crates, and use them from new projects"),
            Command::new("install-c").about("Install the libraries and headers for C and C++").args([
                arg!(prefix: <PREFIX> "The folder that gets include/ and lib/").value_parser(value_parser!(PathBuf)),
                arg!(--target <TRIPLE> "Build for this system, such as x86_64-pc-windows-gnu"),
                arg!(--debug "Build without optimisation, and with Keel's own assertions"),
            ]),
            Command::new("c-header").about("Write keel.h again, with cbindgen"),
            Command::new("engines")
                .about("Run Keel under wgpu, under bevy_ecs and rapier, and in a Bevy app")
                .arg(
                    arg!(parts: [PART]... "Run only these; clippy runs only if it is named")
                        .value_parser(crate::engines::PARTS),
                ),
            Command::new("platforms").about("Test or build the crates for other systems").arg(
                arg!(names: [NAME]... "Check only these, and fail if one cannot run")
                    .value_parser(crate::platforms::names()),
            ),
            Command::new("fuzz").about("Fuzz the trace reader and the loading of saves").arg(arg!([TARGET]... "Only these").value_parser(crate::fuzz::TARGETS)).arg(seconds_arg()),
            Command::new("soak")
                .about("Run each program of model tests under AddressSanitizer, with new seeds")
                .arg(arg!(filters: [FILTER]... "Only the programs whose PACKAGE/TARGET has one of these"))
                .arg(seconds_arg()),
            forwarding("soak-frames", "Play a million frames, and fail if the resident size has grown"),
            Command::new("loom").about("Check the loom models; fail if there are none"),
            forwarding("miri", "Run the tests under both of Miri's models; arguments go to `cargo miri test`"),
            Command::new("sanitize").about(
                "Run the tests under AddressSanitizer and ThreadSanitizer; fail if one is missing",
            ),
        ])
}

/// A subcommand that hands all its arguments, `--help` too, to another program.
fn forwarding(name: &'static str, about: &'static str) -> Command {
    let args = arg!(args: [ARGS]...).trailing_var_arg(true).allow_hyphen_values(true);
    let args = args.value_parser(value_parser!(OsString));
    Command::new(name).about(about).disable_help_flag(true).arg(args)
}

fn seconds_arg() -> Arg {
    arg!(--seconds <N> "For how long")
        .value_parser(value_parser!(u64).range(1..))
        .default_value("600")
}

pub(crate) fn time(args: &ArgMatches) -> Duration {
    Duration::from_secs(*args.get_one("seconds").expect("it has a default"))
}

pub(crate) fn prefix(args: &ArgMatches) -> &Path {
    args.get_one::<PathBuf>("prefix").expect("it is required")
}

pub(crate) fn install_options(args: &ArgMatches) -> Options<'_> {
    let target = args.get_one::<String>("target").map(String::as_str);
    Options { is_debug: args.get_flag("debug"), target, ..Options::default() }
}

pub(crate) fn values<T: Clone + Send + Sync + 'static>(args: &ArgMatches, id: &str) -> Vec<T> {
    args.get_many(id).into_iter().flatten().cloned().collect()
}

/// The arguments of `bench` that belong to the scoreboard.
pub(crate) fn scoreboard_args(args: &ArgMatches) -> Vec<OsString> {
    let mut forwarded = Vec::from_iter(args.get_flag("details").then(|| "--details".into()));
    for (id, prefix) in
        [("json", "--json"), ("markdown", "--markdown"), ("chart", "--chart"), ("filter", "--")]
    {
        if let Some(value) = args.get_one::<OsString>(id) {
            forwarded.extend([prefix.into(), value.clone()]);
        }
    }
    forwarded
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Result<ArgMatches, clap::Error> {
        Ok(command().try_get_matches_from(line.split(' '))?.remove_subcommand().unwrap().1)
    }

    #[test]
    fn flags_after_replay_go_to_the_replay_program() {
        let args = parse("xtask replay --help a.trace -x").unwrap();
        assert_eq!(values::<OsString>(&args, "args"), ["--help", "a.trace", "-x"]);
    }

    #[test]
    fn the_scoreboard_gets_the_filter_and_the_files() {
        let args = parse("xtask bench pool --no-criterion --json out.json").unwrap();
        assert_eq!(scoreboard_args(&args), ["--json", "out.json", "--", "pool"]);
        let args = parse("xtask bench --details").unwrap();
        assert_eq!(scoreboard_args(&args), ["--details"]);
        assert!(!args.get_flag("criterion"));
    }

    #[test]
    fn a_misspelt_required_step_is_refused() {
        let args = parse("xtask ci --require no-std,miri").unwrap();
        assert_eq!(values::<Step>(&args, "require"), [Step::NoStd, Step::Miri]);
        assert!(parse("xtask ci --require no-std,mirri").is_err());
    }
}
