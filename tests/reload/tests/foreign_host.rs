//! A program that has no Keel of its own, as an engine in another language has none.

mod support;

use std::ffi::c_void;

use support::{Plugin, alone};

#[test]
#[cfg_attr(target_vendor = "apple", ignore = "macOS never unloads a library with thread locals")]
fn every_load_runs_afresh_and_nothing_piles_up() {
    let _alone = alone();
    support::assert_reloads_leave_nothing();
}

#[test]
fn a_later_load_frees_the_blocks_of_one_that_is_gone() {
    let _alone = alone();
    let names =
        Plugin::load().function::<extern "C" fn(usize) -> *mut c_void>("make_names")(90_000);
    let plugin = Plugin::load();
    let before = plugin.count("used_bytes");
    let sum = plugin.function::<extern "C" fn(*mut c_void) -> usize>("sum_and_free_names")(names);
    assert_eq!(sum, 45_000 * 89_999);
    assert!(plugin.count("used_bytes") + (2 << 20) < before);
}

#[test]
#[cfg_attr(target_vendor = "apple", ignore = "macOS never unloads a library with thread locals")]
fn the_last_user_to_be_unloaded_gives_the_free_pages_back() {
    let _alone = alone();
    let plugin = Plugin::load();
    plugin.work();
    let spare = |plugin: Plugin| plugin.count("committed_bytes") - plugin.count("used_bytes");
    assert!(spare(plugin) >= 4 << 20);
    assert!(spare(Plugin::load()) < 1 << 20);
}
