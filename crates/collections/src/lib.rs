//! Containers that work on any allocator.
