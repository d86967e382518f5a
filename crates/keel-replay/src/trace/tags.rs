//! `# tag NAME` comments. They are only comments, so nothing here is an error.

use std::collections::HashMap;

use super::Limits;

/// The name that all tags beyond [`Limits::TAGS`] share.
const OTHERS: &str = "(other tags)";

/// Numbers each name in the order of its first use. Number 0 is no tag, and has an empty name.
pub(super) struct Tags {
    pub(super) names: Vec<String>,
    numbers: HashMap<String, u32>,
}

impl Tags {
    pub(super) fn new() -> Self {
        Self { names: vec![String::new()], numbers: HashMap::from([(String::new(), 0)]) }
    }

    /// The number of the tag that `line` sets, if it sets one.
    pub(super) fn enter(&mut self, line: &[u8]) -> Option<u32> {
        let mut name = match line.strip_prefix(b"# tag")? {
            [] => String::new(),
            [b' ', name @ ..] => unescape(&String::from_utf8_lossy(name)),
            _ => return None,
        };
        if self.names.len() > Limits::TAGS && !self.numbers.contains_key(&name) {
            name = OTHERS.into();
        }
        Some(*self.numbers.entry(name).or_insert_with_key(|name| {
            self.names.push(name.clone());
            self.names.len() as u32 - 1
        }))
    }
}

/// Stops at the last whole character within [`Limits::TAG_BYTES`].
fn unescape(text: &str) -> String {
    let (mut name, mut rest) = (String::new(), text.chars().peekable());
    while let Some(first) = rest.next() {
        let character = match rest.next_if(|&next| first == '\\' && "\\nrt".contains(next)) {
            Some('n') => '\n',
            Some('r') => '\r',
            Some('t') => '\t',
            _ => first,
        };
        if name.len() + character.len_utf8() > Limits::TAG_BYTES {
            break;
        }
        name.push(character);
    }
    name
}
