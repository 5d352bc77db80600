//! The causes that `why` knows: the words that give each away, and what to do about it.

use super::Diagnosis;
use serde::Serialize;
use sparktenant_api::application::QUEUED;
use sparktenant_policy::restrictions;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Cause {
    None,
    Starting,
    NoExecutors,
    Suspended,
    Queued,
    QueueFull,
    Quota,
    Cordoned,
    RefusedByPolicy,
    InvalidSpec,
    ImagePull,
    MissingSecret,
    MissingConfigMap,
    MissingClaim,
    Unschedulable,
    OutOfMemory,
    Evicted,
    NodeLost,
    DriverDeleted,
    Crashed,
    TickSkipped,
    ControllerDown,
    ControllerBehind,
    TenantNotReady,
    Other,
}

/// The first entry whose words all occur wins, so the more exact ones come first.
const SIGNS: &[(&[&str], Cause)] = &[
    (&[QUEUED], Cause::Queued),
    (&["queue is full"], Cause::QueueFull),
    (&["can never fit"], Cause::Quota),
    (&["exceeded quota"], Cause::Quota),
    (&["is cordoned"], Cause::Cordoned),
    (&["policy.allowedRegistries"], Cause::RefusedByPolicy),
    (&["violates PodSecurity"], Cause::RefusedByPolicy),
    (&["ValidatingAdmissionPolicy", "denied"], Cause::RefusedByPolicy),
    (&["failed to run spark-submit"], Cause::InvalidSpec),
    (&["secret \"", "not found"], Cause::MissingSecret),
    (&["couldn't find key", "in Secret"], Cause::MissingSecret),
    (&["configmap \"", "not found"], Cause::MissingConfigMap),
    (&["couldn't find key", "in ConfigMap"], Cause::MissingConfigMap),
    (&["persistentvolumeclaim \""], Cause::MissingClaim),
    (&["unbound", "PersistentVolumeClaims"], Cause::MissingClaim),
    (&["ErrImage"], Cause::ImagePull),
    (&["ImagePullBackOff"], Cause::ImagePull),
    (&["InvalidImageName"], Cause::ImagePull),
    (&["Unschedulable"], Cause::Unschedulable),
    (&["nodes are available"], Cause::Unschedulable),
    (&["OOMKilled"], Cause::OutOfMemory),
    (&["java.lang.OutOfMemoryError"], Cause::OutOfMemory),
    (&["The node was low on resource"], Cause::Evicted),
    (&["ephemeral local storage"], Cause::Evicted),
    (&["Usage of EmptyDir volume"], Cause::Evicted),
    (&["node does not answer"], Cause::NodeLost),
    (&["node has not answered"], Cause::NodeLost),
    (&["driver pod not found"], Cause::DriverDeleted),
    (&["the pod was deleted"], Cause::DriverDeleted),
];

pub fn cause_of(text: &str) -> Option<Cause> {
    let by_words =
        || SIGNS.iter().find(|(words, _)| words.iter().all(|word| text.contains(word))).map(|(_, cause)| *cause);
    restrictions::rule_in(text).map(|_| Cause::RefusedByPolicy).or_else(by_words)
}

impl Cause {
    /// `state` goes between the subject and the cause, such as "has failed".
    pub fn diagnose(self, subject: String, state: &str, evidence: Vec<String>) -> Diagnosis {
        let (because, advice) = self.words();
        let summary = if because.is_empty() { state.to_owned() } else { format!("{state}: {because}") };
        Diagnosis {
            subject,
            cause: self,
            summary,
            evidence,
            advice: Some(advice.to_owned()).filter(|advice| !advice.is_empty()),
        }
    }

    fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::None | Self::Other => ("", ""),
            Self::Starting => ("nothing is in its way", ""),
            Self::NoExecutors => (
                "nothing is in their way",
                "They are still starting, or the program has not asked for any. `sparktenant logs` shows how far it has come.",
            ),
            Self::Suspended => (
                "spec.suspend is true",
                "Set spec.suspend to false. If Kueue manages the job, it does so once the job's Workload is admitted.",
            ),
            Self::Queued => (
                "other jobs hold the tenant's quota",
                "It starts by itself. To start it sooner, make it smaller, raise its annotation sparktenant.dev/priority, or end other jobs.",
            ),
            Self::QueueFull => (
                "the tenant's queue is full",
                "Submit it again later, or ask the platform team to raise quota.maxQueued.",
            ),
            Self::Quota => (
                "the quota has no room for it",
                "Ask for fewer or smaller executors, end other jobs, or ask the platform team for a larger quota.",
            ),
            Self::Cordoned => (
                "the tenant is cordoned",
                "Waiting jobs start once an Owner or the platform team sets spec.cordoned to false. A tenant that is being deleted stays cordoned.",
            ),
            Self::RefusedByPolicy => (
                "a policy refuses it",
                "Change what the message names, which submits it again. The policy is the platform team's.",
            ),
            Self::InvalidSpec => (
                "its spec cannot work",
                "Change what the message names, which submits it again. `sparktenant render` checks a file without a cluster.",
            ),
            Self::ImagePull => (
                "an image cannot be pulled",
                "Check the image's name and tag. For a private registry, add spec.imagePullSecrets.",
            ),
            Self::MissingSecret => (
                "a Secret or one of its keys is missing",
                "Create it in this namespace, or correct its name. A pod that still waits then starts by itself.",
            ),
            Self::MissingConfigMap => (
                "a ConfigMap or one of its keys is missing",
                "Create it in this namespace, or correct its name. A pod that still waits then starts by itself.",
            ),
            Self::MissingClaim => (
                "a PersistentVolumeClaim is missing or not bound",
                "Create the claim or correct its name. If it exists, `kubectl describe pvc` says why it has no volume.",
            ),
            Self::Unschedulable => (
                "no node can take a pod",
                "Ask for less CPU or memory for each pod, check its nodeSelector, affinity and tolerations, or wait for nodes.",
            ),
            Self::OutOfMemory => (
                "it ran out of memory",
                "For OOMKilled, raise memoryOverhead of the driver or executor, which Python and native code use. For an OutOfMemoryError, raise memory.",
            ),
            Self::Evicted => (
                "the kubelet evicted a pod",
                "Request what the message names, or put Spark's scratch space on a volume named spark-local-dir-1.",
            ),
            Self::NodeLost => (
                "the driver's node does not answer",
                "Tell the platform team. A restartPolicy of OnFailure runs the job again once the old driver is surely gone.",
            ),
            Self::DriverDeleted => (
                "its driver pod was deleted",
                "A node was drained, the pod was preempted, or someone deleted it. Set restartPolicy to OnFailure, or driverPodDisruptionBudget to true.",
            ),
            Self::Crashed => ("its own code ended with an error", "`sparktenant logs` prints the driver's whole log."),
            Self::TickSkipped => (
                "a tick made no run",
                "End the run that is in the way, let the schedule tick less often, or change spec.concurrencyPolicy.",
            ),
            Self::ControllerDown => (
                "no controller attends to it",
                "The tenant's controller is down or disabled, or the namespace has no tenant. Running pods go on. For an Owner or the platform team, `sparktenant why tenant/NAME` says which.",
            ),
            Self::ControllerBehind => (
                "the controller is up, but has not come to it",
                "It is working through a burst, or waits up to a minute for the Lease of one that crashed. If this lasts, tell the platform team.",
            ),
            Self::TenantNotReady => {
                ("", "The platform team can mend what the message names. Running jobs go on meanwhile.")
            }
        }
    }
}
