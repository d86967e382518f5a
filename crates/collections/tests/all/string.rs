//! `String` against std's.

use std::fmt::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};

use collections::{String, array};
use proptest::prelude::*;

use crate::support::{TestAllocator, panics};

/// Makes the call on either string. Gives the text that came out, or `None` if it panicked.
macro_rules! call {
    ($string:ident, $step:expr) => {{
        let (call, a, b, text) = $step;
        let at = a % ($string.len() + 2);
        let range = at..at + b;
        let character = text.chars().next().unwrap_or('é');
        let mut out = std::string::String::new();
        let call = AssertUnwindSafe(|| match call {
            0 => $string.push(character),
            1 => $string.push_str(text),
            2 => $string.insert(at, character),
            3 => $string.insert_str(at, text),
            4 => $string.replace_range(range, text),
            5 => out.extend($string.pop()),
            6 => out.push($string.remove(at)),
            7 => $string.truncate(at),
            8 => $string.retain(|other| other != character),
            9 => out.extend($string.drain(range).take(2)),
            10 => out.extend($string.drain(range).rev()),
            11 => out.push_str(&$string.split_off(at)),
            12 => write!($string, "{a}{text}").unwrap(),
            13 => $string.extend(text.chars()),
            _ => $string.shrink_to_fit(),
        });
        catch_unwind(call).ok().map(|()| out)
    }};
}

fn text() -> impl Strategy<Value = std::string::String> {
    let character = prop::sample::select(&['a', 'b', 'c', 'd', 'é', '€', '🦀'][..]);
    prop::collection::vec(character, 0..24).prop_map(std::string::String::from_iter)
}

proptest! {
    #![proptest_config(test_support::config(256))]

    #[test]
    #[cfg_attr(panic = "abort", ignore = "needs unwinding")]
    fn agrees_with_std_also_on_bad_positions(
        steps in prop::collection::vec((0..15u8, 0..999usize, 0..8usize, text()), 1..20),
    ) {
        let allocator = TestAllocator::default();
        let mut string = String::new_in(&allocator);
        let mut model = std::string::String::new();
        for step in &steps {
            assert_eq!(call!(string, step), call!(model, step), "{step:?}");
            assert_eq!(string, model, "{step:?}");
        }
        assert_eq!(*string.into_boxed_str(), *model);
    }
}

#[test]
fn text_of_every_short_length_is_copied_whole() {
    let source: std::string::String = ('!'..='~').collect();
    for len in 0..source.len() {
        let mut string = String::with_capacity(len + 1);
        string.push('>');
        string.push_str(&source[..len]);
        assert_eq!(string, format!(">{}", &source[..len]));
    }
}

#[test]
fn reserving_and_shrinking_set_the_capacity() {
    let allocator = TestAllocator::default();
    let mut string = String::from_str_in("aé", &allocator);
    string.reserve(100);
    assert!(string.capacity() >= 103);
    string.shrink_to_fit();
    assert_eq!((string.capacity(), string.as_str()), (3, "aé"));
}

#[test]
fn partly_read_drain_describes_the_text_that_is_left() {
    let mut string = String::from("a€é🦀z");
    let mut drain = string.drain(..10);
    drain.next();
    assert_eq!(drain.size_hint(), "€é🦀".chars().size_hint());
    assert_eq!(format!("{drain:?}"), r#"Drain("€é🦀")"#);
}

#[test]
fn refused_edit_changes_nothing() {
    let allocator = TestAllocator::default();
    let mut string = String::from_str_in("aé", &allocator);
    let edits: [fn(&mut String<&TestAllocator>) -> bool; 4] = [
        |string| string.try_push('€').is_err(),
        |string| string.try_insert_str(1, "x").is_err(),
        |string| string.try_replace_range(..1, "xy").is_err(),
        |string| string.write_str("x").is_err(),
    ];
    for is_refused in edits {
        allocator.set_full(true);
        assert!(is_refused(&mut string));
        assert_eq!(string, "aé");
    }
}

#[test]
#[cfg_attr(panic = "abort", ignore = "needs unwinding")]
fn panic_in_retain_and_forgotten_drain_leave_utf8() {
    let mut string = String::from("a€é🦀z");
    assert!(panics(|| string.retain(|next| if next == '🦀' { panic!() } else { next != 'a' })));
    assert_eq!(string, "€é🦀z");
    std::mem::forget(string.drain(3..5));
    assert_eq!(string, "€");
}

#[test]
fn bytes_that_are_not_utf8_are_given_back() {
    let (error, bytes) = String::from_utf8(array![b'a', 0xff]).unwrap_err();
    assert_eq!((error.valid_up_to(), &*bytes), (1, &[b'a', 0xff][..]));
    assert_eq!(String::from_utf8(array![b'a']).unwrap() + "b", "ab");
}

#[test]
fn refused_extend_keeps_whole_pieces_and_gives_the_rest_back() {
    let stack = mem_alloc::Stack::with_capacity(8);
    let mut string = String::new_in(&stack);
    let error = string.try_extend(["abc", "défg", "€", "z"]).unwrap_err();
    assert!(error.into_value().eq(["€", "z"]));
    assert!(string.try_extend("xy".chars()).unwrap_err().into_value().eq(['x', 'y']));
    assert_eq!(string, "abcdéfg");
}
