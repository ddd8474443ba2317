//! What the transcoder needs of a struct, worked out once from its table.

use std::collections::BTreeMap;
use std::sync::{OnceLock, PoisonError, RwLock};

use crate::json;
use crate::schema::{Field, StructType, Type, Wire};

/// Most keys fit in this, and copying a fixed size needs no call.
pub(super) const SHORT_KEY_BYTES: usize = 32;

/// How one struct is printed. A field's *rank* is its place in the order of JSON.
pub(super) struct Plan {
    /// By protobuf field number.
    pub slots: Box<[Slot]>,
    /// By rank.
    pub members: Box<[Member]>,
    /// A bit for each rank that is printed even when it is unset.
    pub always_printed: u64,
}

/// Where a protobuf field goes.
pub(super) enum Slot {
    Unknown,
    Member {
        rank: u8,
        /// Whether a zero was written only because Go cannot leave the field out.
        zero_is_unset: bool,
    },
    /// An embedded struct, whose fields are members of this one.
    Inline(Box<[Slot]>),
}

pub(super) struct Member {
    /// `,"name":`, padded with spaces to at least [`SHORT_KEY_BYTES`].
    pub key: Box<[u8]>,
    pub key_bytes: usize,
    pub shape: Shape,
    /// The type of the value, or of each item.
    pub item: Type,
    /// What comes first in the braces of a struct.
    pub head: &'static [u8],
    pub when_unset: Box<[u8]>,
    /// Set on first use, since a schema holds schemas.
    child: OnceLock<&'static Plan>,
}

#[derive(Clone, Copy)]
pub(super) enum Shape {
    Single,
    List,
    Map,
}

impl Plan {
    /// Plans are kept for good; there is at most one for each table.
    pub fn of(ty: &'static StructType) -> &'static Self {
        static PLANS: RwLock<BTreeMap<usize, &'static Plan>> = RwLock::new(BTreeMap::new());
        let address = std::ptr::from_ref(ty).addr();
        let known = PLANS.read().unwrap_or_else(PoisonError::into_inner).get(&address).copied();
        known.unwrap_or_else(|| {
            let mut plans = PLANS.write().unwrap_or_else(PoisonError::into_inner);
            plans.entry(address).or_insert_with(|| Box::leak(Box::new(Self::new(ty))))
        })
    }

    fn new(ty: &StructType) -> Self {
        let fields = || ty.json_order.iter().map(|position| &ty.fields[usize::from(*position)]);
        Self {
            slots: slots(ty, ty.wire),
            members: fields().map(Member::new).collect(),
            always_printed: fields().rev().fold(0, |bits, field| bits << 1 | u64::from(field.always_printed)),
        }
    }
}

fn slots(ty: &StructType, wires: &[Wire]) -> Box<[Slot]> {
    let mut slots = Vec::new();
    for wire in wires {
        let (number, slot) = match *wire {
            Wire::Inline(number, inner) => (number, Slot::Inline(self::slots(ty, inner))),
            Wire::Field(number, position) => {
                let Some(rank) = ty.json_order.iter().position(|own| *own == position) else { continue };
                let zero_is_unset = zero_is_unset(&ty.fields[usize::from(position)]);
                (number, Slot::Member { rank: rank as u8, zero_is_unset })
            }
        };
        slots.resize_with(slots.len().max(usize::from(number) + 1), || Slot::Unknown);
        slots[usize::from(number)] = slot;
    }
    slots.into()
}

fn zero_is_unset(field: &Field) -> bool {
    match field.ty {
        Type::List(_) | Type::Map(_) | Type::Struct(_) => false,
        // Bytes are left out when they are nil, so empty ones were set.
        Type::Bytes if field.always_printed => false,
        _ => !field.pointer,
    }
}

impl Member {
    fn new(field: &Field) -> Self {
        let key = format!(",\"{}\":", field.name);
        let (shape, item) = match field.ty {
            Type::List(item) => (Shape::List, *item),
            Type::Map(item) => (Shape::Map, *item),
            single => (Shape::Single, single),
        };
        Self {
            key: format!("{key:SHORT_KEY_BYTES$}").into_bytes().into(),
            key_bytes: key.len(),
            shape,
            item,
            head: if super::holds_typed_claims(field) {
                br#""kind":"PersistentVolumeClaim","apiVersion":"v1""#
            } else {
                b""
            },
            when_unset: field.when_unset().map(|value| json::to_vec(&value).into()).unwrap_or_default(),
            child: OnceLock::new(),
        }
    }

    /// The plan of `item`, which is the struct `ty`.
    #[inline]
    pub fn child(&self, ty: &'static StructType) -> &'static Plan {
        self.child.get_or_init(|| Plan::of(ty))
    }
}
