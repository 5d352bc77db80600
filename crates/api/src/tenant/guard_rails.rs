//! What the API server enforces in a tenant's namespace.

use crate::crds::rules;
use k8s_openapi::{api::networking::v1::NetworkPolicyPeer, apimachinery::pkg::api::resource::Quantity};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

pub type Quantities = BTreeMap<String, Quantity>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum PodSecurity {
    Restricted,
    Baseline,
    Privileged,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct NetworkSpec {
    /// Admit connections only from the namespace itself and from allowFrom.
    /// Default: true in a namespace that we created, false in an existing one.
    pub isolated: Option<bool>,
    /// Who else may connect while the namespace is isolated, as in a NetworkPolicy's `from`.
    #[schemars(length(max = 64))]
    pub allow_from: Vec<NetworkPolicyPeer>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct QuotaSpec {
    /// The namespace's ResourceQuota. Default: none.
    #[schemars(transform = rules::quantities)]
    pub hard: Quantities,
    /// What containers get if they leave a request or limit out. A quota on CPU or memory would refuse them.
    pub container_defaults: ContainerDefaults,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ContainerDefaults {
    /// Default: 100m of CPU and 128Mi of memory, each only if the quota counts that resource.
    #[schemars(transform = rules::quantities)]
    pub requests: Quantities,
    /// Default: 1 CPU and 1Gi of memory, each only if the quota counts that resource's limits.
    #[schemars(transform = rules::quantities)]
    pub limits: Quantities,
}
