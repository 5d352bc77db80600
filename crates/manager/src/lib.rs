//! The manager: turns each SparkTenant into a namespace, RBAC, a controller and webhooks, and takes them away again.
//!
//! Start at `reconcile`, which leads to `provision` or `removal`. Both write what `desired` describes.

mod certificate;
mod desired;
mod health;
mod namespace;
mod objects;
mod options;
mod pass;
mod probe;
mod provision;
mod reconcile;
mod removal;
mod rollout;
mod status;
mod sweep;

pub use options::Options;

use futures::{Stream, StreamExt, future::ready, stream};
use k8s_openapi::api::core::v1::Namespace;
use kube::{
    Api, Client, ResourceExt,
    core::PartialObjectMeta,
    runtime::reflector::{ObjectRef, Store},
};
use objects::{Kind, cache::Cache};
use options::Installation;
use sparktenant_api::tenant::{StoredClass, StoredTenant};
use sparktenant_runtime::{
    events::Events,
    process::Process,
    watch::{self, Change},
};
use std::sync::Arc;

/// Enough that a few tenants with slow webhooks leave room for the rest.
const CONCURRENCY: u16 = 64;

struct Manager {
    client: Client,
    installation: Installation,
    events: Events,
    tenants: Store<StoredTenant>,
    classes: Store<StoredClass>,
    namespaces: Store<PartialObjectMeta<Namespace>>,
    objects: Arc<Cache>,
    rollout: rollout::Rollout,
    prober: probe::Prober,
}

/// Runs until SIGTERM, or until it loses its Lease.
pub async fn run(options: Options) -> anyhow::Result<()> {
    let Options { process, fleet } = options;
    let installation = fleet.installation(&process.system_namespace)?;
    let process = Process::start(process).await?;
    let client = process.client.clone();

    let (tenants, tenant_changes) = watch::cached(Api::all(client.clone()), Default::default(), |_| {});
    let (classes, class_changes) = watch::cached(Api::all(client.clone()), Default::default(), |_| {});
    let (namespaces, namespace_changes) = watch::cached(Api::all(client.clone()), Default::default(), |_| {});
    let manager = Arc::new(Manager {
        events: Events::new(client.clone(), "sparktenant.dev/manager", &process.options.identity),
        rollout: rollout::Rollout::new(fleet.controller_image, fleet.rollout_batch_size.get()),
        objects: Arc::default(),
        prober: probe::Prober::default(),
        client,
        installation,
        tenants,
        classes,
        namespaces,
    });
    let mut triggers = stream::select_all([
        watch::objects(
            tenant_changes.map(|change| change.map(|tenant| tenant.name_any())),
            manager.tenants.clone(),
            None,
        )
        .boxed(),
        manager.tenants_naming(class_changes, |tenant| tenant.class_name().to_owned()).boxed(),
        manager.tenants_naming(namespace_changes, StoredTenant::job_namespace).boxed(),
        manager
            .objects
            .watch(&manager.client, &manager.installation.namespace)
            .map(|name| ObjectRef::new(&name))
            .boxed(),
    ]);

    let work = async {
        // Acting on half a cache would create what exists and sweep what is in use.
        watch::drive_until(&mut triggers, manager.caches_complete()).await;
        manager.resume_rollout();
        let triggers = stream::iter(watch::everything(&manager.tenants)).chain(triggers);
        let reconciling = sparktenant_runtime::reconcile::run(
            manager.clone(),
            manager.tenants.clone(),
            triggers,
            CONCURRENCY,
            process.telemetry.clone(),
        );
        tokio::select! { () = reconciling => {}, () = manager.sweep_forever() => {} }
    };
    process.become_ready(watch::wait_for_access(manager.tenant_api())).await;
    process.lead(process.election("sparktenant-manager").creating(), work).await
}

impl Manager {
    fn tenant_api(&self) -> Api<StoredTenant> {
        Api::all(self.client.clone())
    }

    fn class_api(&self) -> Api<StoredClass> {
        Api::all(self.client.clone())
    }

    async fn caches_complete(&self) {
        // These fail only if their watch is dropped, and it is being driven beside us.
        let _ = futures::join!(
            self.tenants.wait_until_ready(),
            self.classes.wait_until_ready(),
            self.namespaces.wait_until_ready()
        );
        self.objects.complete().await;
    }

    /// The tenants whose `named` object has changed.
    fn tenants_naming<K: ResourceExt, S: Stream<Item = Change<K>>>(
        &self,
        changes: S,
        named: fn(&StoredTenant) -> String,
    ) -> impl Stream<Item = ObjectRef<StoredTenant>> + use<K, S> {
        let tenants = self.tenants.clone();
        changes.flat_map(move |change| {
            let name = match change {
                Change::One(object) => Some(object.name_any()),
                Change::All => None,
            };
            let concerned =
                move |tenant: &Arc<StoredTenant>| ready(name.as_ref().is_none_or(|name| *name == named(tenant)));
            stream::iter(tenants.state()).filter(concerned).map(|tenant| ObjectRef::from_obj(&*tenant))
        })
    }

    fn resume_rollout(&self) {
        for tenant in self.tenants.state() {
            let name = tenant.name_any();
            let deployment = self
                .objects
                .of(&name)
                .into_values()
                .find(|live| live.key.kind == Kind::Deployment)
                .and_then(|live| live.typed());
            if let Some((deployed, proven)) =
                deployment.as_ref().and_then(desired::image_of).zip(tenant.status.controller_image.as_ref())
            {
                self.rollout.resume(&name, deployed, proven);
            }
        }
    }
}
