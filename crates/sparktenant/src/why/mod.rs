//! `sparktenant why`: gathers what a Developer may read. `job`, `tenant` and `signs` judge it, without a cluster.

mod job;
mod signs;
mod tenant;

pub use job::message_of;

use crate::{
    cluster::{self, Cluster, Connection, if_allowed, list},
    output::{self, Format, HEADING, plain, styled},
};
use anyhow::{Result, bail};
use k8s_openapi::{
    api::core::v1::{Event, Pod, ResourceQuota},
    jiff::Timestamp,
};
use kube::{
    ResourceExt,
    api::{ListParams, LogParams},
};
use serde::Serialize;
use signs::Cause;
use sparktenant_api::{
    application::StoredApplication, conditions, connect::StoredConnect, labels, schedule::StoredSchedule,
    tenant::StoredTenant,
};
use sparktenant_runtime::probe;
use sparktenant_spark::connect;
use std::time::Duration;

/// A kubelet that is down would hold up the answer.
const LOG_TIMEOUT: Duration = Duration::from_secs(5);
const LOG_LINES: i64 = 400;

#[derive(clap::Args)]
pub struct Options {
    /// A name, or KIND/NAME where that is ambiguous: app, schedule, connect or tenant
    #[arg(value_name = "NAME", value_parser = subject)]
    subject: (Option<Kind>, String),
    /// In place of the text
    #[arg(short, long, value_enum)]
    output: Option<Format>,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Application,
    Schedule,
    Connect,
    Tenant,
}

fn subject(text: &str) -> Result<(Option<Kind>, String), String> {
    let Some((kind, name)) = text.split_once('/') else { return Ok((None, cluster::name(text)?)) };
    let kind = match kind.split('.').next().unwrap_or_default().to_lowercase().trim_end_matches('s') {
        "app" | "sparkapp" | "sparkapplication" => Kind::Application,
        "schedule" | "scheduledsparkapp" | "scheduledsparkapplication" => Kind::Schedule,
        "connect" | "sparkconn" | "sparkconnect" => Kind::Connect,
        "tenant" | "sparktenant" => Kind::Tenant,
        _ => return Err("the kind must be app, schedule, connect or tenant".to_owned()),
    };
    Ok((Some(kind), cluster::name(name)?))
}

#[derive(Debug, Serialize)]
pub struct Diagnosis {
    /// The kind and name.
    subject: String,
    cause: Cause,
    summary: String,
    /// What the cluster says, in its own words.
    evidence: Vec<String>,
    advice: Option<String>,
}

impl Diagnosis {
    pub fn to_text(&self) -> String {
        let evidence =
            self.evidence.iter().map(|line| format!("  {}\n", plain(&conditions::bounded(line)).replace('\n', "\n  ")));
        let advice = self.advice.iter().map(|advice| format!("{} {}\n", styled(HEADING, "What to do:"), plain(advice)));
        let summary = format!("{} {}.\n", styled(HEADING, &self.subject), plain(&self.summary));
        [summary].into_iter().chain(evidence).chain(advice).collect()
    }
}

/// What can be learnt of a namespace's controller without rights outside it.
#[derive(Default)]
struct Surroundings {
    quotas: Vec<ResourceQuota>,
    /// `None` if the user may not ask.
    webhooks_answer: Option<bool>,
}

impl Surroundings {
    async fn of(cluster: &Cluster) -> Result<Self> {
        let webhooks_answer = match probe::webhooks(&cluster.client, &cluster.namespace).await {
            Ok(()) => Some(true),
            Err(Some(error)) if error.code() == Some(403) => None,
            Err(_) => Some(false),
        };
        let quotas = if_allowed(list(cluster.api(), ListParams::default()).await)?.unwrap_or_default();
        Ok(Self { quotas, webhooks_answer })
    }

    fn quota_use(&self) -> Option<String> {
        let statuses = self.quotas.iter().filter_map(|quota| quota.status.as_ref());
        let shares = statuses.flat_map(|status| {
            let share = |(name, hard): (&String, &k8s_openapi::apimachinery::pkg::api::resource::Quantity)| {
                Some(format!("{name} {} of {}", status.used.as_ref()?.get(name)?.0, hard.0))
            };
            status.hard.iter().flatten().filter_map(share).collect::<Vec<_>>()
        });
        Some(shares.collect::<Vec<_>>().join(", "))
            .filter(|text| !text.is_empty())
            .map(|text| format!("in use: {text}"))
    }
}

pub async fn run(options: Options, connection: &Connection) -> Result<()> {
    let diagnosis = find(&connection.open().await?, connection, options.subject).await?;
    match options.output {
        Some(format) => format.print(&diagnosis),
        None => output::print(&diagnosis.to_text()),
    }
}

async fn find(cluster: &Cluster, connection: &Connection, (kind, name): (Option<Kind>, String)) -> Result<Diagnosis> {
    let may_be = |other| kind.is_none_or(|kind| kind == other);
    if may_be(Kind::Application)
        && let Some(job) = if_allowed(cluster.api().get_opt(&name).await)?.flatten()
    {
        return of_job(cluster, job).await;
    }
    if may_be(Kind::Schedule)
        && let Some(schedule) = if_allowed(cluster.api().get_opt(&name).await)?.flatten()
    {
        return of_schedule(cluster, schedule).await;
    }
    if may_be(Kind::Connect)
        && let Some(server) = if_allowed(cluster.api().get_opt(&name).await)?.flatten()
    {
        return of_connect(cluster, server).await;
    }
    if may_be(Kind::Tenant)
        && let Some(diagnosis) = of_tenant(cluster, connection, &name, kind.is_some()).await?
    {
        return Ok(diagnosis);
    }
    bail!(
        "you can see no tenant {name}, and nothing of that name in namespace {}; pass another with -n. \
         A job that was refused when it was applied is not stored",
        cluster.namespace
    )
}

pub async fn of_job(cluster: &Cluster, application: StoredApplication) -> Result<Diagnosis> {
    let name = application.name_any();
    let pods =
        list(cluster.api::<Pod>(), ListParams::default().labels(&format!("{}={name}", labels::APP_NAME))).await?;
    let warnings = list(cluster.api::<Event>(), ListParams::default().fields("type=Warning")).await?;
    let driver = pods.iter().find(|pod| pod.metadata.name == application.status.driver_info.pod_name);
    let mut log = String::new();
    if let Some(driver) = driver {
        let container = crate::logs::telling_container(driver);
        let params =
            LogParams { container, tail_lines: Some(LOG_LINES), limit_bytes: Some(1 << 20), ..Default::default() };
        let read = tokio::time::timeout(LOG_TIMEOUT, cluster.api::<Pod>().logs(&driver.name_any(), &params)).await;
        log = read.ok().and_then(Result::ok).unwrap_or_default();
    }
    let surroundings =
        if application.status.state().is_final() { Surroundings::default() } else { Surroundings::of(cluster).await? };
    Ok(job::Case { application, pods, warnings, log, surroundings, now: Timestamp::now() }.judge())
}

async fn of_schedule(cluster: &Cluster, schedule: StoredSchedule) -> Result<Diagnosis> {
    let about_it = format!("type=Warning,involvedObject.uid={}", schedule.uid().unwrap_or_default());
    let warnings = list(cluster.api::<Event>(), ListParams::default().fields(&about_it)).await?;
    Ok(tenant::schedule(&schedule, &warnings, &Surroundings::of(cluster).await?, Timestamp::now()))
}

async fn of_connect(cluster: &Cluster, server: StoredConnect) -> Result<Diagnosis> {
    let (subject, status) = (format!("SparkConnect {}", server.name_any()), &server.status);
    let job = cluster.api().get_opt(&format!("{}{}", server.name_any(), connect::SUFFIX)).await?;
    let messages = status
        .conditions
        .iter()
        .filter(|condition| condition.status != "True")
        .map(|condition| condition.message.clone());
    Ok(match job {
        _ if status.state.as_deref() == Some("Failed") => {
            let evidence: Vec<String> = messages.collect();
            let cause = signs::cause_of(&evidence.join("\n")).unwrap_or(Cause::InvalidSpec);
            cause.diagnose(subject, "is refused", evidence)
        }
        Some(job) => Diagnosis { subject, ..of_job(cluster, job).await? },
        None => tenant::unattended(subject, "has no server", &Surroundings::of(cluster).await?),
    })
}

/// `is_meant` says that the user asked for a tenant, and not just for a name.
async fn of_tenant(
    cluster: &Cluster,
    connection: &Connection,
    name: &str,
    is_meant: bool,
) -> Result<Option<Diagnosis>> {
    let tenant = match if_allowed(cluster.everywhere::<StoredTenant>().get_opt(name).await)? {
        Some(None) => return Ok(None),
        tenant => tenant.flatten(),
    };
    // Only an Owner may read the tenant. Others get what its namespace shows.
    let guess = connection.namespace.as_deref().filter(|_| is_meant).unwrap_or(name);
    let inside = cluster.within(&tenant.as_ref().map_or_else(|| guess.to_owned(), StoredTenant::job_namespace));
    let jobs = if_allowed(list(inside.api(), ListParams::default()).await)?;
    if tenant.is_none() && jobs.is_none() {
        return Ok(None);
    }
    let surroundings = Surroundings::of(&inside).await?;
    let subject = if tenant.is_some() {
        format!("SparkTenant {name}")
    } else {
        format!("The tenant of namespace {}", inside.namespace)
    };
    Ok(Some(tenant::judge(subject, tenant.as_ref(), &jobs.unwrap_or_default(), &surroundings, Timestamp::now())))
}
