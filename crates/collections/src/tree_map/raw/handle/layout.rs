//! How many entries a node holds, and where its parts lie.
//!
//! ```text
//! leaf    | header | order | keys | values |
//! branch  | header | order | keys | values | children |
//! ```
#![forbid(unsafe_code)]

use core::marker::PhantomData;
use core::mem::offset_of;

use mem_alloc::api::Layout;
use mem_alloc::internal::Address;

use super::order;

/// The most bytes of keys in a node: few enough cache lines to fetch all at once.
pub(super) const KEY_BYTES: usize = 512;
/// The most bytes of values in a node, which bounds what a split moves.
const VALUE_BYTES: usize = 2048;
const NARROWEST: usize = 8;
const WIDEST: usize = order::LONGEST;

#[repr(C)]
pub(super) struct Header {
    pub(super) parent: Option<Address<Header>>,
    /// Which of its parent's children this node is.
    pub(super) position: u8,
    pub(super) len: u8,
    /// How many levels lie below this node, so 0 in a leaf.
    pub(super) height: u8,
    /// Starts in what would be padding.
    pub(super) order: [u8; 0],
}

/// The header and the order of a node for `capacity` entries.
const fn head(capacity: usize) -> Layout {
    let size = offset_of!(Header, order) + order::size(capacity);
    assert!(size >= size_of::<Header>());
    match Layout::from_size_align(size, align_of::<Header>()) {
        Ok(layout) => layout,
        Err(_) => unreachable!(),
    }
}

/// Adds an array of `T` to a layout, and returns its offset too.
const fn with_array<T>(layout: Layout, len: usize) -> (Layout, usize) {
    if let Ok(array) = Layout::array::<T>(len)
        && let Ok(extended) = layout.extend(array)
    {
        return extended;
    }
    panic!("the keys or values are too large for a tree's node")
}

/// The constants of the nodes for these keys and values.
pub(crate) struct Shape<K, V>(PhantomData<(K, V)>);

impl<K, V> Shape<K, V> {
    /// The most entries in a node. Short of a power of two by what the header and the order take,
    /// so that a leaf fills an allocator's size class, unless that is too many entries to give up.
    pub(crate) const CAPACITY: usize = {
        let mut width = WIDEST;
        while width > NARROWEST
            && (size_of::<K>() > KEY_BYTES / width || size_of::<V>() > VALUE_BYTES / width)
        {
            width /= 2;
        }
        let (head, entry) = (head(width).size(), size_of::<K>() + size_of::<V>());
        width - if head <= entry * (width / 4) { head.div_ceil(entry) } else { 1 }
    };
    /// The fewest entries in any node but the root. Below half, so that a node which was just
    /// split is not merged again by the next removal.
    pub(crate) const MIN_LEN: usize = Self::CAPACITY * 3 / 8;

    // Each is the layout of a node up to the end of that part, and the offset of the part.
    pub(super) const KEYS: (Layout, usize) = with_array::<K>(head(Self::CAPACITY), Self::CAPACITY);
    pub(super) const VALUES: (Layout, usize) = with_array::<V>(Self::KEYS.0, Self::CAPACITY);
    pub(super) const CHILDREN: (Layout, usize) =
        with_array::<Address<Header>>(Self::VALUES.0, Self::CAPACITY + 1);

    pub(super) const fn layout(height: u8) -> Layout {
        if height == 0 { Self::VALUES.0 } else { Self::CHILDREN.0 }
    }
}
