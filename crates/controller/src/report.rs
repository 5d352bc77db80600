//! What the controller tells the manager.

use crate::tenant::Tenant;
use futures::FutureExt;
use kube::runtime::reflector::Store;
use sparktenant_api::{
    StringMap,
    application::{State, StoredApplication},
    labels,
    settings::ControllerReport,
    tenant::JobCounts,
};

/// For the controller's Lease.
pub fn annotations(tenant: &Tenant, applications: &Store<StoredApplication>) -> StringMap {
    let listed = applications.wait_until_ready().now_or_never().is_some();
    let report = ControllerReport {
        version: sparktenant_runtime::VERSION.to_owned(),
        jobs: listed.then(|| count(applications)),
        history: tenant.history.lock().clone(),
    };
    [(labels::REPORT.to_owned(), serde_json::json!(report).to_string())].into()
}

fn count(applications: &Store<StoredApplication>) -> JobCounts {
    let mut counts = JobCounts::default();
    for application in applications.state() {
        *match application.status.state() {
            State::Completed => &mut counts.completed,
            State::Failed => &mut counts.failed,
            _ if application.status.has_live_driver() => &mut counts.running,
            _ => &mut counts.waiting,
        } += 1;
    }
    counts
}
