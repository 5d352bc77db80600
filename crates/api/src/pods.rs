//! Reading a pod's status.

use k8s_openapi::api::core::v1::Pod;

/// What keeps the pod from running, as a condition's reason and a message. `None` if it is only taking its time.
pub fn obstacle(pod: &Pod) -> Option<(String, String)> {
    let status = pod.status.as_ref()?;
    let unscheduled = status
        .conditions
        .iter()
        .flatten()
        .find(|condition| condition.type_ == "PodScheduled" && condition.status == "False");
    if let Some(condition) = unscheduled {
        return Some(described(condition.reason.as_deref().unwrap_or("Unschedulable"), condition.message.as_deref()));
    }
    let containers = status.init_container_statuses.iter().chain(&status.container_statuses).flatten();
    let mut waits = containers.filter_map(|container| container.state.as_ref()?.waiting.as_ref());
    waits.find_map(|waiting| match waiting.reason.as_deref()? {
        "ContainerCreating" | "PodInitializing" => None,
        reason => Some(described(reason, waiting.message.as_deref())),
    })
}

fn described(reason: &str, message: Option<&str>) -> (String, String) {
    let message = message.map_or_else(|| reason.to_owned(), |message| format!("{reason}: {message}"));
    // The kubelet alternates between these, which is no change for whoever waits.
    let reason = if matches!(reason, "ErrImagePull" | "ImagePullBackOff" | "ErrImageNeverPull" | "InvalidImageName") {
        "ImagePullFailed"
    } else {
        reason
    };
    // Other schedulers and runtimes may give reasons that a condition cannot hold.
    let reason =
        if !reason.is_empty() && reason.chars().all(|c| c.is_ascii_alphabetic()) { reason } else { "PodWaiting" };
    (reason.to_owned(), message)
}
