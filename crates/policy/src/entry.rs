//! A spec as a flat list of the smallest values that merge on their own, and back.

use crate::Layer;
use serde_json::{Map, Value};
use std::collections::HashMap;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Step {
    Field(String),
    /// An item of a list, by its natural key and by how many items before it have the same one.
    Item(String, usize),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub(crate) path: Vec<Step>,
    /// The field as its author spelled it, starting with `spec`.
    pub written: String,
    pub value: Value,
    pub layer: Layer,
}

impl Entry {
    pub(crate) fn names(&self) -> Vec<&str> {
        self.path.iter().map(|(Step::Field(name) | Step::Item(name, _))| name.as_str()).collect()
    }

    /// Puts `fields` in place of the first `count` steps.
    pub(crate) fn moved(mut self, count: usize, fields: &[&str]) -> Self {
        self.path.splice(..count.min(self.path.len()), fields.iter().map(|&field| Step::Field(field.to_owned())));
        self
    }

    /// Whether the two would go to the same place in a spec.
    pub fn is_at(&self, other: &Self) -> bool {
        self.path == other.path
    }

    /// The value as people read it.
    pub fn text(&self) -> String {
        self.value.as_str().map_or_else(|| self.value.to_string(), str::to_owned)
    }
}

enum Items {
    /// By name, and then field by field.
    Containers,
    /// Each whole, by the first of these fields that it has.
    By(&'static [&'static str]),
    Appended,
}

/// `None` for a list that is replaced whole, such as arguments. docs/policy.md has this as a table.
fn items_of(parent: &str, list: &str) -> Option<Items> {
    Some(match (parent, list) {
        (_, "containers" | "initContainers" | "sidecars") => Items::Containers,
        (
            _,
            "env" | "volumes" | "secrets" | "options" | "sysctls" | "schedulingGates" | "resourceClaims" | "claims",
        ) => Items::By(&["name"]),
        (_, "ports") => Items::By(&["name", "containerPort"]),
        (_, "volumeMounts" | "volumeDevices" | "configMaps") => Items::By(&["mountPath", "devicePath", "path"]),
        (_, "hostAliases") => Items::By(&["hostnames"]),
        (_, "topologySpreadConstraints") => Items::By(&["topologyKey"]),
        ("deps" | "dnsConfig" | "podAffinity" | "podAntiAffinity" | "nodeAffinity", _)
        | (
            _,
            "tolerations" | "envFrom" | "imagePullSecrets" | "readinessGates" | "finalizers" | "supplementalGroups",
        ) => Items::Appended,
        _ => return None,
    })
}

/// Objects whose fields exclude or need each other.
fn is_whole(parent: &str, field: &str) -> bool {
    matches!(parent, "envSecretKeyRefs" | "lifecycle")
        || field == "gpu"
        || field.ends_with("Probe")
        || field.ends_with("Profile")
}

pub(crate) fn cut(spec: &Value, layer: Layer) -> Vec<Entry> {
    let mut entries = Vec::new();
    walk(spec, Entry { path: Vec::new(), written: "spec".to_owned(), value: Value::Null, layer }, &mut entries);
    entries
}

fn walk(value: &Value, at: Entry, entries: &mut Vec<Entry>) {
    // The name of a container says nothing of how it or its fields merge.
    let mut last = at.path.iter().rev().map(|step| if let Step::Field(name) = step { name.as_str() } else { "" });
    let (field, parent) = (last.next().unwrap_or_default(), last.next().unwrap_or_default());
    let below = |step: Step, written: String| Entry {
        path: [&at.path[..], &[step]].concat(),
        written,
        value: Value::Null,
        layer: at.layer,
    };
    match (value, items_of(parent, field)) {
        (Value::Null, _) => {}
        (Value::Object(fields), _) if !is_whole(parent, field) => {
            for (name, value) in fields {
                walk(value, below(Step::Field(name.clone()), format!("{}.{name}", at.written)), entries);
            }
        }
        (Value::Array(items), Some(rule)) => {
            let mut seen: HashMap<String, usize> = HashMap::new();
            for (index, item) in items.iter().enumerate() {
                let natural = match rule {
                    Items::Containers => Some(key_of(item, &["name"]).unwrap_or_default()),
                    Items::By(fields) => key_of(item, fields),
                    Items::Appended => None,
                };
                let label = natural.clone().filter(|key| !key.is_empty()).unwrap_or_else(|| index.to_string());
                let key = natural.unwrap_or_else(|| canonical(item));
                let repeats = *seen.entry(key.clone()).and_modify(|count| *count += 1).or_default();
                let at = below(Step::Item(key, repeats), format!("{}[{label}]", at.written));
                match rule {
                    Items::Containers => walk(item, at, entries),
                    Items::Appended if repeats > 0 => {}
                    _ => entries.push(Entry { value: item.clone(), ..at }),
                }
            }
        }
        _ => entries.push(Entry { value: value.clone(), ..at }),
    }
}

fn key_of(item: &Value, fields: &[&str]) -> Option<String> {
    let key = fields.iter().filter_map(|field| item.get(field)).find(|key| !key.is_null() && *key != "")?;
    Some(key.as_str().map_or_else(|| key.to_string(), str::to_owned))
}

pub(crate) fn canonical(item: &Value) -> String {
    let mut item = item.clone();
    // Of two tolerations that differ only in this, the shorter would count.
    if let Some(fields) = item.as_object_mut() {
        fields.remove("tolerationSeconds");
    }
    item.sort_all_objects();
    item.to_string()
}

/// The spec that the entries make, and the path of each in it.
pub(crate) fn join(entries: &[Entry]) -> (Value, Vec<String>) {
    let mut spec = Value::Object(Map::new());
    let mut positions: HashMap<&[Step], usize> = HashMap::new();
    let paths = entries.iter().map(|entry| place(&mut spec, entry, &mut positions).unwrap_or_default()).collect();
    (spec, paths)
}

fn place<'e>(spec: &mut Value, entry: &'e Entry, positions: &mut HashMap<&'e [Step], usize>) -> Option<String> {
    let (mut node, mut path) = (spec, "spec".to_owned());
    for (depth, step) in entry.path.iter().enumerate() {
        match step {
            Step::Field(name) => {
                if !node.is_object() {
                    *node = Value::Object(Map::new());
                }
                node = node.as_object_mut()?.entry(name).or_insert(Value::Null);
                path = format!("{path}.{name}");
            }
            Step::Item(..) => {
                if !node.is_array() {
                    *node = Value::Array(Vec::new());
                }
                let items = node.as_array_mut()?;
                let index = *positions.entry(entry.path.get(..=depth)?).or_insert_with(|| {
                    items.push(Value::Null);
                    items.len() - 1
                });
                node = items.get_mut(index)?;
                path = format!("{path}[{index}]");
            }
        }
    }
    *node = entry.value.clone();
    Some(path)
}
