//! Traces the JSON schema of a type by deserializing it from a probing `Deserializer`.

use std::any::type_name;
use std::collections::BTreeMap;

use serde::de::value::{Error, StrDeserializer};
use serde::de::{
    DeserializeOwned, DeserializeSeed, Deserializer, EnumAccess, Error as _, MapAccess, SeqAccess, VariantAccess,
    Visitor,
};

/// What a location holds. A location is a type's name and a path within it, such as `Plan.checks[]`.
///
/// The children of location `L` are `L?` (an option's value), `L[]` (an element or a map's value), `L.0` (a tuple's
/// element), `L.field` and `L::variant`.
#[derive(Clone, Debug)]
pub enum Node {
    Unit,
    Boolean,
    Integer,
    Float,
    /// A string. It holds a valid value if the type does not accept arbitrary text.
    Text(Option<&'static str>),
    Option,
    Sequence,
    Map,
    Tuple(usize),
    Struct(&'static [&'static str]),
    Enum(&'static [&'static str]),
    /// A struct or an enum, which is described once, at the location of this name.
    Reference(&'static str),
}

pub const ROOT: &str = "root";

/// The node at each location that is reachable from `ROOT`.
pub type Schema = BTreeMap<String, Node>;

/// Returns the schema of `T`. Panics if `T` holds a type that needs a self-describing format, such as an untagged enum.
pub fn trace_schema<T: DeserializeOwned>() -> Schema {
    let mut trace = Trace::default();
    loop {
        let probe = Probe { trace: &mut trace, location: ROOT.to_owned() };
        if let Err(error) = T::deserialize(probe) {
            panic!("cannot trace {}: {error}", type_name::<T>());
        }
        if trace.has_visited_all_variants() {
            return trace.schema;
        }
    }
}

#[derive(Default)]
struct Trace {
    schema: Schema,
    /// Each visit to an enum takes its next variant, so repeated passes reach every nested variant.
    visit_counts: BTreeMap<&'static str, usize>,
}

impl Trace {
    fn has_visited_all_variants(&self) -> bool {
        self.visit_counts.iter().all(|(name, visit_count)| match self.schema[*name] {
            Node::Enum(variants) => *visit_count >= variants.len(),
            _ => unreachable!("{name} has a visit count but is not an enum"),
        })
    }
}

struct Probe<'a> {
    trace: &'a mut Trace,
    location: String,
}

impl<'a> Probe<'a> {
    fn record_node(&mut self, node: Node) {
        self.trace.schema.insert(self.location.clone(), node);
    }

    fn enter_type(mut self, name: &'static str) -> Self {
        self.record_node(Node::Reference(name));
        Self { trace: self.trace, location: name.to_owned() }
    }

    fn enter_child(self, suffix: &str) -> Self {
        Self { trace: self.trace, location: format!("{}{suffix}", self.location) }
    }

    fn enter_children(self, suffixes: Vec<String>) -> Children<'a> {
        Children { parent: self, suffixes: suffixes.into_iter() }
    }
}

macro_rules! probe_scalars {
    ($node:ident, $visit:ident($value:expr): $($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(mut self, visitor: V) -> Result<V::Value, Error> {
            self.record_node(Node::$node);
            visitor.$visit($value)
        }
    )*};
}

impl<'de> Deserializer<'de> for Probe<'_> {
    type Error = Error;

    probe_scalars!(Boolean, visit_bool(true): deserialize_bool);
    probe_scalars!(Float, visit_f64(0.5): deserialize_f32 deserialize_f64);
    probe_scalars!(Integer, visit_u64(1): deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64);
    probe_scalars!(Integer, visit_u64(1): deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64);
    serde::forward_to_deserialize_any!(char bytes byte_buf unit_struct identifier ignored_any);

    fn deserialize_any<V: Visitor<'de>>(self, _visitor: V) -> Result<V::Value, Error> {
        Err(Error::custom(format!("unsupported type {} at {}", type_name::<V::Value>(), self.location)))
    }

    fn deserialize_unit<V: Visitor<'de>>(mut self, visitor: V) -> Result<V::Value, Error> {
        self.record_node(Node::Unit);
        visitor.visit_unit()
    }

    fn deserialize_str<V: Visitor<'de>>(mut self, visitor: V) -> Result<V::Value, Error> {
        let valid_value = match type_name::<V::Value>().rsplit("::").next() {
            Some("Timestamp") => Some("2027-01-02T03:04:05.123456789Z"),
            Some("Time") => Some("06:30:00"),
            _ => None,
        };
        self.record_node(Node::Text(valid_value));
        visitor.visit_str(valid_value.unwrap_or("text"))
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_str(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(mut self, visitor: V) -> Result<V::Value, Error> {
        self.record_node(Node::Option);
        visitor.visit_some(self.enter_child("?"))
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _name: &str, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(mut self, visitor: V) -> Result<V::Value, Error> {
        self.record_node(Node::Sequence);
        visitor.visit_seq(self.enter_children(vec!["[]".to_owned()]))
    }

    fn deserialize_map<V: Visitor<'de>>(mut self, visitor: V) -> Result<V::Value, Error> {
        self.record_node(Node::Map);
        visitor.visit_map(self.enter_children(vec!["{}".to_owned(), "[]".to_owned()]))
    }

    fn deserialize_tuple<V: Visitor<'de>>(mut self, length: usize, visitor: V) -> Result<V::Value, Error> {
        self.record_node(Node::Tuple(length));
        visitor.visit_seq(self.enter_children((0..length).map(|index| format!(".{index}")).collect()))
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _name: &str,
        length: usize,
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.deserialize_tuple(length, visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _name: &str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.enter_type(type_name::<V::Value>()).struct_variant(fields, visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _name: &str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let name = type_name::<V::Value>();
        let mut probe = self.enter_type(name);
        probe.record_node(Node::Enum(variants));
        let visit_count = probe.trace.visit_counts.entry(name).or_default();
        let variant = variants[*visit_count % variants.len()];
        *visit_count += 1;
        visitor.visit_enum(SelectedVariant { probe: probe.enter_child(&format!("::{variant}")), variant })
    }
}

impl<'de> VariantAccess<'de> for Probe<'_> {
    type Error = Error;

    fn unit_variant(mut self) -> Result<(), Error> {
        self.record_node(Node::Unit);
        Ok(())
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, Error> {
        seed.deserialize(self)
    }

    fn tuple_variant<V: Visitor<'de>>(self, length: usize, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_tuple(length, visitor)
    }

    fn struct_variant<V: Visitor<'de>>(
        mut self,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.record_node(Node::Struct(fields));
        visitor.visit_seq(self.enter_children(fields.iter().map(|field| format!(".{field}")).collect()))
    }
}

struct SelectedVariant<'a> {
    probe: Probe<'a>,
    variant: &'static str,
}

impl<'de, 'a> EnumAccess<'de> for SelectedVariant<'a> {
    type Error = Error;
    type Variant = Probe<'a>;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Probe<'a>), Error> {
        let variant = seed.deserialize(StrDeserializer::new(self.variant))?;
        Ok((variant, self.probe))
    }
}

/// Probes one child of `parent` for each suffix.
struct Children<'a> {
    parent: Probe<'a>,
    suffixes: std::vec::IntoIter<String>,
}

impl<'de> SeqAccess<'de> for Children<'_> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Error> {
        let Some(suffix) = self.suffixes.next() else { return Ok(None) };
        let location = format!("{}{suffix}", self.parent.location);
        seed.deserialize(Probe { trace: self.parent.trace, location }).map(Some)
    }
}

impl<'de> MapAccess<'de> for Children<'_> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Error> {
        self.next_element_seed(seed)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Error> {
        self.next_element_seed(seed)?.ok_or_else(|| Error::custom("a map value was requested before its key"))
    }
}
