//! One table that goes from the process's resident size down to the bytes that tags hold.
#![forbid(unsafe_code)]

use std::cmp::Reverse;
use std::fmt;

use mem_alloc::GlobalHeap;
use mem_alloc::internal::{Owner, committed_by, process_size};

use crate::current::as_tools;
use crate::owners::owners;
use crate::tag::Tag;

/// How many tags a printed table names. The rest share one line.
const LISTED: usize = 20;

/// The owners of pages that hold the program's data.
const HOLDERS: [Owner; 6] = [
    Owner::GLOBAL_HEAP,
    Owner::ALLOCATORS,
    Owner::SCRATCHES,
    Owner::MOVING_HEAPS,
    Owner::CONTAINERS,
    Owner::LENDERS,
];

/// Where the process's memory is, in bytes, so that the parts add up to what the system says:
///
/// `resident = live() + free + idle + tables + files + other - absent`
///
/// Tags and free space count what was asked for or committed, also where a page was never written or a
/// moving heap has given it back from a hole. Under another global allocator than `GlobalHeap`, the free
/// space in levels and in an engine's heap is too low by up to that allocator's live bytes, and `other`
/// has the difference.
///
/// ```
/// use mem_alloc::{GlobalHeap, Stack};
/// use mem_track::{Breakdown, Tag, Tracked};
///
/// #[global_allocator]
/// static HEAP: Tracked<GlobalHeap> = Tracked::new(GlobalHeap::new());
///
/// let _level = Tag::new("level").scope(|| (vec![1u8; 100_000], Stack::new()));
/// let memory = Breakdown::now();
/// assert!(memory.live() >= 100_000);
/// println!("{memory}");
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Breakdown {
    /// What the process has in memory. Only Linux, Android, Windows and macOS tell, and elsewhere
    /// `files`, `other` and `absent` are 0.
    pub resident: Option<usize>,
    /// What each tag holds, the largest first. Tags that hold nothing are left out.
    pub tags: Vec<(Tag, usize)>,
    /// Free space inside the allocators that many tags share: `GlobalHeap`, levels, scratches and an
    /// engine's heap. A pool or a stack that one tag has made counts there whole.
    pub free: usize,
    /// Pages that no allocator uses, and that will go back to the OS if they stay so. Upkeep may also
    /// have brought them in ahead.
    pub idle: usize,
    /// The tracking tools' own tables as far as they are in memory, and the tag `(tracking)`.
    pub tables: usize,
    /// Code and other mapped files. Only Linux and Android tell them from `other`.
    pub files: usize,
    /// The rest, which is not Keel's: threads' stacks, C libraries, drivers, and the free space of any
    /// other global allocator.
    pub other: usize,
    /// By how much the counted parts exceed the resident size. Pages that were never written count
    /// and are not in memory, and so do those that are swapped out. They make `other` smaller first.
    pub absent: usize,
}

impl Breakdown {
    /// The figures at this moment, in time that grows with the number of tags in use and with the
    /// addresses that the heap has used.
    #[must_use]
    pub fn now() -> Self {
        let held = Tag::in_use().filter(|&tag| tag != Tag::TOOLS);
        let held = held.map(|tag| (tag, tag.usage().live)).filter(|&(_, live)| live != 0);
        let mut tags = as_tools(|| Vec::from_iter(held));
        tags.sort_unstable_by_key(|&(tag, live)| (Reverse(live), tag));
        let (heap, tools) = (GlobalHeap::new().stats(), Tag::TOOLS.usage().live);
        let heaps_idle = heap.committed.saturating_sub(heap.used);
        let in_use = HOLDERS.map(committed_by).iter().sum::<usize>().saturating_sub(heaps_idle);
        let mut parts = Self {
            tags,
            idle: committed_by(Owner::IDLE) + heaps_idle,
            tables: owners().resident_bytes() + tools,
            ..Self::default()
        };
        parts.free = in_use.saturating_sub(parts.live() + tools);
        if let Some(size) = process_size() {
            let counted = parts.live() + parts.free + parts.idle + parts.tables + size.files;
            (parts.resident, parts.files) = (Some(size.resident), size.files);
            parts.other = size.resident.saturating_sub(counted);
            parts.absent = counted.saturating_sub(size.resident);
        }
        parts
    }

    /// What all tags hold together, in time that grows with their number.
    #[must_use]
    pub fn live(&self) -> usize {
        self.tags.iter().map(|&(_, live)| live).sum()
    }

    /// The parts that add up to the resident size, with the tags last. Those of no size are left out.
    pub(crate) fn parts(&self) -> impl Iterator<Item = (&'static str, i64)> + Clone {
        let parts = [
            ("code and mapped files", self.files as i64),
            ("not Keel's: stacks, C libraries, drivers", self.other as i64),
            ("counted below, but not in memory", -(self.absent as i64)),
            ("the tracker's tables", self.tables as i64),
            ("pages kept idle", self.idle as i64),
            ("free space inside allocators", self.free as i64),
        ];
        let live = ("held under tags", self.live() as i64);
        parts.into_iter().filter(|&(_, bytes)| bytes != 0).chain([live])
    }
}

impl fmt::Display for Breakdown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mebibytes = |bytes: i64| bytes as f64 / f64::from(1 << 20);
        let all = self.parts().map(|(_, bytes)| bytes).sum();
        let name = if self.resident.is_some() { "resident" } else { "counted" };
        write!(f, "{:>10.2} MiB  {name}", mebibytes(all))?;
        for (name, bytes) in self.parts() {
            write!(f, "\n{:>10.2} MiB    {name}", mebibytes(bytes))?;
        }
        let (listed, rest) = self.tags.split_at(self.tags.len().min(LISTED));
        for &(tag, live) in listed {
            write!(f, "\n{:>10.2} MiB      {tag}", mebibytes(live as i64))?;
        }
        if !rest.is_empty() {
            let live = rest.iter().map(|&(_, live)| live as i64).sum();
            write!(f, "\n{:>10.2} MiB      (other tags: {})", mebibytes(live), rest.len())?;
        }
        Ok(())
    }
}
