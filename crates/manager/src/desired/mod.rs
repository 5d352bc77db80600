//! What a tenant should have, as pure functions of its spec.

mod access;
mod controller;
mod guard_rails;
mod webhooks;

use crate::{
    Installation,
    objects::{Key, Kind, Wanted},
};
use anyhow::{Context, Result};
use kube::{Resource, ResourceExt, api::ObjectMeta};
use serde::Serialize;
use sparktenant_api::{
    StringMap, labels,
    settings::{self, TenantSettings},
    tenant::SparkTenantSpec,
};

pub use controller::image_of;

/// The name of what a tenant's namespace has one of, and the prefix of our other names there.
const OURS: &str = "sparktenant";

#[derive(Clone, Copy)]
pub struct Tenant<'a> {
    pub name: &'a str,
    pub namespace: &'a str,
    pub spec: &'a SparkTenantSpec,
    /// What its controller is told, with the policies that are in force.
    pub settings: &'a TenantSettings,
    pub installation: &'a Installation,
}

/// The name of a tenant's cluster-scoped objects.
pub fn cluster_name(tenant: &str) -> String {
    format!("{OURS}-tenant-{tenant}")
}

pub fn anchor_key(tenant: &str) -> Key {
    Key::new(Kind::ClusterRole, None, &cluster_name(tenant))
}

impl Tenant<'_> {
    /// The key of the tenant's object of this kind in the system namespace.
    pub fn system_key(&self, kind: Kind) -> Key {
        Key::new(kind, Some(&self.installation.namespace), &self.controller_name())
    }

    fn controller_name(&self) -> String {
        settings::controller_name(self.name)
    }

    fn labels(&self) -> StringMap {
        string_map([(labels::TENANT, self.name), (labels::MANAGED_BY, OURS)])
    }

    fn metadata(&self, namespace: Option<&str>, name: &str) -> ObjectMeta {
        ObjectMeta {
            name: Some(name.to_owned()),
            namespace: namespace.map(str::to_owned),
            labels: Some(self.labels()),
            ..Default::default()
        }
    }

    fn in_cluster(&self) -> ObjectMeta {
        self.metadata(None, &cluster_name(self.name))
    }

    fn in_system(&self) -> ObjectMeta {
        self.metadata(Some(&self.installation.namespace), &self.controller_name())
    }

    fn in_namespace(&self, name: &str) -> ObjectMeta {
        self.metadata(Some(self.namespace), name)
    }
}

fn wanted<K: Resource<DynamicType = ()> + Serialize>(object: K) -> Result<Wanted> {
    let kind =
        K::kind(&()).parse().with_context(|| format!("{} is not a kind that the manager watches", K::kind(&())))?;
    Ok(Wanted {
        key: Key::new(kind, object.namespace().as_deref(), &object.name_any()),
        body: serde_json::to_value(object)?,
    })
}

fn string_map<const N: usize>(pairs: [(&str, &str); N]) -> StringMap {
    pairs.into_iter().map(|(key, value)| (key.to_owned(), value.to_owned())).collect()
}

fn strings(items: &[&str]) -> Vec<String> {
    items.iter().map(|&item| item.to_owned()).collect()
}
