//! The objects made for tenants, whatever their kind: naming, caching, comparing and writing them.

pub mod cache;
mod drift;
pub mod writer;

use k8s_openapi::api::{
    admissionregistration::v1::{MutatingWebhookConfiguration, ValidatingWebhookConfiguration},
    apps::v1::Deployment,
    coordination::v1::Lease,
    core::v1::{ConfigMap, LimitRange, Pod, ResourceQuota, Secret, Service, ServiceAccount},
    networking::v1::NetworkPolicy,
    rbac::v1::{ClusterRole, ClusterRoleBinding, Role, RoleBinding},
};
use kube::{
    Api, Client, ResourceExt,
    api::{ApiResource, DynamicObject},
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use sparktenant_api::labels;
use std::fmt;

/// In the order of removal: webhooks before what serves them, and the anchor, a ClusterRole, last.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::Display, strum::EnumString, strum::EnumIter,
)]
pub enum Kind {
    ValidatingWebhookConfiguration,
    MutatingWebhookConfiguration,
    Deployment,
    /// A controller's pod. We only read these.
    Pod,
    Service,
    Secret,
    ConfigMap,
    Lease,
    RoleBinding,
    Role,
    ServiceAccount,
    NetworkPolicy,
    ResourceQuota,
    LimitRange,
    ClusterRoleBinding,
    ClusterRole,
}

impl Kind {
    fn resource(self) -> ApiResource {
        match self {
            Self::ValidatingWebhookConfiguration => ApiResource::erase::<ValidatingWebhookConfiguration>(&()),
            Self::MutatingWebhookConfiguration => ApiResource::erase::<MutatingWebhookConfiguration>(&()),
            Self::Deployment => ApiResource::erase::<Deployment>(&()),
            Self::Pod => ApiResource::erase::<Pod>(&()),
            Self::Service => ApiResource::erase::<Service>(&()),
            Self::Secret => ApiResource::erase::<Secret>(&()),
            Self::ConfigMap => ApiResource::erase::<ConfigMap>(&()),
            Self::Lease => ApiResource::erase::<Lease>(&()),
            Self::RoleBinding => ApiResource::erase::<RoleBinding>(&()),
            Self::Role => ApiResource::erase::<Role>(&()),
            Self::ServiceAccount => ApiResource::erase::<ServiceAccount>(&()),
            Self::NetworkPolicy => ApiResource::erase::<NetworkPolicy>(&()),
            Self::ResourceQuota => ApiResource::erase::<ResourceQuota>(&()),
            Self::LimitRange => ApiResource::erase::<LimitRange>(&()),
            Self::ClusterRoleBinding => ApiResource::erase::<ClusterRoleBinding>(&()),
            Self::ClusterRole => ApiResource::erase::<ClusterRole>(&()),
        }
    }

    /// The manager has no rights on these kinds outside the system namespace.
    fn is_system_only(self) -> bool {
        matches!(
            self,
            Self::Deployment | Self::Pod | Self::Service | Self::Secret | Self::ConfigMap | Self::Lease | Self::Role
        )
    }

    pub fn api(self, client: &Client, namespace: Option<&str>) -> Api<DynamicObject> {
        match namespace {
            Some(namespace) => Api::namespaced_with(client.clone(), namespace, &self.resource()),
            None => Api::all_with(client.clone(), &self.resource()),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    pub kind: Kind,
    pub namespace: Option<String>,
    pub name: String,
}

impl Key {
    pub fn new(kind: Kind, namespace: Option<&str>, name: &str) -> Self {
        Self { kind, namespace: namespace.map(str::to_owned), name: name.to_owned() }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match &self.namespace {
            Some(namespace) => write!(out, "{} {namespace}/{}", self.kind, self.name),
            None => write!(out, "{} {}", self.kind, self.name),
        }
    }
}

/// An object as it should be, without its owner references.
#[derive(Clone, Debug)]
pub struct Wanted {
    pub key: Key,
    pub body: serde_json::Value,
}

/// An object as the API server has it, less its managedFields.
#[derive(Debug)]
pub struct Live {
    pub key: Key,
    /// Its metadata alone.
    pub object: DynamicObject,
    /// The rest as text, which takes a tenth of the memory.
    content: Box<str>,
    /// Someone else has set a field that is ours to decide.
    tampered: bool,
}

impl Live {
    fn new(kind: Kind, mut object: DynamicObject) -> Self {
        let tampered = drift::reclaimed(kind, &object.metadata.managed_fields.take().unwrap_or_default()).is_some();
        let content = object.data.take().to_string().into();
        object.types = None;
        Self {
            key: Key::new(kind, object.metadata.namespace.as_deref(), &object.name_any()),
            object,
            content,
            tampered,
        }
    }

    /// The tenant that we made it for. The label alone does not say so: a team may put it on objects of its own.
    pub fn tenant(&self) -> Option<&str> {
        let labelled = self.object.labels().get(labels::TENANT).map(String::as_str);
        // An anchor has no owner to fall back on, but its name is reserved.
        if self.key.kind == Kind::Pod || labelled.is_some_and(|tenant| self.key == crate::desired::anchor_key(tenant)) {
            return labelled;
        }
        let applied =
            self.object.annotations().get(labels::APPLIED).and_then(|applied| Some(applied.split_once('/')?.0));
        let owner = || {
            self.object
                .owner_references()
                .iter()
                .find(|owner| owner.kind == "SparkTenant" && owner.controller == Some(true))
        };
        applied.or_else(|| Some(&owner()?.name))
    }

    pub fn to_json(&self) -> Value {
        let (resource, mut whole) = (self.key.kind.resource(), self.content.parse().unwrap_or_default());
        if let Value::Object(fields) = &mut whole {
            let head = [
                ("apiVersion", json!(resource.api_version)),
                ("kind", json!(resource.kind)),
                ("metadata", json!(self.object.metadata)),
            ];
            fields.extend(head.map(|(name, value)| (name.to_owned(), value)));
        }
        whole
    }

    pub fn typed<K: DeserializeOwned>(&self) -> Option<K> {
        serde_json::from_value(self.to_json()).ok()
    }
}
