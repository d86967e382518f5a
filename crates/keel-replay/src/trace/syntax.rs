//! The meaning of one line, apart from all others.

use super::{Cause, Limits};

#[derive(Clone, Copy)]
pub(super) enum Line {
    Allocate { id: u64, size: u64, align: u32, zeroed: bool },
    Resize { id: u64, size: u64 },
    Free { id: u64 },
    Thread(u64),
    FrameEnd,
}

/// `None` for a blank line or a comment.
pub(super) fn parse(text: &[u8]) -> Result<Option<Line>, Cause> {
    let text = &text[..text.iter().position(|&byte| byte == b'#').unwrap_or(text.len())];
    parse_fields(text).map_err(|cause| {
        let control = text.iter().find(|&&byte| byte.is_ascii_control() && byte != b'\t');
        control.map_or(cause, |&byte| Cause::Binary(byte))
    })
}

fn parse_fields(text: &[u8]) -> Result<Option<Line>, Cause> {
    let mut words = text.split(|byte| matches!(byte, b' ' | b'\t')).filter(|word| !word.is_empty());
    let Some(operation) = words.next() else { return Ok(None) };
    let mut required = |field, usage| {
        words
            .next()
            .map_or_else(|| Err(Cause::MissingField { field, usage }), |word| number(field, word))
    };
    let usage;
    let line = match operation {
        b"a" | b"A" | b"z" | b"Z" => {
            let zeroed = operation.eq_ignore_ascii_case(b"z");
            usage = if zeroed { "z ID SIZE [ALIGN]" } else { "a ID SIZE [ALIGN]" };
            let (id, size) = (required("ID", usage)?, required("SIZE", usage)?);
            let align = words.next().map_or(Ok(default_alignment(size)), alignment)?;
            Line::Allocate { id, size, align, zeroed }
        }
        b"r" | b"R" => {
            usage = "r ID SIZE";
            Line::Resize { id: required("ID", usage)?, size: required("SIZE", usage)? }
        }
        b"f" | b"F" => {
            usage = "f ID";
            Line::Free { id: required("ID", usage)? }
        }
        b"t" | b"T" => {
            usage = "t N";
            Line::Thread(required("thread number", usage)?)
        }
        b"n" | b"N" => {
            usage = "n";
            Line::FrameEnd
        }
        _ => return Err(Cause::UnknownOperation(excerpt(operation))),
    };
    match words.next() {
        Some(word) => Err(Cause::ExtraField { text: excerpt(word), usage }),
        None => Ok(Some(line)),
    }
}

fn default_alignment(size: u64) -> u32 {
    1 << size.clamp(1, 16).ilog2()
}

fn alignment(word: &[u8]) -> Result<u32, Cause> {
    let align = number("ALIGN", word)?;
    u32::try_from(align)
        .ok()
        .filter(|align| align.is_power_of_two() && *align <= Limits::ALIGN)
        .ok_or(Cause::BadAlignment(align))
}

fn number(field: &'static str, word: &[u8]) -> Result<u64, Cause> {
    if !word.iter().all(u8::is_ascii_digit) {
        return Err(Cause::NotANumber(field, excerpt(word)));
    }
    word.iter()
        .try_fold(0u64, |value, digit| value.checked_mul(10)?.checked_add((digit - b'0').into()))
        .ok_or_else(|| Cause::Overflow(field, excerpt(word)))
}

fn excerpt(word: &[u8]) -> String {
    const BYTES: usize = 32;
    let ellipsis = if word.len() > BYTES { "..." } else { "" };
    format!("{}{ellipsis}", String::from_utf8_lossy(&word[..word.len().min(BYTES)]))
}
