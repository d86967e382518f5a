//! Readable names for types.

/// The name that errors and [`Running::names`](crate::Running::names) use for `T`: its type name
/// without the module path. Generic arguments keep their paths.
///
/// ```
/// struct Physics;
/// assert_eq!(core_lifecycle::name_of::<Physics>(), "Physics");
/// ```
#[must_use]
pub fn name_of<T: ?Sized>() -> &'static str {
    without_path(core::any::type_name::<T>())
}

/// What follows the last `::` that is outside all brackets.
fn without_path(name: &str) -> &str {
    let mut depth = 0_usize;
    let mut start = 0;
    for (at, pair) in name.as_bytes().windows(2).enumerate() {
        match pair {
            [b'<' | b'(' | b'[', _] => depth += 1,
            // The `>` of a function's arrow closes nothing: cancel it out in advance.
            b"->" => depth += 1,
            [b'>' | b')' | b']', _] => depth = depth.saturating_sub(1),
            b"::" if depth == 0 => start = at + 2,
            _ => {}
        }
    }
    &name[start..]
}

#[cfg(test)]
mod tests {
    use super::without_path;

    #[test]
    fn only_the_outermost_path_is_removed() {
        for (full, short) in [
            ("u8", "u8"),
            ("game::physics::Physics", "Physics"),
            ("game::Assets<game::Mesh>", "Assets<game::Mesh>"),
            ("game::Hook<fn() -> game::Mesh>", "Hook<fn() -> game::Mesh>"),
            ("<game::A as game::B>::run::{{closure}}::Local", "Local"),
            ("(game::A, game::B)", "(game::A, game::B)"),
        ] {
            assert_eq!(without_path(full), short);
        }
    }
}
