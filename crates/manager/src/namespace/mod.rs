//! Creating, claiming and letting go of a tenant's namespace. It never has an owner reference: after a restore
//! from backup, a stale one would delete it.

pub mod claim;

use crate::{Manager, desired::Tenant, status::Part};
use k8s_openapi::api::core::v1::Namespace;
use kube::{
    Api, ResourceExt,
    api::{DeleteParams, ObjectMeta, Patch, PatchParams, PostParams, Preconditions},
    runtime::reflector::ObjectRef,
};
use serde_json::{Value, json};
use sparktenant_api::{StringMap, tenant::NamespaceOrigin};
use sparktenant_runtime::{FIELD_MANAGER, reconcile::Result};
use tracing::info;

/// Whether a tenant has its namespace.
pub enum Tenure {
    Held(NamespaceOrigin),
    Denied(Part),
}

impl Manager {
    fn namespace_api(&self) -> Api<Namespace> {
        Api::all(self.client.clone())
    }

    /// Absence has grave consequences, so the API server confirms it.
    pub(crate) async fn find_namespace(&self, name: &str) -> Result<Option<ObjectMeta>> {
        match self.namespaces.get(&ObjectRef::new(name)) {
            Some(namespace) => Ok(Some(namespace.metadata.clone())),
            None => Ok(self.namespace_api().get_opt(name).await?.map(|namespace| namespace.metadata)),
        }
    }

    /// `known` is the origin of the namespace that the tenant had before. One that vanished took data with it, and is
    /// not made again.
    pub(crate) async fn claim_namespace(&self, tenant: Tenant<'_>, known: Option<NamespaceOrigin>) -> Result<Tenure> {
        let name = tenant.namespace;
        if name == self.installation.namespace || name.starts_with("kube-") {
            let message = format!(
                "{name} is a system namespace. Delete this tenant, and create it with another spec.namespace.name"
            );
            return Ok(Tenure::Denied(Part::stalled("NamespaceReserved", message)));
        }
        let Some(namespace) = self.find_namespace(name).await? else {
            if known.is_some() {
                let message = format!(
                    "namespace {name} was deleted. Restore it, or delete and create this tenant for an empty one"
                );
                return Ok(Tenure::Denied(Part::stalled("NamespaceLost", message)));
            }
            let metadata = claim::claimed(
                &claim::created(name, tenant.name),
                tenant.name,
                tenant.spec,
                &tenant.settings.policies,
                NamespaceOrigin::Created,
            );
            let params = PostParams { field_manager: Some(FIELD_MANAGER.to_owned()), dry_run: false };
            self.namespace_api().create(&params, &Namespace { metadata, ..Default::default() }).await?;
            info!(namespace = name, "created the namespace");
            return Ok(Tenure::Held(NamespaceOrigin::Created));
        };
        if namespace.deletion_timestamp.is_some() {
            return Ok(Tenure::Denied(Part::progressing(
                "NamespaceTerminating",
                format!("namespace {name} is being deleted"),
            )));
        }
        if let Some(holder) = claim::holder(&namespace).filter(|holder| holder != tenant.name) {
            let message =
                format!("namespace {name} belongs to tenant {holder}. This tenant takes over once that one is gone");
            return Ok(Tenure::Denied(Part::stalled("NamespaceConflict", message)));
        }
        // Losing an annotation must not take the guard rails away.
        let origin = known
            .filter(|known| *known == NamespaceOrigin::Created)
            .unwrap_or_else(|| claim::origin(&namespace, tenant.name));
        self.rewrite_namespace(
            &namespace,
            &claim::claimed(&namespace, tenant.name, tenant.spec, &tenant.settings.policies, origin),
        )
        .await?;
        Ok(Tenure::Held(origin))
    }

    pub(crate) async fn release_namespace(&self, namespace: &ObjectMeta) -> Result<()> {
        self.rewrite_namespace(namespace, &claim::released(namespace)).await
    }

    /// Only if it is still as we saw it, claim and all.
    pub(crate) async fn delete_namespace(&self, namespace: &ObjectMeta) -> Result<()> {
        let seen = Preconditions { uid: namespace.uid.clone(), resource_version: namespace.resource_version.clone() };
        let name = namespace.name.as_deref().unwrap_or_default();
        self.namespace_api().delete_opt(name, &DeleteParams::default().preconditions(seen)).await?;
        info!(namespace = name, "deleting the namespace");
        Ok(())
    }

    /// The resourceVersion settles a race between two tenants for one namespace.
    async fn rewrite_namespace(&self, from: &ObjectMeta, to: &ObjectMeta) -> Result<()> {
        let (labels, annotations) = (changes(&from.labels, &to.labels), changes(&from.annotations, &to.annotations));
        if labels.is_empty() && annotations.is_empty() {
            return Ok(());
        }
        let patch = json!({"metadata": {"resourceVersion": from.resource_version, "labels": labels, "annotations": annotations}});
        let params = PatchParams { field_manager: Some(FIELD_MANAGER.to_owned()), ..Default::default() };
        let written =
            self.namespace_api().patch(from.name.as_deref().unwrap_or_default(), &params, &Patch::Merge(patch)).await?;
        info!(namespace = written.name_any(), "updated the namespace");
        Ok(())
    }
}

/// The merge patch from one map to another.
fn changes(from: &Option<StringMap>, to: &Option<StringMap>) -> serde_json::Map<String, Value> {
    let value = |map: &Option<StringMap>, key: &str| json!(map.as_ref().and_then(|map| map.get(key)));
    let keys = from.iter().chain(to).flat_map(StringMap::keys);
    keys.filter(|key| value(from, key) != value(to, key)).map(|key| (key.clone(), value(to, key))).collect()
}
