//! Whether a tenant's controller is serving, and if not, why.

use crate::status::Part;
use k8s_openapi::api::{apps::v1::Deployment, coordination::v1::Lease, core::v1::Pod};
use kube::ResourceExt;
use sparktenant_api::{labels, pods, settings::ControllerReport};
use std::cmp::Reverse;

pub fn of_controller(deployment: &Deployment, pods: &[Pod]) -> Part {
    let status = deployment.status.clone().unwrap_or_default();
    let current = status.observed_generation >= deployment.metadata.generation;
    let available = status.available_replicas.unwrap_or(0);
    // While an old pod is left, the available ones say nothing of the new version.
    if current && available > 0 && status.updated_replicas == status.replicas {
        let wanted = deployment.spec.as_ref().and_then(|spec| spec.replicas).unwrap_or(1);
        return Part::ready("Available", format!("{available} of {wanted} replicas are available"));
    }
    let condition =
        |kind: &str| status.conditions.iter().flatten().find(|condition| current && condition.type_ == kind);
    let refused = condition("ReplicaFailure")
        .map(|failure| ("PodRefused".to_owned(), failure.message.clone().unwrap_or_default()));
    // Newest first, since the trouble of an older pod may be what the newest is there to mend.
    let mut pods: Vec<&Pod> = pods.iter().filter(|pod| pod.metadata.deletion_timestamp.is_none()).collect();
    let version = |pod: &Pod| pod.metadata.resource_version.as_ref().and_then(|version| version.parse::<u64>().ok());
    pods.sort_by_key(|pod| Reverse((&pod.metadata.creation_timestamp, version(pod))));
    let obstacle = pods.into_iter().find_map(pods::obstacle);
    let (reason, message) =
        refused.or(obstacle).unwrap_or_else(|| ("Starting".to_owned(), "waiting for it to become ready".to_owned()));
    let message = format!("the controller's pod: {message}");
    let overdue = condition("Progressing").is_some_and(|progress| progress.status == "False");
    if overdue { Part::stalled(&reason, message) } else { Part::progressing(&reason, message) }
}

pub fn report(lease: &Lease) -> Option<ControllerReport> {
    serde_json::from_str(lease.annotations().get(labels::REPORT)?).ok()
}

/// Whether a pod that is there to stay holds the Lease, and has listed the tenant's jobs.
pub fn is_led_by(lease: &Lease, pods: &[Pod]) -> bool {
    let holder = lease.spec.as_ref().and_then(|spec| spec.holder_identity.as_ref());
    pods.iter().any(|pod| pod.metadata.name.as_ref() == holder && pod.metadata.deletion_timestamp.is_none())
        && report(lease).is_some_and(|report| report.jobs.is_some())
}
