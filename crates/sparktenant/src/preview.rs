//! The controller's own builder, run outside it: what `render` and `policy check` share.

use anyhow::Result;
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use sparktenant_api::{
    StringMap,
    application::StoredApplication,
    connect::StoredConnect,
    field::FieldError,
    schedule::StoredSchedule,
    settings::TenantSettings,
    tenant::{Policies, StoredClass, StoredTenant},
};
use sparktenant_policy::Merged;
use sparktenant_spark::{
    connect, policies,
    schedule::{Schedule, in_template},
    submission::{self, Context, Submission},
};
use std::collections::BTreeMap;

/// The data of ConfigMaps, by name.
pub type ConfigMaps = BTreeMap<String, StringMap>;

pub struct Tenant {
    pub name: String,
    pub namespace: String,
    pub settings: TenantSettings,
    /// What is broken in its policy or its class's.
    pub problems: Vec<String>,
}

impl Tenant {
    pub fn resolve(tenant: &StoredTenant, class: Option<&StoredClass>, last_good: Option<&Policies>) -> Result<Self> {
        let namespace = tenant.job_namespace();
        let policies::InForce { policies, problems, .. } =
            policies::in_force(tenant.policies(class)?, last_good, &namespace);
        let settings = TenantSettings { policies, ..TenantSettings::from(&tenant.resolve(class)?) };
        sparktenant_spark::check_settings(&settings, &namespace)?;
        Ok(Self { name: tenant.name_any(), namespace, settings, problems })
    }

    pub fn plain(namespace: String) -> Self {
        // Nothing is known of its accounts, so none gets a warning.
        let settings = TenantSettings { accounts: Vec::new(), ..Default::default() };
        Self { name: namespace.clone(), namespace, settings, problems: Vec::new() }
    }

    fn context<'a>(&'a self, config_maps: &'a ConfigMaps) -> Context<'a> {
        Context { tenant: &self.name, namespace: &self.namespace, settings: &self.settings, config_maps, now: None }
    }
}

pub enum Job {
    Application(Box<StoredApplication>),
    Schedule(Box<StoredSchedule>),
    Connect(Box<StoredConnect>),
}

impl std::fmt::Display for Job {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Application(application) => write!(out, "SparkApplication {}", application.name_any()),
            Self::Schedule(schedule) => write!(out, "ScheduledSparkApplication {}", schedule.name_any()),
            Self::Connect(connect) => write!(out, "SparkConnect {}", connect.name_any()),
        }
    }
}

impl Job {
    pub fn namespace(&self) -> Option<String> {
        match self {
            Self::Application(application) => application.namespace(),
            Self::Schedule(schedule) => schedule.namespace(),
            Self::Connect(connect) => connect.namespace(),
        }
    }

    /// Where its driver and executors are described.
    pub fn spec(&self) -> Option<&serde_json::Value> {
        match self {
            Self::Application(application) => Some(&application.spec),
            Self::Schedule(schedule) => schedule.spec.get("template"),
            Self::Connect(connect) => Some(&connect.spec),
        }
    }

    /// The names of the ConfigMaps that hold its shared templates.
    pub fn config_maps(&self) -> Vec<String> {
        let application = StoredApplication { spec: self.spec().cloned().unwrap_or_default(), ..Default::default() };
        submission::shared_templates(&application).into_iter().map(|template| template.config_map).collect()
    }

    /// Moves an error about the job that runs to where this object has that field.
    pub fn locate(&self, error: FieldError) -> FieldError {
        match self {
            Self::Application(_) => error,
            Self::Schedule(_) => in_template(error),
            Self::Connect(_) => connect::in_connect(error),
        }
    }

    /// A schedule's is for a tick that stays the same from one call to the next.
    fn run(&self, tenant: &Tenant) -> Result<StoredApplication, FieldError> {
        match self {
            Self::Application(application) => Ok((**application).clone()),
            Self::Connect(stored) => Ok(connect::server(stored, &tenant.namespace, &tenant.settings)?.application),
            Self::Schedule(stored) => Ok(Schedule::parse(stored, &tenant.settings, Timestamp::now())?
                .run(Timestamp::UNIX_EPOCH, &tenant.settings)),
        }
    }

    pub fn build(&self, tenant: &Tenant, config_maps: &ConfigMaps) -> Result<Submission, FieldError> {
        let run = self.run(tenant)?;
        let submission = submission::build(&run, tenant.context(config_maps)).map_err(|error| self.locate(error))?;
        submission.check_size(&run, &tenant.settings).map_err(|error| self.locate(error))?;
        Ok(submission)
    }

    /// Its values with the tenant's templates, under the paths that it has them.
    pub fn merge(&self, tenant: &Tenant, config_maps: &ConfigMaps) -> Result<Merged, FieldError> {
        let mut merged =
            submission::merge(&self.run(tenant)?, tenant.context(config_maps)).map_err(|error| self.locate(error))?;
        merged
            .entries
            .iter_mut()
            .for_each(|entry| entry.written = self.locate(FieldError::new(&entry.written, "")).path);
        if let Self::Schedule(stored) = self {
            merged.entries.extend(sparktenant_policy::schedule_entries(&tenant.settings.policies, &stored.spec));
        }
        Ok(merged)
    }
}
