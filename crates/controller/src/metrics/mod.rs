//! What a controller tells Prometheus. No label grows with the number of jobs.

mod jobs;
mod kubeflow;
mod pods;

pub use pods::PodMeter;

use prometheus::{HistogramVec, IntCounter, IntCounterVec, Result};
use sparktenant_policy::restrictions;
use sparktenant_runtime::metrics::{Metrics, UNLABELLED};
use sparktenant_spark::submission::Submission;
use std::{sync::Arc, time::Duration};

const WEBHOOK_BUCKETS: &[f64] = &[0.0005, 0.001, 0.002, 0.005, 0.025, 0.1, 0.5, 2.5];

/// Where a job met its refusal.
#[derive(Clone, Copy, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Stage {
    Admission,
    Submission,
}

pub struct Meters {
    pub jobs: jobs::JobMeter,
    pub pods: Arc<PodMeter>,
    pub skipped_ticks: IntCounter,
    pub missed_ticks: IntCounter,
    refusals: IntCounterVec,
    overrides: IntCounter,
    audited: IntCounterVec,
    reviews: IntCounterVec,
    review_durations: HistogramVec,
}

impl Meters {
    pub fn new(metrics: &Metrics) -> Result<Self> {
        let plain = |name, help| Result::Ok(metrics.counter(name, help, &[])?.with_label_values(UNLABELLED));
        let kubeflow = Arc::new(kubeflow::Families::new(metrics)?);
        let meters = Self {
            jobs: jobs::JobMeter::new(metrics, kubeflow.clone())?,
            pods: PodMeter::new(metrics, kubeflow)?,
            skipped_ticks: plain(
                "sparktenant_schedule_skipped_ticks_total",
                "Ticks that made no run, since one was unfinished or the API server refused it.",
            )?,
            missed_ticks: plain(
                "sparktenant_schedule_missed_ticks_total",
                "Ticks that passed while an earlier one was still due.",
            )?,
            refusals: metrics.counter(
                "sparktenant_policy_refusals_total",
                "Jobs that a restriction refused, at admission or at submission.",
                &["rule", "stage"],
            )?,
            overrides: plain(
                "sparktenant_policy_overrides_total",
                "Values of submitted jobs that the policy overrode.",
            )?,
            audited: metrics.counter(
                "sparktenant_policy_audit_violations_total",
                "Restrictions that submitted jobs broke, of policies that only audit.",
                &["rule"],
            )?,
            reviews: metrics.counter(
                "sparktenant_webhook_requests_total",
                "Admission reviews by result: allowed, denied or error.",
                &["hook", "result"],
            )?,
            review_durations: metrics.histogram(
                "sparktenant_webhook_duration_seconds",
                "How long admission reviews took, from their first byte.",
                &["hook"],
                WEBHOOK_BUCKETS,
            )?,
        };
        // `increase` cannot see the first step of a counter that did not exist before.
        for rule in restrictions::rules() {
            meters.audited.with_label_values(&[rule]);
            for stage in [Stage::Admission, Stage::Submission] {
                meters.refusals.with_label_values(&[rule, stage.into()]);
            }
        }
        Ok(meters)
    }

    /// Counts the refusal if it is the policy's.
    pub fn refused(&self, stage: Stage, message: &str) {
        if let Some(rule) = restrictions::rule_in(message) {
            self.refusals.with_label_values(&[rule, stage.into()]).inc();
        }
    }

    pub fn driver_created(&self, submission: &Submission) {
        self.overrides.inc_by(submission.overrides.len() as u64);
        submission.violations.iter().for_each(|violation| self.audited.with_label_values(&[violation.rule]).inc());
    }

    pub fn reviewed(&self, hook: &str, result: &str, took: Duration) {
        self.reviews.with_label_values(&[hook, result]).inc();
        self.review_durations.with_label_values(&[hook]).observe(took.as_secs_f64());
    }
}
