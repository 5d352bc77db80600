//! Errors that name a field, and decoding that produces them.

use serde::{Deserialize, Deserializer, de::DeserializeOwned};
use serde_json::Value;

/// What is wrong with one field, and how to mend it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{path}: {message}")]
pub struct FieldError {
    pub path: String,
    pub message: String,
}

impl FieldError {
    pub fn new(path: impl Into<String>, message: impl Into<String>) -> Self {
        Self { path: path.into(), message: message.into() }
    }

    pub fn unknown(path: impl Into<String>) -> Self {
        Self::new(path, "unknown field; check its spelling and indentation, or remove it")
    }
}

/// Decodes the `value` found at `root`. A null counts as absent, and an unknown field is an error.
pub fn decode<T: DeserializeOwned>(root: &str, value: &Value) -> Result<T, FieldError> {
    let (decoded, unknown) = decode_leniently(root, value)?;
    match unknown.into_iter().next() {
        Some(path) => Err(FieldError::unknown(path)),
        None => Ok(decoded),
    }
}

/// As [`decode`], but returns the paths of unknown fields beside the value.
pub fn decode_leniently<T: DeserializeOwned>(root: &str, value: &Value) -> Result<(T, Vec<String>), FieldError> {
    let mut unknown = Vec::new();
    let mut note = |path: serde_ignored::Path| unknown.push(spell(root, &path));
    let decoded = serde_path_to_error::deserialize(serde_ignored::Deserializer::new(without_nulls(value), &mut note));
    let decoded = decoded.map_err(|error| {
        let path = match error.path().to_string().as_str() {
            "." => root.to_owned(),
            below => format!("{root}.{below}"),
        };
        FieldError::new(path, with_mend(error.into_inner().to_string()))
    })?;
    Ok((decoded, unknown))
}

fn with_mend(message: String) -> String {
    let unquoted = ["integer", "floating point", "boolean"].iter().any(|kind| message.contains(kind));
    if message.ends_with("expected a string") && unquoted {
        format!("{message}; put the value in quotes")
    } else if let Some((start, kind)) = message.rsplit_once("expected ").filter(|_| message.starts_with("invalid ")) {
        let expected = match kind {
            "i32" | "i64" => "an integer",
            "u16" | "u32" => "a whole number that is not negative",
            "a boolean" => kind,
            _ => return message,
        };
        let mend = if start.starts_with("invalid type: string") { "; write the value without quotes" } else { "" };
        format!("{start}expected {expected}{mend}")
    } else {
        message
    }
}

fn spell(root: &str, path: &serde_ignored::Path) -> String {
    use serde_ignored::Path;
    match path {
        Path::Root => root.to_owned(),
        Path::Seq { parent, index } => format!("{}[{index}]", spell(root, parent)),
        Path::Map { parent, key } => format!("{}.{key}", spell(root, parent)),
        Path::Some { parent } | Path::NewtypeStruct { parent } | Path::NewtypeVariant { parent } => spell(root, parent),
    }
}

pub(crate) fn without_nulls(value: &Value) -> Value {
    match value {
        Value::Object(map) => map
            .iter()
            .filter(|(_, value)| !value.is_null())
            .map(|(key, value)| (key.clone(), without_nulls(value)))
            .collect(),
        Value::Array(items) => items.iter().map(without_nulls).collect(),
        scalar => scalar.clone(),
    }
}

/// For watched objects, where one undecodable field would fail the list of all of them.
pub(crate) fn or_default<'de, D: Deserializer<'de>, T: DeserializeOwned + Default>(input: D) -> Result<T, D::Error> {
    Ok(serde_json::from_value(Value::deserialize(input)?).unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::application::SparkApplicationSpec;
    use serde_json::json;

    fn refusal(spec: Value) -> String {
        decode::<SparkApplicationSpec>("spec", &spec).unwrap_err().to_string()
    }

    #[test]
    fn errors_name_the_field_and_the_mend() {
        assert_eq!(
            refusal(json!({"sparkConf": {"spark.ui.port": 4040}})),
            "spec.sparkConf.spark.ui.port: invalid type: integer `4040`, expected a string; put the value in quotes"
        );
        assert_eq!(
            refusal(json!({"driver": {"cores": "2"}})),
            "spec.driver.cores: invalid type: string \"2\", expected an integer; write the value without quotes"
        );
        assert!(
            refusal(json!({"driver": {"sidecars": [{"name": "a", "imag": "b"}]}}))
                .starts_with("spec.driver.sidecars[0].imag: unknown")
        );
    }

    #[test]
    fn null_means_absent() {
        let spec: SparkApplicationSpec =
            decode("spec", &json!({"arguments": null, "driver": {"labels": null}})).unwrap();
        assert_eq!(spec, SparkApplicationSpec::default());
    }
}
