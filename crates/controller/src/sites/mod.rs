//! All that people connect to: the UIs of jobs, Connect servers and the History Server.
//!
//! These run beside the reconciler of applications, so that a slow or failing provider never holds up a job.

mod connect;
mod history;
mod jobs;
mod publish;

use crate::{application::pods, tenant::Tenant};
use futures::{
    Stream, StreamExt,
    channel::mpsc::{UnboundedSender, unbounded},
    stream,
};
use k8s_openapi::api::core::v1::Service;
use kube::{ResourceExt, runtime::reflector::Store};
use parking_lot::Mutex;
use sparktenant_api::{application::PackedApplication, connect::StoredConnect, labels};
use sparktenant_runtime::{
    reconcile,
    telemetry::Telemetry,
    watch::{self, Change},
};
use std::{collections::HashMap, sync::Arc};
use tokio::sync::Notify;

const CONCURRENCY: u16 = 8;

pub struct Sites {
    tenant: Arc<Tenant>,
    applications: Store<PackedApplication>,
    pods: Arc<pods::Cache>,
    services: Store<Service>,
    /// By the name of each job that has a driver.
    reaches: Mutex<HashMap<String, jobs::Entry>>,
    to_jobs: UnboundedSender<Change<String>>,
    to_connects: UnboundedSender<Change<String>>,
    to_applications: UnboundedSender<Change<String>>,
    history_stirred: Notify,
}

/// A receiver goes only when we all stop.
fn send(channel: &UnboundedSender<Change<String>>, change: Change<String>) {
    let _ = channel.unbounded_send(change);
}

impl Sites {
    /// The future does the work, and must not start before the caches given here are complete.
    pub fn new(
        tenant: Arc<Tenant>,
        applications: Store<PackedApplication>,
        pods: Arc<pods::Cache>,
        to_applications: UnboundedSender<Change<String>>,
        telemetry: Arc<Telemetry>,
    ) -> (Arc<Self>, impl Future<Output = ()>) {
        let (services, service_changes) =
            watch::cached(tenant.api::<Service>(), watch::in_small_pages().labels(labels::PROVIDER), |_| {});
        let ((to_jobs, jobs), (to_connects, connects)) = (unbounded(), unbounded());
        let (reaches, history_stirred) = Default::default();
        let this = Arc::new(Self {
            tenant,
            applications,
            pods,
            services,
            reaches,
            to_jobs,
            to_connects,
            to_applications,
            history_stirred,
        });
        let sites = this.clone();
        (this, async move {
            tokio::select! {
                () = service_changes.for_each(async |change| sites.route(change)) => {}
                () = sites.clone().reconcile(jobs, connects, telemetry) => {}
            }
        })
    }

    async fn reconcile(
        self: Arc<Self>,
        jobs: impl Stream<Item = Change<String>> + Send + 'static,
        connects: impl Stream<Item = Change<String>> + Send + 'static,
        telemetry: Arc<Telemetry>,
    ) {
        // It fails only if the watch is dropped, and then so are we.
        let _ = self.services.wait_until_ready().await;
        let namespace = Some(self.tenant.namespace.clone());
        let jobs = watch::objects(jobs, self.applications.clone(), namespace.clone());
        let (store, changes) = watch::cached(self.tenant.api::<StoredConnect>(), Default::default(), |_| {});
        let connects = stream::select_all([
            connects.boxed(),
            changes.map(|change| change.map(|connect| connect.name_any())).boxed(),
            self.tenant.setting_changes().map(|()| Change::All).boxed(),
        ]);
        let connects = watch::objects(connects, store.clone(), namespace);
        tokio::select! {
            () = reconcile::run(Arc::new(jobs::Jobs(self.clone())), self.applications.clone(), jobs, CONCURRENCY, telemetry.clone()) => {}
            () = reconcile::run(Arc::new(connect::Connects(self.clone())), store, connects, CONCURRENCY, telemetry) => {}
            () = self.keep_history() => {}
        }
    }

    /// Hands a change of a Service to whatever owns it.
    fn route(&self, change: Change<Service>) {
        let services = match change {
            Change::One(service) => vec![Arc::new(service)],
            Change::All => self.services.state(),
        };
        for owner in services.iter().flat_map(|service| service.owner_references()) {
            match owner.kind.as_str() {
                "SparkApplication" => send(&self.to_jobs, Change::One(owner.name.clone())),
                "SparkConnect" => send(&self.to_connects, Change::One(owner.name.clone())),
                _ => self.history_stirred.notify_one(),
            }
        }
    }

    /// Hears of each application that has changed, or whose pods have.
    pub fn notice(&self, change: &Change<String>) {
        match change {
            Change::One(name) => name
                .strip_suffix(sparktenant_spark::connect::SUFFIX)
                .into_iter()
                .for_each(|name| send(&self.to_connects, Change::One(name.to_owned()))),
            Change::All => send(&self.to_connects, Change::All),
        }
    }
}
