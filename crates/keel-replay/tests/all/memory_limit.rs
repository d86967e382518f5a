//! The program under a cap on its addresses, as `ulimit -v` sets.

use std::os::unix::process::CommandExt;
use std::process::Output;

use crate::program::replay_of;

const MIB: u64 = 1 << 20;

/// The exit code, standard output and standard error. The workers inherit the cap.
fn capped(bytes: u64, name: &str, trace: &str, args: &str) -> (Option<i32>, String, String) {
    let limit = libc::rlimit { rlim_cur: bytes as _, rlim_max: bytes as _ };
    let mut command = replay_of(name, trace, args);
    let set_limit = move || {
        // SAFETY: the pointer is valid for one `rlimit`.
        unsafe { libc::setrlimit(libc::RLIMIT_AS, &raw const limit) };
        Ok(())
    };
    // SAFETY: the closure makes one system call, and neither allocates nor locks.
    let Output { status, stdout, stderr } =
        unsafe { command.pre_exec(set_limit) }.output().unwrap();
    let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    (status.code(), stdout, stderr)
}

/// A cap that leaves the program less than a MiB once it has started. `None` where no cap takes
/// effect or none lets it start, as under an emulator or a sanitizer.
fn tight_cap() -> Option<u64> {
    let starts = |bytes| capped(bytes, "starts", "", "--version").0 == Some(0);
    let cap = (4..128).map(|halves| halves * MIB / 2).find(|&bytes| starts(bytes))?;
    (cap > 2 * MIB).then_some(cap + MIB / 4)
}

#[test]
fn under_any_cap_every_mode_ends_in_results_or_in_an_error_that_says_why() {
    let Some(cap) = tight_cap() else { return };
    let live = String::from_iter((0..30_000).map(|id| format!("a {id} 8\n")));
    let (code, _, said) = capped(cap, "live", &live, "--advice");
    assert!(code == Some(1) && said.contains("out of memory for the trace so far"), "{said}");

    // A fault further on is the better answer, since more memory would not help.
    let (_, _, said) = capped(cap, "long", &("a 0 8\nf 0\n".repeat(50_000) + "f 0"), "--advice");
    assert!(said.contains("long:100001: ID 0 is not live"), "{said}");

    let live = &live[..live.find("a 7000").unwrap()];
    for args in ["--rounds 1 --only system --threads", "--smallest-heap", "--report /dev/null"] {
        for extra in 0..4 {
            let (code, shown, said) = capped(cap + extra * MIB / 2, "modes", live, args);
            let is_explained = code == Some(1) && said.starts_with("error: ");
            assert!(code == Some(0) || is_explained, "{args}: {code:?} {said}");
            assert!(!shown.contains("died"), "{args}: {shown}");
        }
    }
}

#[test]
fn the_advice_on_blocks_that_are_resized_in_turn_needs_few_addresses() {
    let Some(cap) = tight_cap() else { return };
    // With these blocks in it, a ring of two frames would take 5.6 GiB.
    let grow = |round| format!("r 0 {0}\nr 1 {0}\nr 2 {0}\n", round * 500);
    let grown = String::from_iter((1..=2000).map(grow));
    let trace = format!("n\na 9 8\nf 9\na 0 8\na 1 8\na 2 8\n{grown}f 0\nf 1\nf 2\nn\n");
    let (code, shown, said) = capped(cap + 512 * MIB, "resized", &trace, "--advice --rounds 1");
    assert_eq!(code, Some(0), "{shown}{said}");
    assert!(shown.contains("Leave 3 short-lived blocks on the heap"), "{shown}");
}
