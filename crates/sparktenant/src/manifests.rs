//! Reading the user's manifests.

use anyhow::{Context, Result, anyhow, bail, ensure};
use kube::{Resource, api::ObjectMeta};
use serde_json::Value;
use sparktenant_api::{
    field::{self, FieldError},
    yaml,
};
use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

pub struct Manifest {
    /// The file, kind and name, for messages.
    pub origin: String,
    kind: String,
    fields: serde_json::Map<String, Value>,
}

/// The objects in a file, or in standard input for `-`, with the items of lists in their place.
pub fn read(path: &Path) -> Result<Vec<Manifest>> {
    let from_stdin = path == Path::new("-");
    let file = if from_stdin { "standard input".to_owned() } else { path.display().to_string() };
    let mut bytes = Vec::new();
    let source: io::Result<Box<dyn Read>> =
        if from_stdin { Ok(Box::new(io::stdin())) } else { File::open(path).map(|file| Box::new(file) as _) };
    source
        .and_then(|source| source.take(yaml::MAX_BYTES as u64 + 1).read_to_end(&mut bytes))
        .with_context(|| file.clone())?;

    let documents = yaml::documents(&bytes).map_err(|error| anyhow!("{file}: {error}"))?;
    let objects = documents.into_iter().flat_map(|mut document| {
        let is_list = document.get("kind").and_then(Value::as_str).is_some_and(|kind| kind.ends_with("List"));
        match document.get_mut("items").filter(|_| is_list) {
            Some(Value::Array(items)) => std::mem::take(items),
            _ => vec![document],
        }
    });
    let manifest = |(object, number): (Value, usize)| {
        let name =
            object.pointer("/metadata/name").and_then(Value::as_str).map(|name| format!(" {name}")).unwrap_or_default();
        match (object.get("kind").and_then(Value::as_str).map(str::to_owned), object) {
            (Some(kind), Value::Object(fields)) => {
                Ok(Manifest { origin: format!("{file}: {kind}{name}"), kind, fields })
            }
            _ => bail!("{file}: object {number} has no kind; it should be a Kubernetes manifest"),
        }
    };
    objects.zip(1..).map(manifest).collect()
}

impl Manifest {
    pub fn is<K: Resource<DynamicType = ()>>(&self) -> bool {
        self.kind == K::kind(&())
    }

    /// The metadata of a `K`, and its field `content` as written.
    pub fn parts<K: Resource<DynamicType = ()>>(&self, content: &str) -> Result<(ObjectMeta, Value)> {
        let parts = || {
            let version = K::api_version(&());
            ensure!(
                self.fields.get("apiVersion").and_then(Value::as_str) == Some(&version),
                FieldError::new("apiVersion", format!("must be {version}"))
            );
            let known = ["apiVersion", "kind", "metadata", "status", "immutable", "binaryData", content];
            if let Some(unknown) = self.fields.keys().find(|field| !known.contains(&field.as_str())) {
                bail!(FieldError::unknown(unknown));
            }
            let given = |field| {
                self.fields
                    .get(field)
                    .filter(|value| !value.is_null())
                    .cloned()
                    .unwrap_or_else(|| Value::Object(Default::default()))
            };
            let mut metadata: ObjectMeta = field::decode("metadata", &given("metadata"))?;
            // The API server would add five characters of its own.
            let generated = metadata
                .generate_name
                .as_ref()
                .map(|prefix| format!("{}xxxxx", prefix.chars().take(58).collect::<String>()));
            metadata.name =
                Some(metadata.name.or(generated).ok_or_else(|| FieldError::new("metadata.name", "is required"))?);
            Ok((metadata, given(content)))
        };
        parts().with_context(|| self.origin.clone())
    }
}
