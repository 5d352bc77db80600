//! Reading what users wrote, in bounded memory.
//!
//! The API server stores JSON that is 10,000 levels deep, or a million values long. serde_json gives up at 128 levels,
//! which would fail the list of every object beside it, and takes 32 bytes for each value. So reading cuts a document
//! a little past the limits, and [`check`] then refuses what is left of it.

use crate::{StringMap, field::FieldError};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ManagedFieldsEntry, OwnerReference, Time};
use kube::api::ObjectMeta;
use serde::{
    Deserialize, Deserializer,
    de::{DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor},
};
use serde_json::Value;
use std::{cell::Cell, fmt};

const MAX_DEPTH: usize = 32;
/// Some of the builder's work grows with the square of this.
const MAX_VALUES: usize = 4000;
/// The paths of all values together. Merging a policy writes each of them out.
const MAX_PATH_BYTES: usize = 1 << 20;
/// Leaves room for the levels that a tenant or a review has above a spec.
const CUT_DEPTH: usize = MAX_DEPTH + 16;

#[derive(Default)]
struct Size {
    depth: usize,
    values: usize,
    path_bytes: usize,
}

impl Size {
    fn add(&mut self, value: &Value, depth: usize, path: usize, is_split: bool) {
        (self.depth, self.values, self.path_bytes) = (self.depth.max(depth), self.values + 1, self.path_bytes + path);
        match value {
            // Spark's lists are strings.
            Value::String(text) if is_split => self.values += text.matches(',').count(),
            Value::Array(items) => items.iter().for_each(|item| {
                let name = item.get("name").and_then(Value::as_str).map_or(0, str::len);
                self.add(item, depth + 1, path + name, is_split);
            }),
            Value::Object(fields) => fields
                .iter()
                .for_each(|(key, field)| self.add(field, depth + 1, path + key.len(), is_split && key != "arguments")),
            _ => {}
        }
    }
}

/// Returns how many values it has.
pub fn check(root: &str, value: &Value) -> Result<usize, FieldError> {
    let mut size = Size::default();
    size.add(value, 1, 0, true);
    let refusal = if size.depth > MAX_DEPTH {
        format!("is nested more than {MAX_DEPTH} levels deep; flatten it")
    } else if size.values > MAX_VALUES {
        format!(
            "has more than {MAX_VALUES} values, with those between commas; move long lists into a file or a ConfigMap"
        )
    } else if size.path_bytes > MAX_PATH_BYTES {
        "has keys or names that are too long for so many values; shorten them".to_owned()
    } else {
        return Ok(size.values);
    };
    Err(FieldError::new(root, refusal))
}

/// For the spec of a job, a schedule or a Connect server.
pub fn spec<'de, D: Deserializer<'de>>(input: D) -> Result<Value, D::Error> {
    Reader::new(&Cell::new(2 * MAX_VALUES), &Cell::new(false)).deserialize(input)
}

/// For a tenant or a class. Each of the policy's templates has room of its own, so an Owner's cannot cut off the rest.
pub(crate) fn settings<'de, D: Deserializer<'de>>(input: D) -> Result<Value, D::Error> {
    Reader { fresh_at: Some(2), ..Reader::new(&Cell::new(ROOM_OF_A_PART), &Cell::new(false)) }.deserialize(input)
}

/// A policy's 128 KiB hold no more, so whatever is cut is refused for its size.
const ROOM_OF_A_PART: usize = 70_000;

/// An AdmissionReview without managedFields, and whether it was cut. It holds the object twice.
pub fn review(json: &[u8]) -> serde_json::Result<(Value, bool)> {
    let (room, was_cut) = (Cell::new(10 * MAX_VALUES), Cell::new(false));
    let mut input = serde_json::Deserializer::from_slice(json);
    let value = Reader { mirror_at: Some(3), ..Reader::new(&room, &was_cut) }.deserialize(&mut input)?;
    input.end().map(|()| (value, was_cut.get()))
}

#[derive(Clone, Copy)]
struct Reader<'a> {
    /// How many more values are kept.
    room: &'a Cell<usize>,
    was_cut: &'a Cell<bool>,
    depth: usize,
    /// The depth at which each value gets its own room.
    fresh_at: Option<usize>,
    /// The depth of the metadata whose managedFields, which mirror the whole object, are passed over.
    mirror_at: Option<usize>,
}

impl<'a> Reader<'a> {
    fn new(room: &'a Cell<usize>, was_cut: &'a Cell<bool>) -> Self {
        Self { room, was_cut, depth: 0, fresh_at: None, mirror_at: None }
    }

    /// `None` if the next value is to be passed over.
    fn below(self) -> Option<Self> {
        let room = self.room.get().checked_sub(1).filter(|_| self.depth < CUT_DEPTH)?;
        self.room.set(room);
        Some(Self { depth: self.depth + 1, ..self })
    }
}

impl<'de> DeserializeSeed<'de> for Reader<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<Value, D::Error> {
        if self.fresh_at == Some(self.depth) {
            return input.deserialize_any(Reader { room: &Cell::new(ROOM_OF_A_PART), ..self });
        }
        input.deserialize_any(self)
    }
}

macro_rules! scalars {
    ($($visit:ident: $kind:ty),*) => {$(
        fn $visit<E>(self, scalar: $kind) -> Result<Value, E> {
            Ok(scalar.into())
        }
    )*};
}

impl<'de> Visitor<'de> for Reader<'_> {
    type Value = Value;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("JSON")
    }

    scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut input: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(reader) = self.below() {
            let Some(item) = input.next_element_seed(reader)? else {
                // The room that was taken for an item that did not come.
                self.room.set(self.room.get() + 1);
                return Ok(items.into());
            };
            items.push(item);
        }
        while input.next_element::<IgnoredAny>()?.is_some() {
            self.was_cut.set(true);
        }
        Ok(items.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut input: A) -> Result<Value, A::Error> {
        let mut fields = serde_json::Map::new();
        while let Some(key) = input.next_key::<String>()? {
            let is_mirror = self.mirror_at == Some(self.depth) && key == "managedFields";
            match self.below().filter(|_| !is_mirror) {
                Some(reader) => drop(fields.insert(key, input.next_value_seed(reader)?)),
                None => {
                    input.next_value::<IgnoredAny>()?;
                    self.was_cut.set(self.was_cut.get() || !is_mirror);
                }
            }
        }
        Ok(fields.into())
    }
}

/// `ObjectMeta` without its managedFields, which are as deep as the object, and most of the work of reading it.
#[derive(Deserialize)]
#[serde(remote = "ObjectMeta", rename_all = "camelCase")]
pub struct Metadata {
    annotations: Option<StringMap>,
    creation_timestamp: Option<Time>,
    deletion_grace_period_seconds: Option<i64>,
    deletion_timestamp: Option<Time>,
    finalizers: Option<Vec<String>>,
    generate_name: Option<String>,
    generation: Option<i64>,
    labels: Option<StringMap>,
    #[serde(skip)]
    managed_fields: Option<Vec<ManagedFieldsEntry>>,
    name: Option<String>,
    namespace: Option<String>,
    owner_references: Option<Vec<OwnerReference>>,
    resource_version: Option<String>,
    self_link: Option<String>,
    uid: Option<String>,
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{application::StoredApplication, tenant::StoredTenant};
    use serde_json::json;

    fn nested(levels: usize) -> String {
        format!("{}1{}", r#"{"a":"#.repeat(levels), "}".repeat(levels))
    }

    fn refusal(spec: &str) -> Option<String> {
        let object = format!(r#"{{"metadata": {{"managedFields": [{{"fieldsV1": {spec}}}]}}, "spec": {spec}}}"#);
        let stored: StoredApplication = serde_json::from_str(&object).unwrap();
        check("spec", &stored.spec).err().map(|error| error.message)
    }

    #[test]
    fn whatever_is_cut_is_refused_and_nothing_within_the_limits_is_cut() {
        let zeros = |count| json!(vec![0; count]).to_string();
        for within in
            [nested(MAX_DEPTH - 1), zeros(MAX_VALUES - 1), r#"[1.5, -1, null, true, "\n", [], {}]"#.to_owned()]
        {
            assert_eq!(
                spec(&mut serde_json::Deserializer::from_str(&within)).unwrap(),
                within.parse::<Value>().unwrap()
            );
            assert_eq!(refusal(&within), None);
        }
        assert!([MAX_DEPTH, 9000].iter().all(|levels| refusal(&nested(*levels)).unwrap().contains("levels deep")));
        assert!([MAX_VALUES, 700_000].iter().all(|count| refusal(&zeros(*count)).unwrap().contains("values")));
    }

    #[test]
    fn few_values_that_would_cost_much_are_refused_too() {
        let list = "a,".repeat(MAX_VALUES);
        assert!(refusal(&json!({"sparkConf": {"spark.local.dir": list}}).to_string()).unwrap().contains("commas"));
        assert_eq!(refusal(&json!({"arguments": [list]}).to_string()), None);
        let sidecar = json!([{"name": "a".repeat(50_000), "env": vec![json!({"name": "A"}); 100]}]);
        assert!(refusal(&sidecar.to_string()).unwrap().contains("too long"));
    }

    #[test]
    fn an_owners_template_cannot_cut_off_what_follows_it() {
        let policy = format!(r#"{{"defaults": {}, "enforced": {{"image": "i"}}}}"#, json!({"a": vec![0; 200_000]}));
        let object = format!(r#"{{"metadata": {{}}, "spec": {{"policy": {policy}, "quota": {{"maxRunning": 1}}}}}}"#);
        let tenant: StoredTenant = serde_json::from_str(&object).unwrap();
        assert_eq!(
            json!([tenant.spec["policy"]["enforced"], tenant.spec["quota"]]),
            json!([{"image": "i"}, {"maxRunning": 1}])
        );
    }
}
