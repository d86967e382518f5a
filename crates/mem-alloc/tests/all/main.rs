//! The integration tests that can share a process, one module for each subject.

mod aligned;
mod arenas;
mod backing;
mod backing_pages;
mod block_pool;
mod compile_fail;
mod double_stack;
mod frame_ring;
mod lanes;
mod megabytes;
mod pool;
mod pool_copies;
mod pool_growth;
mod pool_model;
#[cfg(feature = "serde")]
mod pool_saves;
mod pool_twins;
mod rollback;
mod scratch;
mod stack;
mod sync_pool;
mod tlsf;
mod tlsf_pages;

test_support::install!();
