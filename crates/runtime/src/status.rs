//! Writing an object's status.

use crate::reconcile::Result;
use kube::{
    Api, Resource, ResourceExt,
    api::{Patch, PatchParams},
};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::json;
use std::fmt::Debug;

/// Replaces the status, unless the object has changed since `seen`: the status was decided from that view.
pub async fn write<K>(api: &Api<K>, seen: &K, status: &impl Serialize) -> Result<K>
where
    K: Resource + Clone + DeserializeOwned + Debug,
{
    let patch = serde_json::from_value(json!([
        {"op": "replace", "path": "/metadata/resourceVersion", "value": seen.resource_version()},
        {"op": "add", "path": "/status", "value": serde_json::to_value(status)?},
    ]))?;
    let params = PatchParams { field_manager: Some(crate::FIELD_MANAGER.to_owned()), ..Default::default() };
    Ok(api.patch_status(&seen.name_any(), &params, &Patch::Json::<()>(patch)).await?)
}
