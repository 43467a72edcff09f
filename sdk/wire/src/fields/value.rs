//! A field's value, independent of the Rust type that the request stores it in.

use serde::de::value::{Error, StrDeserializer};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{EndReason, FencingToken, JsonText, Mode, Outcome, Role, Timestamp};

#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub enum Value {
    Absent,
    Null,
    Flag(bool),
    Integer(u32),
    Signed(i32),
    Long(u64),
    Text(String),
    Texts(Vec<String>),
    Uuid(Uuid),
    Uuids(Vec<Uuid>),
    Time(Timestamp),
    Json(JsonText),
}

impl Value {
    /// The size of its text or its list, and 0 for a value of a fixed size.
    pub fn bytes(&self) -> usize {
        match self {
            Self::Text(text) => text.len(),
            Self::Texts(texts) => texts.iter().map(String::len).sum(),
            Self::Uuids(ids) => size_of_val(ids.as_slice()),
            Self::Json(json) => json.as_str().len(),
            _ => 0,
        }
    }

    /// Converts to the field's Rust type. Panics if the value is of another kind.
    pub fn into_field<T: FieldType>(self) -> T {
        T::from_value(self).expect("a field's type fits its kind")
    }
}

pub trait FieldType: Sized {
    /// `None` if the value is of another kind.
    fn from_value(value: Value) -> Option<Self>;

    fn to_value(&self) -> Value;
}

macro_rules! plain_types {
    ($($type:ty => $variant:ident,)+) => {$(
        impl FieldType for $type {
            fn from_value(value: Value) -> Option<Self> {
                match value {
                    Value::$variant(value) => Some(value),
                    _ => None,
                }
            }

            fn to_value(&self) -> Value {
                Value::$variant(self.clone())
            }
        }
    )+};
}

plain_types! {
    bool => Flag,
    u32 => Integer,
    i32 => Signed,
    u64 => Long,
    String => Text,
    Vec<String> => Texts,
    Uuid => Uuid,
    Vec<Uuid> => Uuids,
    Timestamp => Time,
    JsonText => Json,
}

macro_rules! word_types {
    ($($type:ty),+) => {$(
        impl FieldType for $type {
            fn from_value(value: Value) -> Option<Self> {
                Self::deserialize(StrDeserializer::<Error>::new(&String::from_value(value)?)).ok()
            }

            fn to_value(&self) -> Value {
                Value::Text(self.as_str().to_owned())
            }
        }
    )+};
}

word_types!(EndReason, Mode, Outcome, Role);

impl FieldType for FencingToken {
    fn from_value(value: Value) -> Option<Self> {
        u64::from_value(value).map(|token| Self(token.cast_signed()))
    }

    fn to_value(&self) -> Value {
        Value::Long(self.0.cast_unsigned())
    }
}

/// `null` is the same as absent, except in an `Option<Option<_>>`.
impl<T: FieldType> FieldType for Option<T> {
    fn from_value(value: Value) -> Option<Self> {
        match value {
            Value::Absent => Some(None),
            Value::Null => Some(T::from_value(Value::Null)),
            value => T::from_value(value).map(Some),
        }
    }

    fn to_value(&self) -> Value {
        match self.as_ref().map(T::to_value) {
            None => Value::Absent,
            Some(Value::Absent) => Value::Null,
            Some(value) => value,
        }
    }
}
