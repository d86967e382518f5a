//! The `serde` feature.

use std::fmt::Debug;

use collections::intrusive::{Link, Linked};
use collections::{
    Array, ChainedMap, Deque, F32Key, F64Key, Fill, FixedMap, HandleList, HashMap, HashSet,
    Interner, IntrusiveList, List, PriorityQueue, SinglyList, String, StringId, TreeMap, TreeSet,
    VirtualVec,
};
use mem_alloc::Stack;
use serde::de::value::{Error, MapDeserializer, SeqDeserializer};
use serde::de::{DeserializeOwned, DeserializeSeed};
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Deserializer, from_str, to_string};

use crate::support::Lying;

#[track_caller]
fn round_trip<T: Serialize + DeserializeOwned + PartialEq + Debug>(value: T, json: &str) {
    assert_eq!(to_string(&value).unwrap(), json);
    assert_eq!(from_str::<T>(json).unwrap(), value);
    assert!(from_str::<T>("true").unwrap_err().to_string().contains("expected"));
}

#[test]
fn every_growing_container_and_key_has_the_shape_of_stds() {
    round_trip(Array::from([1, 2]), "[1,2]");
    round_trip(Deque::from([1, 2]), "[1,2]");
    round_trip(TreeSet::from([2, 1]), "[1,2]");
    round_trip(from_str::<HandleList<u8>>("[1,2]").unwrap(), "[1,2]");
    assert_eq!(to_string(&from_str::<PriorityQueue<u8>>("[1,2]").unwrap()).unwrap(), "[2,1]");
    round_trip(VirtualVec::from([1, 2]), "[1,2]");
    round_trip(List::<_>::from_iter([1, 2]), "[1,2]");
    round_trip(SinglyList::<_>::from_iter([1, 2]), "[1,2]");
    round_trip(HashSet::from([1]), "[1]");
    round_trip(String::from("é\n"), r#""é\n""#);
    round_trip(HashMap::from([(1, 2)]), r#"{"1":2}"#);
    round_trip(ChainedMap::<_, _>::from_iter([(1, 2)]), r#"{"1":2}"#);
    round_trip(TreeMap::<_, _>::from_iter([(3, 4), (1, 2)]), r#"{"1":2,"3":4}"#);
    round_trip(StringId::from_bits(u64::MAX), "18446744073709551615");
    round_trip((F32Key::new(1.5), F64Key::new(-2.5)), "[1.5,-2.5]");
    assert_eq!(from_str::<F32Key>("-0.0").unwrap(), F32Key::new(0.0));

    let names: Interner = from_str(r#"["orc","orc"]"#).unwrap();
    assert_eq!(names.name(StringId::new("orc")), Some("orc"));
    assert_eq!(to_string(&names).unwrap(), r#"["orc"]"#);
}

#[test]
fn intrusive_list_is_the_sequence_of_its_elements() {
    struct Entity(u8, Link);
    impl Linked for Entity {
        fn link(&self) -> &Link {
            &self.1
        }
    }
    impl Serialize for Entity {
        fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            self.0.serialize(serializer)
        }
    }
    let entities = [1, 2].map(|id| Entity(id, Link::default()));
    let mut list = IntrusiveList::<&Entity>::new();
    entities.iter().for_each(|entity| assert!(list.push_front(entity).is_ok()));
    assert_eq!(to_string(&list).unwrap(), "[2,1]");
}

#[test]
fn claimed_length_makes_no_room() {
    const CLAIM: usize = 1 << 24;
    let items = || SeqDeserializer::<_, Error>::new(Lying(0..3u8, CLAIM));
    let entries = || MapDeserializer::<_, Error>::new(Lying([(1u8, 2u8)].into_iter(), CLAIM));
    let capacities = [
        Array::<u8>::deserialize(items()).unwrap().capacity(),
        // Without virtual memory, its room is all there from the first value on.
        VirtualVec::<u8>::deserialize(items()).unwrap().capacity()
            * usize::from(mem_alloc::Virtual::IS_PAGED),
        Deque::<u8>::deserialize(items()).unwrap().capacity(),
        PriorityQueue::<u8>::deserialize(items()).unwrap().capacity(),
        HashSet::<u8>::deserialize(items()).unwrap().capacity(),
        HashMap::<u8, u8>::deserialize(entries()).unwrap().capacity(),
        ChainedMap::<u8, u8>::deserialize(entries()).unwrap().capacity(),
        FixedMap::<u8, u8>::deserialize(entries()).unwrap().capacity(),
    ];
    assert!(capacities.iter().all(|&capacity| capacity < CLAIM / 16), "{capacities:?}");
}

#[test]
fn running_out_of_room_is_an_error_that_keeps_what_fitted() {
    let mut map = FixedMap::<u8, u8>::with_capacity(1);
    let input = &mut Deserializer::from_str(r#"{"1":2,"1":3,"4":5}"#);
    let error = Fill(&mut map).deserialize(input).unwrap_err();
    assert!(error.to_string().contains("capacity is fixed"), "{error}");
    assert_eq!(map, FixedMap::from([(1, 3)]));

    let stack = Stack::with_capacity(16);
    let mut array = Array::<u64, _>::new_in(&stack);
    let error = Fill(&mut array).deserialize(&mut Deserializer::from_str("[1,2,3]")).unwrap_err();
    assert!(error.to_string().contains("out of memory"), "{error}");
    assert_eq!(array, [1, 2]);
}

#[test]
fn a_handle_queue_keeps_its_values_if_the_save_that_is_to_fill_it_is_refused() {
    let mut queue = collections::HandleQueue::fixed(2);
    let handles = [10, 20].map(|value| queue.push(value));
    let damaged = r#"[2,"",2,[],[[[0,1],5],[[0,2],6]]]"#;
    let too_long = r#"[3,"",3,[],[[[0,1],5],[[1,2],6],[[2,3],7]]]"#;
    for save in [damaged, too_long] {
        assert!(Fill(&mut queue).deserialize(&mut Deserializer::from_str(save)).is_err());
        assert_eq!(handles.map(|handle| queue.get(handle).copied()), [Some(10), Some(20)]);
    }
}
