//! Parsing the sources of Keel's crates with syn.

use std::fs;
use std::hash::{DefaultHasher, Hash};
use std::path::Path;

use syn::visit::Visit;

use crate::Error;

/// Every Rust file under each crate's `src`, in the order of their paths.
pub(crate) fn sources() -> Result<Vec<String>, Error> {
    let crates = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../crates");
    let read = crate::sources::find(&crates)
        .and_then(|files| files.into_iter().map(fs::read_to_string).collect());
    read.map_err(|error| format!("cannot read the sources in {}: {error}", crates.display()).into())
}

pub(crate) fn parse(source: &str, checksum: &mut DefaultHasher) -> Result<(), Error> {
    Names(checksum).visit_file(&syn::parse_file(source)?);
    Ok(())
}

/// Hashes every identifier in the tree.
struct Names<'c>(&'c mut DefaultHasher);

impl Visit<'_> for Names<'_> {
    fn visit_ident(&mut self, name: &syn::Ident) {
        name.hash(self.0);
    }
}
