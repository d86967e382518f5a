//! The report's findings are about the whole process, so this test has one to itself.

#[path = "../examples/findings.rs"]
#[allow(dead_code, reason = "its `main` only writes the file")]
mod game;

#[test]
#[cfg_attr(any(miri, target_family = "wasm"), ignore = "needs threads and call stacks")]
fn a_leak_and_a_churn_on_worker_threads_are_the_first_two_findings() {
    let html = String::from_utf8(game::play().unwrap()).unwrap();
    let findings = html.split(r#"{"kind":"#).skip(1).flat_map(|rest| rest.split('}').next());
    let findings = Vec::from_iter(findings);
    let place = |code: &str| {
        let mut lines = include_str!("../examples/findings.rs").lines();
        format!("findings.rs:{} ", 1 + lines.position(|line| line.contains(code)).unwrap())
    };
    let [leak, churn, ..] = findings[..] else { panic!("{findings:#?}") };
    assert!(leak.contains(&place("footprints.push")) && leak.contains("keeps growing"), "{leak}");
    assert!(churn.contains(&place("0..steps")) && churn.contains("in each frame"), "{churn}");
}
