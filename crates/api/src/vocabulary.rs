//! The short names and the one macro that the generated files are written in.

pub use keelson_object::schema::Topology::{Atomic, Granular, Keyed, Set};
pub use keelson_object::schema::Wire::{Field as At, Inline};
pub use keelson_object::schema::{Field as F, Type as T};
pub use keelson_object::view::{Amount, Blob, Bool, Dict, Float, Int, IntOrStr, Node as Any, Opt, Seq, Stamp, Str};

/// Declares a struct's table, its view and its editor.
macro_rules! structure {
    (
        $view:ident $editor:ident $table:ident $name:literal, atomic $atomic:literal, unions $unions:literal,
        order $order:tt, wire $wire:tt,
        $($position:literal $accessor:ident: $ty:ty = $field:expr;)*
    ) => {
        pub static $table: keelson_object::schema::StructType = keelson_object::schema::StructType {
            name: $name,
            fields: &[$($field),*],
            json_order: &$order,
            wire: &$wire,
            atomic: $atomic,
            unions: $unions,
        };

        #[derive(Clone, Copy)]
        pub struct $view<'a>(Any<'a>);

        pub struct $editor<'a>(&'a mut keelson_object::Value);

        const _: () = {
            use keelson_object::view::{Editor, Slot, Structure, Typed, View};

            impl<'a> $view<'a> {$(
                #[inline]
                pub fn $accessor(self) -> $ty {
                    View::from_node(self.0.field(&$table, $position))
                }
            )*}

            impl $editor<'_> {
                /// The struct as it is now, for reading.
                #[inline]
                pub fn view(&self) -> $view<'_> {
                    View::of(self.0)
                }

                $(
                    #[inline]
                    pub fn $accessor<'a>(&'a mut self) -> <$ty as View<'a>>::Edit {
                        Slot::<$ty>::open(self.0, &$table, $position)
                    }
                )*
            }

            impl<'a> View<'a> for $view<'a> {
                type Edit = $editor<'a>;

                #[inline]
                fn from_node(node: Any<'a>) -> Self {
                    Self(node)
                }

                #[inline]
                fn as_node(self) -> Any<'a> {
                    self.0
                }

                #[inline]
                fn from_slot(slot: Slot<'a, Self>) -> $editor<'a> {
                    $editor(slot.into_struct())
                }
            }

            impl<'a> Structure<'a> for $view<'a> {
                const TYPE: &'static keelson_object::schema::StructType = &$table;
                type Mut = $editor<'a>;
            }

            impl Typed for $view<'static> {
                type View<'a> = $view<'a>;
                type Mut<'a> = $editor<'a>;
            }

            impl<'a> Editor<'a> for $editor<'a> {
                const TYPE: &'static keelson_object::schema::StructType = &$table;

                #[inline]
                fn edit(object: &'a mut keelson_object::Value) -> Self {
                    Self(object)
                }

                #[inline]
                fn value_mut(&mut self) -> &mut keelson_object::Value {
                    self.0
                }
            }
        };
    };
}

pub(crate) use structure;
