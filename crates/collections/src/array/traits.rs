//! The standard traits.

use mem_alloc::api::Allocator;
use mem_alloc::internal::or_panic;

use super::{Array, Block};
use crate::elements::{impl_slice_eq, impl_slice_traits};
use crate::growth::Growth;

impl<T, A: Allocator + Default, G: Growth> Default for Array<T, A, G> {
    #[inline]
    fn default() -> Self {
        Self::on(Block::empty(A::default()))
    }
}

impl<T: Clone, A: Allocator + Clone, G: Growth> Clone for Array<T, A, G> {
    #[track_caller]
    fn clone(&self) -> Self {
        or_panic(self.try_clone())
    }

    #[track_caller]
    fn clone_from(&mut self, source: &Self) {
        if self.try_reserve(source.len().saturating_sub(self.len())).is_err() {
            *self = source.clone();
            return;
        }
        self.truncate(source.len());
        let (reused, rest) = source.split_at(self.len());
        self.clone_from_slice(reused);
        self.extend_from_slice(rest);
    }
}

impl_slice_traits!(Array<T, A: Allocator, G: Growth>);
impl_slice_eq! {
    [A: Allocator, G: Growth, B: Allocator, H: Growth] Array<T, A, G>, Array<U, B, H>;
}
