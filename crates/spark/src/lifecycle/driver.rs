//! What a driver pod's state means for its attempt.

use super::{Phase, PodView, later};
use k8s_openapi::jiff::Timestamp;
use sparktenant_api::tenant::JobsSpec;
use std::time::Duration;

pub(super) enum Verdict {
    Starting,
    Running,
    /// Its node has not answered for a short while, which is not yet worth a change of state.
    Silent,
    Succeeded,
    Failed(String),
}

/// The verdict, and when it would change by time alone.
pub(super) fn judge(pod: &PodView, jobs: &JobsSpec, now: Timestamp) -> (Verdict, Option<Timestamp>) {
    match (pod.phase, &pod.exit) {
        (Phase::Succeeded, _) => return (Verdict::Succeeded, None),
        (_, Some(exit)) if exit.code == 0 => return (Verdict::Succeeded, None),
        (_, Some(_)) | (Phase::Failed, None) => return (Verdict::Failed(failure("driver", pod)), None),
        _ => {}
    }
    let lost_at = lost_at(pod, jobs);
    let start_timeout =
        Some(Duration::from(jobs.start_timeout)).filter(|timeout| pod.phase == Phase::Pending && !timeout.is_zero());
    let late_at = start_timeout.map(|timeout| later(pod.created, timeout));
    let verdict = if lost_at.is_some_and(|at| now >= at) {
        Verdict::Failed(format!(
            "the driver's node has not answered for {} (the tenant's jobs.lostNode.timeout)",
            jobs.lost_node.timeout
        ))
    } else if late_at.is_some_and(|at| now >= at) {
        Verdict::Failed(format!(
            "the driver did not start within {} (the tenant's jobs.startTimeout): {}",
            jobs.start_timeout,
            obstacle(pod).1
        ))
    } else {
        match pod.phase {
            Phase::Pending => Verdict::Starting,
            Phase::Unknown => Verdict::Silent,
            _ => Verdict::Running,
        }
    };
    (verdict, lost_at.into_iter().chain(late_at).min())
}

/// When we give up on the pod's node, if it shows signs of being lost.
pub(super) fn lost_at(pod: &PodView, jobs: &JobsSpec) -> Option<Timestamp> {
    let silent_since = (pod.phase == Phase::Unknown).then(|| pod.unready_since.unwrap_or(pod.created));
    Some(later(silent_since.into_iter().chain(pod.due_to_be_gone).min()?, jobs.lost_node.timeout.into()))
}

pub(super) fn obstacle(pod: &PodView) -> (String, String) {
    let usual = || ("DriverPending".to_owned(), format!("pod {} is Pending; its events say what for", pod.name));
    pod.obstacle.clone().unwrap_or_else(usual)
}

/// In the words of Kubeflow's operator, which clients match.
pub(super) fn failure(who: &str, pod: &PodView) -> String {
    let cause = match &pod.exit {
        Some(exit) => format!("{who} container failed with ExitCode: {}, Reason: {}", exit.code, exit.reason),
        None => format!("{who} container status missing"),
    };
    pod.remark.as_ref().map_or_else(|| cause.clone(), |remark| format!("{cause}: {remark}"))
}
