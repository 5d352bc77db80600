//! Beginning an attempt.

use super::{Action, Outcome, PodView, Step, driver, later};
use sparktenant_api::{
    application::{Role, State, SubmissionId},
    conditions::{Finding, Notice, stamp},
};
use std::time::Duration;

impl Step<'_> {
    /// Submits, once the last attempt's driver is gone and the tenant takes jobs.
    pub(super) fn start(&mut self) {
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
}
