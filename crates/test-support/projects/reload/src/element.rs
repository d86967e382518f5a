//! A type that the library and its host both compile.

use engine_facade::collections::intrusive::{Link, Linked};

#[derive(Debug, Default)]
#[repr(transparent)]
pub(crate) struct Element(Link);

impl Linked for Element {
    fn link(&self) -> &Link {
        &self.0
    }
}
