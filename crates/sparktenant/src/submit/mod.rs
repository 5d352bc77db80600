//! `sparktenant submit`: creates jobs.

mod wait;

pub use wait::Ending;

use crate::{
    cluster::{self, Cluster, Connection},
    manifests::{self, Manifest},
    output::{self, Format},
};
use anyhow::{Context, Result, bail, ensure};
use kube::{
    ResourceExt,
    api::{DeleteParams, PostParams},
    core::Request,
};
use serde::Deserialize;
use serde_json::Value;
use sparktenant_api::application::StoredApplication;
use sparktenant_runtime::{probe, process};
use std::{path::PathBuf, time::Duration};

#[derive(clap::Args)]
pub struct Options {
    /// A file of SparkApplications; - is standard input
    #[arg(short, long = "filename", value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// Show the job's progress and its driver's log until it ends. Interrupting this leaves the job running
    #[arg(long)]
    wait: bool,
    /// Stop waiting after this long, such as 30m. The job goes on
    #[arg(long, requires = "wait", value_parser = process::duration, value_name = "DURATION")]
    timeout: Option<Duration>,
    /// Leave the driver's log out
    #[arg(long, requires = "wait")]
    no_logs: bool,
    /// First delete a job of the same name, even if it is running
    #[arg(long)]
    replace: bool,
    /// Have the API server and the tenant check the job, and store nothing
    #[arg(long, conflicts_with = "wait", value_parser = ["server"], num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "server", value_name = "WHERE")]
    dry_run: Option<String>,
    /// Print the job as it was created, or with --wait as it ended. The log then goes to standard error
    #[arg(short, long, value_enum)]
    output: Option<Format>,
}

pub async fn run(options: Options, connection: &Connection) -> Result<()> {
    let timeout = options.timeout.unwrap_or(Duration::MAX);
    tokio::time::timeout(timeout, submit(&options, connection)).await.map_err(|_| Ending::TimedOut)?
}

async fn submit(options: &Options, connection: &Connection) -> Result<()> {
    let manifests = manifests::read_all(&options.files)?;
    let jobs = manifests.iter().map(Manifest::for_submission).collect::<Result<Vec<_>>>()?;
    ensure!(!jobs.is_empty(), "the input holds no SparkApplication");
    ensure!(jobs.len() == 1 || !options.wait, "--wait follows one job, and the input holds {}", jobs.len());
    let cluster = connection.open().await?;

    let targets = check_all(&cluster, connection, manifests.iter().zip(&jobs), options).await?;
    let (mut all, is_dry) = (Vec::new(), options.dry_run.is_some());
    for (manifest, target) in targets {
        if options.replace && !is_dry {
            target.make_way().await?;
        }
        let (created, warnings) = match target.create(is_dry).await {
            Err(error) if is_dry && options.replace && error.is::<Exists>() => (target.job.clone(), Vec::new()),
            outcome => outcome.with_context(|| manifest.origin.clone())?,
        };
        warnings.iter().for_each(|warning| output::warning(warning));
        let job = StoredApplication::deserialize(&created)?;
        let line = format!("sparkapplication/{} created{}", job.name_any(), if is_dry { " (dry run)" } else { "" });
        if options.wait {
            output::note(&line);
            return wait::until_it_ends(&target.cluster, &job, options).await;
        }
        match options.output {
            Some(_) => all.push(created),
            None => output::print(&(line + "\n"))?,
        }
    }
    match (options.output, &all[..]) {
        (Some(format), [one]) => format.print(one),
        (Some(format), _) => format.print(&serde_json::json!({"apiVersion": "v1", "kind": "List", "items": all})),
        (None, _) => Ok(()),
    }
}

/// Before any is created or deleted, so that a mistake costs no job.
async fn check_all<'a>(
    cluster: &Cluster,
    connection: &Connection,
    jobs: impl ExactSizeIterator<Item = (&'a Manifest, &'a Value)>,
    options: &Options,
) -> Result<Vec<(&'a Manifest, Target<'a>)>> {
    let (are_several, mut targets) = (jobs.len() > 1, Vec::<(_, Target)>::new());
    for (manifest, job) in jobs {
        let target = Target::new(cluster, connection, job).with_context(|| manifest.origin.clone())?;
        let mut neighbours = targets
            .iter()
            .map(|(_, other)| other)
            .filter(|other| other.cluster.namespace == target.cluster.namespace)
            .peekable();
        let is_first = neighbours.peek().is_none();
        ensure!(
            neighbours.all(|other| other.name().is_none() || other.name() != target.name()),
            "{}: metadata.name: another job of the input has it too; rename one",
            manifest.origin
        );
        if is_first
            && (options.replace || options.dry_run.is_some())
            && probe::webhooks(&cluster.client, &target.cluster.namespace).await.is_err()
        {
            output::warning("no tenant's webhook answers in this namespace, so only the schema is checked beforehand");
        }
        if are_several || options.replace {
            match target.create(true).await {
                Err(error) if options.replace && error.is::<Exists>() => {}
                outcome => drop(outcome.with_context(|| manifest.origin.clone())?),
            }
        }
        targets.push((manifest, target));
    }
    Ok(targets)
}

#[derive(Debug, thiserror::Error)]
#[error("a job of this name exists; pass --replace, or use metadata.generateName")]
struct Exists;

/// One job, and where it goes.
struct Target<'a> {
    cluster: Cluster,
    job: &'a Value,
}

impl<'a> Target<'a> {
    fn new(cluster: &Cluster, connection: &Connection, job: &'a Value) -> Result<Self> {
        let own = job.pointer("/metadata/namespace").and_then(Value::as_str).filter(|own| !own.is_empty());
        if let Some((own, flag)) = own.zip(connection.namespace.as_deref()).filter(|(own, flag)| own != flag) {
            bail!("metadata.namespace: is {own}, but -n says {flag}; remove one of them");
        }
        let namespace = cluster::name(own.unwrap_or(&cluster.namespace))
            .map_err(|mend| anyhow::anyhow!("metadata.namespace: {mend}"))?;
        Ok(Self { cluster: cluster.within(&namespace), job })
    }

    /// The stored object, and the API server's warnings, which kube's own `create` would drop.
    async fn create(&self, dry_run: bool) -> Result<(Value, Vec<String>)> {
        let params = PostParams { dry_run, field_manager: Some("sparktenant-submit".to_owned()) };
        let collection = Request::new(self.cluster.api::<StoredApplication>().resource_url());
        let mut request = collection.create(&params, serde_json::to_vec(self.job)?)?;
        *request.uri_mut() = format!("{}&fieldValidation=Strict", request.uri()).parse()?;
        let (head, body) = self.cluster.client.send(request.map(Into::into)).await?.into_parts();
        let body = body.collect_bytes().await?;
        let body = serde_json::from_slice(&body).unwrap_or(Value::Null);
        match (head.status, body.get("message").and_then(Value::as_str)) {
            (status, _) if status.is_success() => {}
            (http::StatusCode::CONFLICT, _) => bail!(Exists),
            (_, Some(message)) => bail!("{message}"),
            (status, None) => bail!("the API server answered {status}; is Sparktenant installed there?"),
        }
        let warning = |header: &http::HeaderValue| {
            let text = String::from_utf8_lossy(header.as_bytes());
            serde_json::from_str(text.trim_start_matches("299 - ")).unwrap_or_else(|_| text.into_owned())
        };
        Ok((body, head.headers.get_all(http::header::WARNING).iter().map(warning).collect()))
    }

    fn name(&self) -> Option<&str> {
        self.job.pointer("/metadata/name")?.as_str()
    }

    /// The new job then waits by itself for the old driver to go.
    async fn make_way(&self) -> Result<()> {
        let Some(name) = self.name() else { return Ok(()) };
        let deleted = self.cluster.api::<StoredApplication>().delete_opt(name, &DeleteParams::background()).await?;
        deleted.iter().for_each(|_| output::note(&format!("sparkapplication/{name} deleted")));
        if let Some(held) = deleted.and_then(|deleted| deleted.left()).filter(|old| !old.finalizers().is_empty()) {
            output::note(&output::plain(&format!("waiting for its finalizers: {}", held.finalizers().join(", "))));
            while self.cluster.next_look(name).await?.is_some() {}
        }
        Ok(())
    }
}
