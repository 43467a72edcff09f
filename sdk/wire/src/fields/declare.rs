//! The macro that declares a request.

/// Declares a request: its struct, its builder, and the table of its fields.
///
/// `new` takes the required fields, which are in the first braces. Each field after `optional` is an `Option`, and has
/// a method that sets it. A field's doc comment is also its description in the OpenAPI document.
#[doc(hidden)]
#[macro_export]
macro_rules! request {
    (
        $(#[doc = $doc:literal])*
        pub struct $name:ident {
            $($(#[doc = $required_doc:literal])*
            $required:ident: $required_type:ident $(<$required_item:ident>)? = $required_field:expr,)*
        } $(optional {
            $($(#[doc = $optional_doc:literal])*
            $optional:ident: $optional_type:ident $(<$optional_item:ident>)? = $optional_field:expr,)+
        })?
    ) => {
        $(#[doc = $doc])*
        #[derive(Clone, Debug)]
        #[non_exhaustive]
        #[must_use]
        pub struct $name {
            $($(#[doc = $required_doc])*
            pub $required: $required_type $(<$required_item>)?,)*
            $($($(#[doc = $optional_doc])*
            pub $optional: Option<$optional_type $(<$optional_item>)?>,)+)?
        }

        impl $name {
            /// A request with no optional field.
            pub fn new($($required: $crate::request!(@takes $required_type $($required_item)?)),*) -> Self {
                Self {
                    $($required: $crate::request!(@keeps $required, $required_type $($required_item)?),)*
                    $($($optional: None,)+)?
                }
            }

            $($($(#[doc = $optional_doc])*
            pub fn $optional(mut self, $optional: $crate::request!(@takes $optional_type $($optional_item)?)) -> Self {
                self.$optional = Some($crate::request!(@keeps $optional, $optional_type $($optional_item)?));
                self
            })+)?
        }

        $crate::request!(@shorthand $name $(, $required_type $($required_item)?)*);

        impl $crate::fields::Request for $name {
            const NAME: &str = stringify!($name);
            const DESCRIPTION: &str = concat!($($doc),*).trim_ascii();
            const FIELDS: &[$crate::fields::Field] = &[
                $($required_field.named(stringify!($required)).about(concat!($($required_doc),*)).required(),)*
                $($($optional_field.named(stringify!($optional)).about(concat!($($optional_doc),*)),)+)?
            ];

            fn from_values<E>(
                mut _read: impl FnMut(&$crate::fields::Field) -> std::result::Result<$crate::fields::Value, E>,
            ) -> std::result::Result<Self, E> {
                let [$($required,)* $($($optional,)+)?] = <Self as $crate::fields::Request>::FIELDS else { unreachable!() };
                Ok(Self {
                    $($required: _read($required)?.into_field(),)*
                    $($($optional: _read($optional)?.into_field(),)+)?
                })
            }

            fn values(&self) -> Vec<$crate::fields::Value> {
                vec![
                    $($crate::fields::FieldType::to_value(&self.$required),)*
                    $($($crate::fields::FieldType::to_value(&self.$optional),)+)?
                ]
            }
        }
    };

    // `@takes` is the type of a builder's argument. `@keeps` converts the argument to the field's type.
    (@takes String) => { impl Into<String> };
    (@takes Vec String) => { impl IntoIterator<Item = impl Into<String>> };
    (@takes Vec $item:ident) => { impl Into<Vec<$item>> };
    (@takes $type:ident $($item:ident)?) => { $type $(<$item>)? };
    (@keeps $value:ident, String) => { $value.into() };
    (@keeps $value:ident, Vec String) => { $value.into_iter().map(Into::into).collect() };
    (@keeps $value:ident, Vec $item:ident) => { $value.into() };
    (@keeps $value:ident, $($type:ident)+) => { $value };

    // A request with no required field gets `Default`. A request that needs only a name or ids gets `From`.
    (@shorthand $name:ident) => {
        impl Default for $name {
            fn default() -> Self {
                Self::new()
            }
        }
    };
    (@shorthand $name:ident, String) => { $crate::request!(@from $name, String); };
    (@shorthand $name:ident, Uuid) => { $crate::request!(@from $name, Uuid); };
    (@shorthand $name:ident, Vec Uuid) => { $crate::request!(@from $name, Vec<uuid::Uuid>); };
    (@shorthand $($other:tt)+) => {};
    (@from $name:ident, Uuid) => {
        impl From<uuid::Uuid> for $name {
            fn from(id: uuid::Uuid) -> Self {
                Self::new(id)
            }
        }
    };
    (@from $name:ident, $type:ty) => {
        impl<T: Into<$type>> From<T> for $name {
            fn from(value: T) -> Self {
                Self::new(value)
            }
        }
    };
}
