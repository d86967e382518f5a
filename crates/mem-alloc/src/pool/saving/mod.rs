//! Pools and keys in serde's formats. The shapes are stored data, which `docs/saving.md` describes.

mod key;
mod load;
mod write;

pub use load::SavedPool;

const VERSION: u32 = 1;
const NAME: &str = "Pool";
const FIELDS: &[&str; 5] = &["version", "capacity", "counts", "free", "values"];
