//! Kubeflow's `SparkApplication`.

mod role;
mod spec;
mod status;
mod submission_id;

pub use role::*;
pub use spec::*;
pub use status::*;
pub use submission_id::*;

use crate::field;
use kube::{Resource, api::ObjectMeta};
use serde::Deserialize;
use serde_json::Value;

/// A SparkApplication as stored. The spec stays undecoded, so that one malformed object cannot fail a whole list.
#[derive(Clone, Debug, Default, Deserialize, Resource)]
#[resource(inherit = SparkApplication)]
pub struct StoredApplication {
    pub metadata: ObjectMeta,
    #[serde(default)]
    pub spec: Value,
    #[serde(default)]
    pub status: SparkApplicationStatus,
}

impl StoredApplication {
    /// One field of the spec, if it is there and well-formed, whatever is wrong with the others.
    pub fn spec_field<T: serde::de::DeserializeOwned>(&self, name: &str) -> Option<T> {
        field::decode_leniently(name, self.spec.get(name)?).ok().map(|(value, _)| value)
    }
}
