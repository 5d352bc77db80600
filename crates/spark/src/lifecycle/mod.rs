//! The state machine of a SparkApplication.
//!
//! A step either changes the status or asks for an action, and destroys only what the stored status already gives
//! up. So any step can be replayed after a crash. States that Kubeflow passes straight through are passed over.

mod driver;
mod executors;
mod pod;
mod rules;
#[cfg(test)]
mod tests;

pub use pod::*;

use driver::Verdict;
use k8s_openapi::jiff::Timestamp;
use sparktenant_api::{
    application::{Role, SparkApplicationStatus, State, StoredApplication, SubmissionId},
    conditions::{self, Finding, Notice, stamp},
    settings::TenantSettings,
};
use std::time::Duration;

/// The one condition of an application.
pub const PROGRESSING: &str = "Progressing";
/// How often to look at what we wait for, in case its event was lost.
const POLL: Duration = Duration::from_secs(10);

#[derive(Clone, Copy)]
pub struct World<'a> {
    pub application: &'a StoredApplication,
    /// The pods that carry the application's name. A driver that is not among them is confirmed to be gone.
    pub pods: &'a [PodView],
    pub settings: &'a TenantSettings,
    /// The spec is no longer the one that was submitted.
    pub edited: bool,
    pub now: Timestamp,
}

#[derive(Debug, PartialEq)]
pub enum Action<'a> {
    /// Create the next attempt's objects, and report how that went to [`Step::submitted`].
    Submit,
    DeletePod(&'a PodView),
    /// Without waiting for its node to confirm.
    ForceDeletePod(&'a PodView),
    /// End its sidecars, but keep the pod and its logs.
    StopPod(&'a PodView),
    DeleteApplication,
}

pub enum Outcome {
    Started {
        driver: String,
        spark_id: String,
    },
    /// It cannot work as it is.
    Refused(String),
    /// It may work later, and nothing was created.
    Blocked(Finding),
}

pub struct Step<'a> {
    pub status: SparkApplicationStatus,
    pub actions: Vec<Action<'a>>,
    /// To publish once the status is stored.
    pub notices: Vec<Notice>,
    pub wake: Option<Timestamp>,
    world: World<'a>,
}

pub fn decide(world: World) -> Step {
    let mut step =
        Step { status: world.application.status.clone(), actions: Vec::new(), notices: Vec::new(), wake: None, world };
    if world.application.metadata.deletion_timestamp.is_none() {
        step.advance();
    }
    step
}

impl<'a> Step<'a> {
    fn advance(&mut self) {
        let stored = self.status.state();
        if stored == State::New {
            self.notices.push(Notice::normal("SparkApplicationAdded", "the application was added"));
        }
        let awaits_submission =
            matches!(stored, State::New | State::PendingRerun | State::Suspending | State::Suspended | State::Resuming)
                || (stored == State::Submitted && !self.status.has_live_driver());
        if stored == State::Invalidating || (self.world.edited && !awaits_submission) {
            return self.rerun("the spec has changed", true);
        }
        if self.world.edited && stored == State::PendingRerun {
            self.reset_counts();
        }
        if self.status.has_live_driver() {
            self.follow_driver();
        }
        let state = self.status.state();
        if matches!(state, State::Succeeding | State::Failing | State::SubmissionFailed) {
            self.conclude(state);
        }

        let suspend = self.world.application.spec_field("suspend").unwrap_or(false);
        match self.status.state() {
            State::Completed | State::Failed => self.retire(),
            State::Suspending => self.finish_suspending(),
            State::Suspended if suspend => self.tear_down(),
            _ if suspend => self.suspend(),
            state if awaits_submission && state == stored => self.start(),
            _ => {}
        }
        if stored.is_final() || matches!(stored, State::Succeeding | State::Failing | State::SubmissionFailed) {
            self.stop_leftovers();
        }
        if self.status.driver_info.pod_name.is_some() {
            let executors: Vec<_> = self.attempt_pods(Role::Executor).collect();
            let (states, notices) = executors::observe(&self.status.executor_state, &executors, self.status.state());
            self.status.executor_state = states;
            self.notices.extend(notices);
        }
    }

    /// Names are not trusted: a pod is ours by its owner, or after a restore from backup by its submission id.
    fn own_pods(&self) -> impl Iterator<Item = &'a PodView> + use<'a> {
        let application = self.world.application;
        self.world.pods.iter().filter(move |pod| {
            (pod.owner.is_some() && pod.owner == application.metadata.uid)
                || application.status.submission_id.as_ref() == Some(&pod.submission_id)
        })
    }

    fn attempt_pods(&self, role: Role) -> impl Iterator<Item = &'a PodView> + use<'a> {
        let id = &self.world.application.status.submission_id;
        self.world.pods.iter().filter(move |pod| pod.role == Some(role) && id.as_ref() == Some(&pod.submission_id))
    }

    fn enter(&mut self, state: State, progress: Finding, error: &str) {
        let generation = self.world.application.metadata.generation;
        self.status.application_state.state = state;
        self.status.application_state.error_message = conditions::bounded(error);
        self.status.conditions =
            vec![progress.dated(PROGRESSING, &self.world.application.status.conditions, generation, self.world.now)];
    }

    /// The reason goes to `errorMessage` too, since Kubeflow's CRD drops conditions.
    fn wait(&mut self, state: State, why: Finding) {
        let message = why.message.clone();
        self.enter(state, why, &message);
    }

    fn wake_at(&mut self, time: Timestamp) {
        self.wake = Some(self.wake.map_or(time, |earlier| earlier.min(time)));
    }

    /// Whether `time` has come. If not, we wake for it.
    fn is_due(&mut self, time: Timestamp) -> bool {
        let due = self.world.now >= time;
        if !due {
            self.wake_at(time);
        }
        due
    }

    fn follow_driver(&mut self) {
        let name = self.status.driver_info.pod_name.clone().unwrap_or_default();
        let mut candidates = self.attempt_pods(Role::Driver).filter(|pod| pod.name == name);
        let Some(pod) = candidates.find(|pod| !pod.deleted || pod.exit.is_some() || pod.has_ended()) else {
            self.notices.push(Notice::warning("SparkDriverNotFound", format!("driver {name} is gone")));
            return self.end_attempt(State::Failing, "driver pod not found");
        };
        self.status.spark_application_id = pod.spark_id.clone().or(self.status.spark_application_id.take());
        let (verdict, changes_at) = driver::judge(pod, &self.world.settings.jobs, self.world.now);
        match verdict {
            Verdict::Starting => {
                let (reason, message) = driver::obstacle(pod);
                let error = if pod.obstacle.is_some() { message.clone() } else { String::new() };
                self.enter(State::Submitted, Finding::no(reason, message), &error);
            }
            Verdict::Running => {
                if self.status.state() != State::Running {
                    self.notices.push(Notice::normal("SparkDriverRunning", format!("driver {name} is running")));
                }
                self.enter(State::Running, Finding::yes("DriverRunning", ""), "");
            }
            Verdict::Silent => {
                let message = "the driver's node does not answer";
                if self.status.application_state.error_message != message {
                    self.notices.push(Notice::warning("SparkDriverUnknown", message));
                }
                self.wait(self.status.state(), Finding::no("NodeNotAnswering", message));
            }
            Verdict::Succeeded => {
                self.notices.push(Notice::normal("SparkDriverCompleted", format!("driver {name} completed")));
                return self.end_attempt(State::Succeeding, "");
            }
            Verdict::Failed(cause) => {
                self.notices.push(Notice::warning("SparkDriverFailed", &cause));
                return self.end_attempt(State::Failing, &cause);
            }
        }
        changes_at.into_iter().for_each(|time| self.wake_at(time));
    }

    fn end_attempt(&mut self, outcome: State, error: &str) {
        self.status.termination_time = Some(stamp(self.world.now));
        self.enter(outcome, Finding::no("AttemptEnded", error), error);
    }

    /// An attempt has ended in `outcome`: wait for the retry, start it, or finish for good.
    fn conclude(&mut self, outcome: State) {
        let error = self.status.application_state.error_message.clone();
        let Some(due) = rules::retry_at(self.world.application, &self.status, outcome) else {
            self.status.termination_time.get_or_insert(stamp(self.world.now));
            if outcome == State::Succeeding {
                self.notices.push(Notice::normal("SparkApplicationCompleted", "the application completed"));
                return self.enter(State::Completed, Finding::no("Completed", ""), "");
            }
            self.notices.push(Notice::warning("SparkApplicationFailed", &error));
            return self.enter(State::Failed, Finding::no("Failed", &error), &error);
        };
        self.enter(outcome, Finding::no("BackOff", format!("the next attempt starts at {due}")), &error);
        // The outcome is stored before the next attempt begins, so that watchers see it.
        if self.is_due(due) && self.world.application.status.state() == outcome {
            self.rerun("the restart policy asks for another attempt", outcome == State::Succeeding);
        }
    }

    fn reset_counts(&mut self) {
        (self.status.submission_attempts, self.status.execution_attempts, self.status.last_submission_attempt_time) =
            (0, 0, None);
    }

    /// Lets go of the attempt's pods. The submission id stays, since the next one counts on from it.
    fn clear(&mut self) {
        let status = &mut self.status;
        (status.spark_application_id, status.termination_time, status.driver_info) = (None, None, Default::default());
        status.executor_state.clear();
    }

    fn rerun(&mut self, why: &str, afresh: bool) {
        self.clear();
        if afresh {
            self.reset_counts();
        }
        self.notices.push(Notice::warning("SparkApplicationPendingRerun", why));
        self.enter(State::PendingRerun, Finding::no("PendingRerun", why), "");
    }

    fn suspend(&mut self) {
        // An interrupted attempt is given back, so that being preempted spends no retries.
        if self.status.has_live_driver() {
            self.status.submission_attempts = self.status.submission_attempts.saturating_sub(1).max(0);
            self.status.execution_attempts = self.status.execution_attempts.saturating_sub(1).max(0);
        }
        self.clear();
        if self.own_pods().all(|pod| pod.deleted) {
            return self.finish_suspending();
        }
        self.notices.push(Notice::warning("SparkApplicationSuspending", "the application's pods are being removed"));
        self.enter(State::Suspending, Finding::no("Suspending", "spec.suspend is true"), "");
    }

    fn finish_suspending(&mut self) {
        self.clear();
        self.tear_down();
        match self.own_pods().find(|pod| !pod.deleted && pod.role == Some(Role::Driver)) {
            Some(pod) => self.wait(State::Suspending, self.lingering(pod)),
            None => {
                self.notices.push(Notice::warning("SparkApplicationSuspended", "the application is suspended"));
                self.enter(State::Suspended, Finding::no("Suspended", "spec.suspend is true"), "");
            }
        }
    }

    fn tear_down(&mut self) {
        self.own_pods().for_each(|pod| self.remove(pod));
    }

    fn remove(&mut self, pod: &'a PodView) {
        let jobs = &self.world.settings.jobs;
        if pod.deleted {
            return;
        }
        self.wake_at(later(self.world.now, POLL));
        if jobs.lost_node.force_delete && driver::lost_at(pod, jobs).is_some_and(|time| self.is_due(time)) {
            self.actions.push(Action::ForceDeletePod(pod));
        } else if pod.due_to_be_gone.is_none() {
            self.actions.push(Action::DeletePod(pod));
        }
    }

    fn lingering(&self, pod: &PodView) -> Finding {
        let lost = driver::lost_at(pod, &self.world.settings.jobs).is_some_and(|time| self.world.now >= time);
        let mend = if lost {
            ". Its node does not answer: delete the node or force-delete the pod once it is surely dead"
        } else {
            ""
        };
        Finding::no("WaitingForOldDriver", format!("waiting for pod {} of the last attempt to go{mend}", pod.name))
    }

    /// Submits, once the last attempt's driver is gone and the tenant takes jobs.
    fn start(&mut self) {
        let next = SubmissionId::next(self.world.application).to_string();
        let (begun, old): (Vec<_>, Vec<_>) = self
            .own_pods()
            .filter(|pod| !pod.deleted)
            .partition(|pod| pod.submission_id == next && pod.due_to_be_gone.is_none());
        old.iter().for_each(|pod| self.remove(pod));
        if let Some(pod) = old.iter().find(|pod| pod.role == Some(Role::Driver)) {
            self.hold(self.lingering(pod));
        } else if self.world.settings.cordoned && begun.is_empty() {
            self.hold(Finding::no("TenantCordoned", "the tenant is cordoned, so new jobs wait"));
        } else {
            self.actions.push(Action::Submit);
        }
    }

    /// A new job waits as SUBMITTED: that is the one state in which Airflow goes on waiting.
    fn hold(&mut self, why: Finding) {
        let state = match self.status.state() {
            State::New => State::Submitted,
            State::Suspended => State::Resuming,
            state => state,
        };
        self.note_resumption();
        self.wait(state, why);
    }

    fn note_resumption(&mut self) {
        if self.status.state() == State::Suspended {
            self.notices.push(Notice::warning("SparkApplicationResuming", "spec.suspend is no longer true"));
        }
    }

    /// Records how [`Action::Submit`] went.
    pub fn submitted(&mut self, outcome: Outcome) {
        if let Outcome::Blocked(why) = outcome {
            self.wake_at(later(self.world.now, Duration::from_secs(2)));
            return self.hold(why);
        }
        self.note_resumption();
        self.clear();
        self.status.submission_id = Some(SubmissionId::next(self.world.application).to_string());
        self.status.submission_attempts = self.status.submission_attempts.saturating_add(1);
        self.status.last_submission_attempt_time = Some(stamp(self.world.now));
        match outcome {
            Outcome::Started { driver, spark_id } => {
                self.status.execution_attempts = self.status.execution_attempts.saturating_add(1);
                self.notices.push(Notice::normal("SparkApplicationSubmitted", "the application was submitted"));
                self.notices.push(Notice::normal("SparkDriverPending", format!("driver {driver} is pending")));
                let (reason, message) = driver::obstacle(&PodView { name: driver.clone(), ..Default::default() });
                (self.status.driver_info.pod_name, self.status.spark_application_id) = (Some(driver), Some(spark_id));
                self.enter(State::Submitted, Finding::no(reason, message), "");
            }
            Outcome::Refused(cause) => {
                // Clients match Kubeflow's words.
                let error = format!("failed to run spark-submit (built in): {cause}");
                self.notices.push(Notice::warning("SparkApplicationSubmissionFailed", &error));
                self.enter(State::SubmissionFailed, Finding::no("SubmissionFailed", &error), &error);
                self.conclude(State::SubmissionFailed);
            }
            Outcome::Blocked(_) => {}
        }
    }

    /// After an attempt, nothing of it should hold quota. What has ended stays, for its logs.
    fn stop_leftovers(&mut self) {
        for pod in self.own_pods().filter(|pod| !pod.deleted && !pod.has_ended()) {
            match &pod.exit {
                Some(exit) if pod.due_to_be_gone.is_none() => {
                    if pod.held_by_sidecars && self.is_due(later(exit.at.unwrap_or_default(), pod.grace)) {
                        self.actions.push(Action::StopPod(pod));
                    }
                }
                // A running executor exits by itself when its driver is gone.
                _ if pod.role == Some(Role::Executor)
                    && pod.phase == Phase::Running
                    && pod.due_to_be_gone.is_none() => {}
                _ => self.remove(pod),
            }
        }
    }

    fn retire(&mut self) {
        let finished = self.status.termination_time.get_or_insert(stamp(self.world.now)).0;
        let expiry = rules::expires_at(self.world.application, &self.world.settings.jobs, finished);
        if expiry.is_some_and(|expiry| self.is_due(expiry)) && self.world.application.status.state().is_final() {
            self.actions.push(Action::DeleteApplication);
        }
    }
}

fn later(time: Timestamp, by: Duration) -> Timestamp {
    time.checked_add(by).unwrap_or(Timestamp::MAX)
}
