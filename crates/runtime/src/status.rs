//! Writing an object's status.

use crate::reconcile::Result;
use kube::{
    Api, Resource, ResourceExt,
    api::{ObjectMeta, Patch, PatchParams},
    core::Request,
};
use serde::{Deserialize, Serialize};
use serde_json::json;

/// As much of a reply as a writer needs.
#[derive(Deserialize)]
pub struct Receipt {
    #[serde(with = "sparktenant_api::bounded::Metadata")]
    pub metadata: ObjectMeta,
}

/// Replaces the status, unless the object has changed since `seen`: the status was decided from that view.
pub async fn write<K: Resource + Clone>(api: &Api<K>, seen: &K, status: &impl Serialize) -> Result<Receipt> {
    let patch = serde_json::from_value(json!([
        {"op": "replace", "path": "/metadata/resourceVersion", "value": seen.resource_version()},
        {"op": "add", "path": "/status", "value": serde_json::to_value(status)?},
    ]))?;
    let params = PatchParams { field_manager: Some(crate::FIELD_MANAGER.to_owned()), ..Default::default() };
    let request = Request::new(api.resource_url()).patch_subresource(
        "status",
        &seen.name_any(),
        &params,
        &Patch::Json::<()>(patch),
    );
    Ok(api.clone().into_client().request(request.map_err(kube::Error::BuildRequest)?).await?)
}
