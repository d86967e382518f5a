//! What C and C++ promise of their allocation functions, with blocks counted and without.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use crate::support::{compile, counted, example, folder, on_keel, passes};

static CONTRACT: LazyLock<PathBuf> =
    LazyLock::new(|| compile(&folder("contract"), "contract.c", "contract", &[]));

fn passes_both_ways(command: &mut Command) {
    passes(command);
    passes(counted(command));
}

#[test]
fn sizes_of_zero_overflows_alignments_and_errno_are_as_the_standards_say() {
    passes_both_ways(on_keel(&*CONTRACT).arg("edges"));
}

#[test]
fn blocks_that_pass_between_threads_keep_their_bytes() {
    passes_both_ways(on_keel(&*CONTRACT).arg("model"));
}

#[test]
fn growing_by_small_steps_copies_little_and_the_pages_go_back() {
    passes(on_keel(&*CONTRACT).arg("growth"));
}

#[test]
fn under_a_limit_on_addresses_memory_runs_out_and_comes_back() {
    passes(on_keel("sh").args(["-c", "ulimit -v 300000 && exec \"$0\" limited"]).arg(&*CONTRACT));
}

#[test]
fn a_double_or_wild_free_stops_the_program_with_a_message() {
    for (kind, call, why) in [
        ("twice", "free", "double free"),
        ("twice-apart", "free", "double free"),
        ("twice-large", "free", "was freed already"),
        ("realloc-freed", "realloc", "double free"),
        ("inside", "free", "starts no block"),
        ("inside-large", "free", "starts no block"),
        ("stack", "free", "not from malloc"),
        ("unmapped", "free", "not from malloc"),
    ] {
        let mut command = on_keel(&*CONTRACT);
        for output in [command.arg(kind).output().unwrap(), counted(&mut command).output().unwrap()]
        {
            let said = String::from_utf8_lossy(&output.stderr);
            assert_eq!(output.status.signal(), Some(libc::SIGABRT), "{kind}: {said}");
            assert!(
                said.starts_with(&format!("keel: {call}(0x")) && said.contains(why),
                "{kind}: {said}"
            );
        }
    }
}

#[test]
fn it_works_before_main_after_exit_across_fork_in_destructors_and_under_the_loader() {
    let folder = folder("lifetime");
    compile(&folder, "early.c", "libearly.so", &[]);
    let plugin = compile(&folder, "thread_local.c", "plugin.so", &[]);
    let copies = Vec::from_iter((0..30).map(|at| folder.join(format!("plugin{at}.so"))));
    copies.iter().for_each(|copy| _ = fs::copy(&plugin, copy).unwrap());
    passes_both_ways(
        on_keel(compile(&folder, "lifetime.c", "lifetime", &["-learly"])).args(copies),
    );
}

#[test]
fn every_form_of_new_works_also_in_a_plugin_and_beside_the_programs_own() {
    let folder = folder("operators");
    passes_both_ways(&mut on_keel(compile(&folder, "operators.cpp", "plain", &[])));
    passes(&mut on_keel(compile(&folder, "operators.cpp", "replaced", &["-DREPLACED"])));
    let plugin = compile(&folder, "operators.cpp", "plugin.so", &[]);
    passes(on_keel(compile(&folder, "host.c", "host", &[])).arg(plugin));
}

#[test]
fn a_thread_that_a_plugins_constructor_waits_for_can_throw_and_allocate() {
    let folder = folder("loading");
    let plugin = compile(&folder, "loading.cpp", "plugin.so", &[]);
    passes_both_ways(on_keel(compile(&folder, "host.c", "host", &[])).arg(plugin));
}

#[test]
fn a_rust_game_counts_the_blocks_of_its_c_libraries_under_its_tags() {
    passes(&mut Command::new(example("rust_game")));
}
