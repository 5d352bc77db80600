//! What the manager and a tenant's controller tell each other.
//!
//! A tenant may pin an older or newer controller, so both sides pass over keys that they do not know.

use crate::conditions::Finding;
use crate::tenant::{HistorySpec, JobCounts, JobsSpec, Policies, QuotaSpec, SparkTenantSpec, UiSpec};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// The key of [`TenantSettings`] in the settings ConfigMap.
pub const SETTINGS_KEY: &str = "settings.json";
/// The keys of the certificate that a controller serves, in its Secret.
pub const CERTIFICATE_KEY: &str = "tls.crt";
pub const PRIVATE_KEY_KEY: &str = "tls.key";

/// The paths of a controller's webhooks.
pub const VALIDATE_PATH: &str = "/validate";
pub const MUTATE_PATH: &str = "/mutate";
pub const MEMORY_LIMIT_PATH: &str = "/executor-memory-limit";

/// The manager tests a tenant's webhooks with a dry run of an application that has this annotation and no `type`.
/// The validating hook denies it with [`PROBE_ANSWER`] if the mutating hook has filled the type in.
pub const PROBE_ANNOTATION: &str = "sparktenant.dev/probe";
pub const PROBE_ANSWER: &str = "both webhooks answered the probe";

/// The name of a tenant's Deployment, Service, Secret, settings and Lease in the system namespace.
pub fn controller_name(tenant: &str) -> String {
    crate::names::suffixed(tenant, "-controller")
}

/// The part of a tenant that its controller acts on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct TenantSettings {
    pub cordoned: bool,
    pub default_service_account: String,
    pub accounts: Vec<String>,
    pub quota: QuotaSpec,
    pub executor_memory_limit: bool,
    pub jobs: JobsSpec,
    pub ui: UiSpec,
    pub history: HistorySpec,
    pub policies: Policies,
    /// The value of each PriorityClass, which a controller has no right to read. The cluster's default is also under "".
    pub priorities: BTreeMap<String, i32>,
}

impl From<&SparkTenantSpec> for TenantSettings {
    fn from(spec: &SparkTenantSpec) -> Self {
        Self {
            cordoned: spec.cordoned,
            default_service_account: spec.service_accounts.default.clone(),
            accounts: spec.service_accounts.names(),
            quota: spec.quota.clone(),
            executor_memory_limit: spec.webhooks.enabled && spec.webhooks.executor_memory_limit,
            jobs: spec.jobs.clone(),
            ui: spec.ui.clone(),
            history: spec.history.clone(),
            policies: Policies::default(),
            priorities: BTreeMap::new(),
        }
    }
}

impl Default for TenantSettings {
    fn default() -> Self {
        Self::from(&SparkTenantSpec::default())
    }
}

/// What the leading controller says of itself. It travels on Lease renewals, and so costs no write of its own.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ControllerReport {
    pub version: String,
    /// Absent until it has listed the applications.
    pub jobs: Option<JobCounts>,
    pub history: Option<HistoryReport>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HistoryReport {
    pub ready: Finding,
    pub uri: Option<String>,
}
