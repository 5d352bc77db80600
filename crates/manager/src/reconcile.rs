//! Which way a tenant goes: to be provisioned, drained or dismantled.

use crate::{Manager, desired::Tenant, pass::Pass, status::Part};
use kube::{
    ResourceExt,
    api::{Patch, PatchParams},
    runtime::reflector::ObjectRef,
};
use serde_json::json;
use sparktenant_api::{
    conditions, labels,
    tenant::{DEFAULT_CLASS, SparkTenantSpec, StoredTenant, condition},
};
use sparktenant_runtime::reconcile::{Error, Reconciler, Result};
use std::time::Duration;

impl Reconciler for Manager {
    type Object = StoredTenant;

    async fn reconcile(&self, stored: &StoredTenant) -> Result<Option<Duration>> {
        let deleted_at = stored.metadata.deletion_timestamp.as_ref().map(|time| time.0);
        if !stored.finalizers().iter().any(|finalizer| finalizer == labels::FINALIZER) {
            if deleted_at.is_none() {
                self.set_finalizer(stored, true).await?;
            }
            return Ok(None);
        }

        // Without its class we know enough to remove a tenant, but would loosen its guard rails by provisioning it.
        let (mut spec, problem) = match self.resolve(stored).await? {
            Ok(spec) => (spec, None),
            Err(problem) => (stored.resolve_alone(), Some(problem)),
        };
        spec.cordoned |= deleted_at.is_some();
        let (name, namespace) = (stored.name_any(), stored.job_namespace());
        let mut pass = Pass::new(
            self,
            stored,
            Tenant { name: &name, namespace: &namespace, spec: &spec, installation: &self.installation },
        );
        match (deleted_at, problem) {
            (None, None) => pass.provision().await?,
            (None, Some(problem)) => {
                self.rollout.leave(&name);
                pass.anchor().await?;
                pass.findings.overrule(problem);
            }
            (Some(at), problem) if !conditions::holds(&stored.status.conditions, condition::DRAINED) => {
                pass.drain(at, problem.is_none()).await?
            }
            (Some(_), _) => {
                if pass.dismantle().await? {
                    return self.set_finalizer(stored, false).await.map(|()| None);
                }
            }
        }
        pass.finish().await
    }
}

impl Manager {
    async fn resolve(&self, tenant: &StoredTenant) -> Result<Result<SparkTenantSpec, Part>> {
        let name = tenant.class_name();
        let class = self.classes.get(&ObjectRef::new(name));
        if class.is_none() && (name != DEFAULT_CLASS || tenant.status.observed_generation.is_none()) {
            // A class and its tenants are often applied together, and their watches race.
            if self.class_api().get_opt(name).await?.is_some() {
                return Err(Error::Stale);
            }
            if name != DEFAULT_CLASS {
                let message = format!("SparkTenantClass {name} does not exist. Create it, or change spec.className");
                return Ok(Err(Part::stalled("ClassNotFound", message)));
            }
        }
        Ok(tenant.resolve(class.as_deref()).map_err(|error| Part::stalled("InvalidSpec", error.to_string())))
    }

    async fn set_finalizer(&self, tenant: &StoredTenant, present: bool) -> Result<()> {
        let others = tenant.finalizers().iter().map(String::as_str).filter(|finalizer| *finalizer != labels::FINALIZER);
        let finalizers: Vec<&str> = others.chain(present.then_some(labels::FINALIZER)).collect();
        let patch = json!({"metadata": {"resourceVersion": tenant.resource_version(), "finalizers": finalizers}});
        match self.tenant_api().patch(&tenant.name_any(), &PatchParams::default(), &Patch::Merge(patch)).await {
            Err(kube::Error::Api(status)) if status.is_not_found() => Ok(()),
            outcome => Ok(outcome.map(drop)?),
        }
    }
}
