//! Which lines a leak comes from, and what of it is no fault of the game's.
#![forbid(unsafe_code)]

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::current::as_tools;
use crate::profile::{Mark, Symbols, live_samples};
use crate::sites::CodeLine;
use crate::tag::Tag;
use crate::warning::{LeakSite, Warning};

const MOST_SITES: usize = 8;

/// The functions through which std adds to a test's captured output. The first also calls the
/// program's own formatting code, whose leaks are real.
const CAPTURE: [&str; 2] = ["print_to_buffer_if_capture_used", "write_fmt::Adapter"];

/// The warning for a tag that has gained `bytes` since `began`. `None` if all of that is a thread
/// pool's or a test's captured output, which are meant to outlive any engine.
pub fn explain_leak(tag: Tag, bytes: usize, began: Mark) -> Option<Warning> {
    as_tools(|| {
        let (mut symbols, mut lines, mut lasting) = (Symbols::new(), BTreeMap::new(), 0);
        let mut by_site = BTreeMap::new();
        for sample in live_samples(began).iter().filter(|sample| sample.tag == tag) {
            *by_site.entry(sample.site).or_insert(0) += (sample.size * sample.blocks) as usize;
        }
        for (site, estimate) in by_site {
            let is_captured_output =
                CAPTURE.iter().all(|name| symbols.passes_through(site, |it| it.contains(name)));
            match is_captured_output || symbols.passes_through(site, is_thread_pools) {
                true => lasting += estimate,
                false => *lines.entry(symbols.line(site)).or_insert(0) += estimate,
            }
        }
        // The lasting share is an estimate, so a smaller rest that no sample shows is its error.
        if lines.is_empty() && bytes <= 2 * lasting {
            return None;
        }
        let sampled = lines.values().sum::<usize>();
        let bytes =
            bytes.checked_sub(lasting).filter(|&rest| rest != 0).unwrap_or(sampled.min(bytes));
        lines.remove(&CodeLine::default());
        let sites = lines.into_iter().map(|(line, it)| LeakSite { line, bytes: it.min(bytes) });
        let mut sites = Vec::from_iter(sites);
        sites.sort_by_key(|site| Reverse(site.bytes));
        sites.truncate(MOST_SITES);
        Some(Warning::Leak { subsystem: tag.name(), bytes, sites })
    })
}

/// Whether this is one of the functions in which rayon builds a pool or queues a job for one. None
/// of them runs a job.
fn is_thread_pools(function: &str) -> bool {
    let Some((_, name)) = function.split_once("rayon_core::registry::") else { return false };
    let name = name.strip_prefix("Registry").map_or(name, |it| it.trim_start_matches(['>', ':']));
    let name = name.split(|c: char| c != '_' && !c.is_alphanumeric()).next().unwrap_or_default();
    matches!(name, "new" | "inject") || name.ends_with("global_registry")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rayons_pool_is_told_from_the_jobs_that_it_runs_in_either_mangling() {
        for (function, expected) in [
            ("rayon_core::registry::Registry::new", true),
            ("<rayon_core::registry::Registry>::new::<DefaultSpawn>", true),
            ("<rayon_core::registry::Registry>::inject", true),
            ("rayon_core::registry::global_registry::{{closure}}", true),
            ("rayon_core::registry::Registry::in_worker_cold", false),
            ("rayon_core::registry::WorkerThread::wait_until_cold", false),
            ("game::Registry::new", false),
        ] {
            assert_eq!(is_thread_pools(function), expected, "{function}");
        }
    }
}
