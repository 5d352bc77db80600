//! What the manager tells Prometheus.

use crate::{
    certificate::Keys,
    objects::{Key, Kind, cache::Cache},
};
use k8s_openapi::{api::core::v1::Secret, jiff::Timestamp};
use kube::{ResourceExt, runtime::reflector::Store};
use parking_lot::Mutex;
use prometheus::{HistogramVec, IntCounterVec, Result};
use sparktenant_api::{
    conditions,
    tenant::{SparkTenantStatus, StoredTenant, condition},
};
use sparktenant_runtime::{metrics::Metrics, watch};
use std::{
    collections::HashSet,
    hash::{BuildHasher, RandomState},
    sync::Arc,
};
use strum::IntoEnumIterator;

const READY_BUCKETS: &[f64] = &[1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 120.0, 300.0, 600.0, 1800.0];

pub struct Meters {
    pub repairs: Repairs,
    time_to_ready: HistogramVec,
}

impl Meters {
    pub fn new(metrics: &Metrics, tenants: Store<StoredTenant>, objects: Arc<Cache>) -> Result<Self> {
        survey_tenants(metrics, tenants)?;
        survey_certificates(metrics, objects)?;
        let time_to_ready = metrics.histogram(
            "sparktenant_tenant_time_to_ready_seconds",
            "How long tenants took to become Ready: from their creation, or from a later change.",
            &["from"],
            READY_BUCKETS,
        )?;
        let count = metrics.counter(
            "sparktenant_repairs_total",
            "Objects that were put back after someone changed or deleted them.",
            &["kind"],
        )?;
        // `increase` cannot see the first step of a counter that did not exist before.
        ["creation", "change"].iter().for_each(|from| drop(time_to_ready.with_label_values(&[from])));
        Kind::iter()
            .filter(|kind| *kind != Kind::Pod)
            .for_each(|kind| drop(count.with_label_values(&[kind.to_string()])));
        Ok(Self { repairs: Repairs { count, hasher: RandomState::new(), standing: Mutex::default() }, time_to_ready })
    }

    /// `after` has replaced the tenant's status.
    pub fn moved(&self, tenant: &StoredTenant, after: &SparkTenantStatus, now: Timestamp) {
        let before = &tenant.status;
        if conditions::holds(&before.conditions, condition::READY)
            || !conditions::holds(&after.conditions, condition::READY)
        {
            return;
        }
        let is_new = before.controller_image.is_none() && tenant.metadata.generation == Some(1);
        let reconciling =
            conditions::find(&before.conditions, condition::RECONCILING).filter(|found| found.status == "True");
        let (from, since) = if is_new {
            ("creation", tenant.metadata.creation_timestamp.as_ref())
        } else {
            ("change", reconciling.map(|condition| &condition.last_transition_time))
        };
        let seconds = since.map_or(0.0, |since| now.duration_since(since.0).as_secs_f64().max(0.0));
        self.time_to_ready.with_label_values(&[from]).observe(seconds);
    }
}

/// Tells the creation of an object from the replacement of one that someone deleted.
pub struct Repairs {
    count: IntCounterVec,
    hasher: RandomState,
    /// Hashes of the objects that we have found or put in place, and not deleted since.
    standing: Mutex<HashSet<u64>>,
}

impl Repairs {
    /// Returns whether it has been in place before.
    pub fn stands(&self, key: &Key) -> bool {
        !self.standing.lock().insert(self.hasher.hash_one(key))
    }

    pub fn withdrawn(&self, key: &Key) {
        self.standing.lock().remove(&self.hasher.hash_one(key));
    }

    pub fn count(&self, key: &Key) {
        self.count.with_label_values(&[key.kind.to_string()]).inc();
    }
}

fn survey_tenants(metrics: &Metrics, tenants: Store<StoredTenant>) -> Result<()> {
    let by_condition = metrics.gauge("sparktenant_tenants", "Tenants by condition.", &["condition", "status"])?;
    let each = metrics.gauge(
        "sparktenant_tenant_condition",
        "1 or 0, for a tenant's conditions Ready, Stalled, UpToDate and SoleOperator.",
        &["tenant", "condition", "reason"],
    )?;
    let summary = [condition::READY, condition::STALLED, condition::UP_TO_DATE, condition::SOLE_OPERATOR];
    metrics.before_scrape(move || {
        for kind in summary.iter().filter(|_| watch::is_complete(&tenants)) {
            ["True", "False"].iter().for_each(|status| drop(by_condition.with_label_values(&[kind, status])));
        }
        for tenant in tenants.state() {
            for found in &tenant.status.conditions {
                by_condition.with_label_values(&[&found.type_, &found.status]).inc();
                if summary.contains(&found.type_.as_str()) {
                    let holds = u8::from(found.status == "True").into();
                    each.with_label_values(&[&tenant.name_any(), &found.type_, &found.reason]).set(holds);
                }
            }
        }
    });
    Ok(())
}

fn survey_certificates(metrics: &Metrics, objects: Arc<Cache>) -> Result<()> {
    let expiries = metrics.gauge(
        "sparktenant_certificate_expiry_timestamp_seconds",
        "When the certificate of a tenant's webhooks expires.",
        &["tenant"],
    )?;
    metrics.before_scrape(move || {
        for (tenant, secret) in objects.of_kind(Kind::Secret) {
            let data = secret.typed::<Secret>().and_then(|secret| secret.data).unwrap_or_default();
            if let Some(expiry) = Keys::from_data(&data).expiry() {
                expiries.with_label_values(&[tenant]).set(expiry.as_second() as f64);
            }
        }
    });
    Ok(())
}
