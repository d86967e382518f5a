//! The smallest heaps, for people.

use indicatif::HumanBytes;

use super::text::table;
use crate::replay::Role;
use crate::replay::{Entrant, Smallest, Traffic, Workload};

/// A table of each entrant's smallest heap, Keel's ratio, and how to read them.
pub fn smallest_heaps(
    name: &str,
    workload: &Workload,
    results: &[(Entrant, Result<Smallest, String>)],
) -> String {
    let peak = workload.summary.peak_bytes;
    let header =
        ["", "smallest heap", "waste", "allocated/moved", "bisection alone", "checked up to"];
    let bytes = |bytes| HumanBytes(bytes).to_string();
    let rows = results.iter().map(|(entrant, result)| {
        let mark = if entrant.role == Role::Shown { " *" } else { "" };
        let label = format!("{}{mark}", entrant.name);
        let found = match result {
            Ok(found) => found,
            Err(why) => return vec![label, why.clone()],
        };
        let percent = 100.0 * found.waste as f64 / peak.max(1) as f64;
        let copies = match found.traffic {
            Traffic { moved: 0, .. } => "nothing moved".into(),
            Traffic { allocated, moved } => format!("{:.2}", allocated as f64 / moved as f64),
        };
        let waste = format!("{} ({percent:.1}%)", bytes(found.waste));
        vec![
            label,
            bytes(found.size),
            waste,
            copies,
            bytes(found.bisected),
            bytes(found.checked_to),
        ]
    });
    let least_waste = |role| {
        let in_role = results.iter().filter(|(entrant, _)| entrant.role == role);
        in_role.filter_map(|(_, result)| Some(result.as_ref().ok()?.waste.max(1))).min()
    };
    let ratio = least_waste(Role::Peer).zip(least_waste(Role::Keel)).map(|(peer, keel)| {
        format!("The best peer's waste divided by Keel's: {:.2}\n\n", peer as f64 / keel as f64)
    });
    format!(
        "{name}\npeak live: {}   one step a frame, of at most {} (--step-budget)\n\n{}\n{}\
         From the smallest heap on, every size completes, in steps of 0.5% as far as was checked.\n\
         Waste is that size less the peak. Headers that an allocator keeps in its heap count; records\n\
         that it keeps apart, as Keel does, do not. Keel's sizes are tried without the bytes, and\n\
         the smallest is confirmed on the real heap.\n\
         * Blocks above {} are in chunks of that size. It is shown only: no peer does this.\n",
        bytes(peak),
        bytes(workload.plan.step_bytes),
        table(header, rows),
        ratio.unwrap_or_default(),
        bytes(Entrant::CHUNK as u64),
    )
}
