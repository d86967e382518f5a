//! Just enough JSON, written so that it is safe inside an HTML `script` element.

use std::fmt::{self, Display, Write};

/// A string, in ASCII with no markup, which neither HTML nor JavaScript can take for syntax.
pub(super) fn text(text: &str) -> impl Display {
    fmt::from_fn(move |f| {
        f.write_char('"')?;
        for unit in text.encode_utf16() {
            match u8::try_from(unit) {
                Ok(byte @ b' '..=b'~') if !br#""\<>&"#.contains(&byte) => f.write_char(byte.into()),
                _ => write!(f, "\\u{unit:04x}"),
            }?;
        }
        f.write_char('"')
    })
}

pub(super) fn list(items: impl Iterator<Item: Display> + Clone) -> impl Display {
    fmt::from_fn(move |f| {
        f.write_char('[')?;
        for (index, item) in items.clone().enumerate() {
            write!(f, "{}{item}", if index == 0 { "" } else { "," })?;
        }
        f.write_char(']')
    })
}

pub(super) fn or_null(value: Option<impl Display>) -> impl Display {
    fmt::from_fn(move |f| match &value {
        Some(value) => value.fmt(f),
        None => f.write_str("null"),
    })
}

pub(super) fn object(f: &mut fmt::Formatter<'_>, fields: &[(&str, &dyn Display)]) -> fmt::Result {
    f.write_char('{')?;
    for (index, (key, value)) in fields.iter().enumerate() {
        write!(f, "{}\"{key}\":{value}", if index == 0 { "" } else { "," })?;
    }
    f.write_char('}')
}
