//! The release's ID for names of each length that XXH3 treats in its own way.

use collections::{Interner, StringId};

#[test]
fn a_name_keeps_its_id() {
    let ids: Vec<(String, u64)> =
        serde_json::from_str(include_str!("../stored/string-ids.json")).unwrap();
    assert_eq!(ids.len(), 17);
    let mut interner = Interner::new();
    for (name, bits) in ids {
        assert_eq!(StringId::new(&name).to_bits(), bits, "{name}");
        assert_eq!(interner.intern(&name), StringId::from_bits(bits), "{name}");
    }
}
