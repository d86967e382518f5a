//! Deliberate memory errors inside Keel's allocators, for `cargo xtask ci debug-checks`.
//!
//! `misuse list` names the cases. `misuse commit CASE...` makes each one's error, and prints the
//! address first. `misuse avoid CASE...` does the same work with a valid access in its place.
//!
//! Invariant:
//! 1. With `Access::Valid`, every access is to a live block. With `Access::Faulty` one is not:
//!    that is undefined behaviour, and the purpose of this program.

use std::alloc::Layout;
use std::hint::black_box;
use std::process::ExitCode;

use mem_alloc::{BlockPool, DoubleStack, FrameRing, Parent, Pool, Stack, Tlsf};

type Value = [u8; 32];
const VALUE: Value = [7; 32];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Access {
    Valid,
    Faulty,
}

impl Access {
    /// Reads `value` before `free`, or if faulty, after it.
    fn read_around(self, value: *const Value, free: impl FnOnce()) {
        // SAFETY: invariant 1.
        let read = || black_box(unsafe { black_box(value).cast::<u8>().read_volatile() });
        if self == Self::Valid {
            assert_eq!(read(), VALUE[0]);
            free();
        } else {
            free();
            println!("{:x}", value.addr());
            read();
        }
    }

    /// Writes the last byte of `value`, or if faulty, the one after it.
    fn write_at_end<const N: usize>(self, value: &mut [u8; N]) {
        let byte = value.as_mut_ptr().wrapping_add(N - usize::from(self == Self::Valid));
        if self == Self::Faulty {
            println!("{:x}", byte.addr());
        }
        // SAFETY: invariant 1.
        unsafe { black_box(byte).write_volatile(1) }
    }
}

type Case = (&'static str, fn(Access));

const CASES: &[Case] = &[
    ("read-after-rewind", |access| {
        let mut stack = Stack::with_capacity(4096);
        let marker = stack.marker();
        access.read_around(stack.alloc(VALUE), || stack.rewind(marker).unwrap());
    }),
    ("read-after-top-reset", |access| {
        let mut stack = DoubleStack::with_capacity(1 << 20);
        let (_, mut top) = stack.split();
        access.read_around(top.alloc(VALUE), || top.reset());
    }),
    ("read-after-flip", |access| {
        let mut ring = FrameRing::<2>::with_capacity(4096);
        let value = &raw const *ring.alloc(VALUE);
        ring.flip();
        access.read_around(value, || ring.flip());
    }),
    ("read-lane-after-flip", |access| {
        let mut ring = FrameRing::<1>::with_capacity(4096);
        let value = &raw const *ring.lanes().lane().alloc(VALUE);
        access.read_around(value, || ring.flip());
    }),
    ("read-after-pool-remove", |access| {
        let mut pool = Pool::with_capacity(2);
        let key = pool.insert(VALUE);
        access.read_around(&pool[key], || assert_eq!(pool.remove(key), Some(VALUE)));
    }),
    ("read-after-block-free", |access| {
        let pool = BlockPool::with_capacity(Layout::new::<Value>(), 2);
        let value = pool.alloc_box(VALUE);
        access.read_around(&*value, || drop(value));
    }),
    ("read-after-tlsf-free", |access| {
        let mut tlsf = Tlsf::with_capacity(1 << 16);
        let value = tlsf.alloc_box(VALUE);
        std::mem::forget(tlsf.alloc_box(VALUE));
        access.read_around(&*value, || drop(value));
        // Merging writes the hole's record into hidden bytes, which must not be reported.
        tlsf.prefault(usize::MAX).unwrap();
        tlsf.trim(usize::MAX);
    }),
    ("read-after-nested-reset", |access| {
        let outer = Tlsf::with_capacity(1 << 16);
        let mut inner = Stack::with_backing(Parent::new(&outer, 4096));
        access.read_around(inner.alloc(VALUE), || inner.reset());
    }),
    ("write-past-pool-block", |access| {
        let pool = BlockPool::with_capacity(Layout::new::<Value>(), 2);
        let (mut first, _neighbour) = (pool.alloc_box(VALUE), pool.alloc_box(VALUE));
        access.write_at_end(&mut first);
    }),
    ("write-past-pool-value", |access| {
        let mut pool = Pool::with_capacity(2);
        let (first, _neighbour) = (pool.insert([7u8; 3]), pool.insert([7; 3]));
        access.write_at_end(&mut pool[first]);
    }),
    ("write-past-tlsf-block", |access| {
        let tlsf = Tlsf::with_capacity(4096);
        // It shares 8 bytes with its tag, which is written again when the block above is merged.
        let mut first = tlsf.alloc_box([7u8; 12]);
        drop(tlsf.alloc_box([0u8; 3000]));
        access.write_at_end(&mut first);
    }),
    ("write-past-stack-top", |access| {
        access.write_at_end(Stack::with_capacity(4096).alloc(VALUE));
    }),
];

fn main() -> ExitCode {
    let mut args = std::env::args().skip(1);
    let access = match args.next().as_deref() {
        Some("commit") => Access::Faulty,
        Some("avoid") => Access::Valid,
        Some("list") => {
            CASES.iter().for_each(|(name, _)| println!("{name}"));
            return ExitCode::SUCCESS;
        }
        _ => {
            eprintln!("usage: misuse list | commit CASE... | avoid CASE...");
            return ExitCode::FAILURE;
        }
    };
    for wanted in args {
        let Some((_, case)) = CASES.iter().find(|(name, _)| *name == wanted) else {
            eprintln!("no case is called {wanted}");
            return ExitCode::FAILURE;
        };
        case(access);
    }
    ExitCode::SUCCESS
}
