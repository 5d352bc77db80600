//! Following a job to its end.

use super::Options;
use crate::{
    cluster::{self, Cluster},
    logs::{self, Log},
    output::{self, BAD, GOOD, WAITING, plain, styled},
    why,
};
use anyhow::{Result, bail};
use futures::{
    StreamExt,
    channel::mpsc::{UnboundedSender, unbounded},
    future::ready,
    pin_mut,
};
use kube::{Resource, ResourceExt, api::ObjectMeta};
use serde_json::json;
use sparktenant_api::application::{ExecutorState, State, StoredApplication};
use sparktenant_runtime::watch;
use std::{
    io,
    process::ExitCode,
    time::{Duration, Instant},
};

/// How long the log may be silent once the job has ended. On a lost node it never closes.
const LOG_SILENCE: Duration = Duration::from_secs(10);

/// Each way in which a wait ends without success.
#[derive(Debug, thiserror::Error)]
pub enum Ending {
    #[error("the job failed")]
    Failed,
    #[error("the job was deleted before it ended")]
    Deleted,
    #[error("--timeout has passed; the job goes on")]
    TimedOut,
}

impl Ending {
    pub fn exit_code(&self) -> ExitCode {
        ExitCode::from(if matches!(self, Self::TimedOut) { 4 } else { 3 })
    }
}

pub async fn until_it_ends(cluster: &Cluster, job: &StoredApplication, options: &Options) -> Result<()> {
    let ((drivers, attempts), heard) = (unbounded::<StoredApplication>(), tokio::sync::Notify::new());
    let mut print = |line: &[u8]| {
        heard.notify_one();
        if options.output.is_some() { output::write(io::stderr(), line) } else { output::write(io::stdout(), line) }
    };
    let printing = async {
        let mut attempts = attempts.filter(|_| ready(!options.no_logs));
        while let Some(attempt) = attempts.next().await {
            let followed = async {
                Log::new(cluster, &logs::driver(cluster, &attempt).await?, Default::default()).follow(&mut print).await
            };
            if let Some(error) = followed.await.err().filter(|error| !error.is::<output::Closed>()) {
                output::warning(&format!("the driver's log cannot be shown: {}", cluster::explain(&error)));
            }
        }
    };
    let printing = futures::FutureExt::fuse(printing);
    let following =
        tokio::time::timeout(options.timeout.unwrap_or(Duration::MAX), show_progress(cluster, job, drivers));
    pin_mut!(printing, following);
    let ended = loop {
        tokio::select! { biased; ended = &mut following => break ended.map_err(|_| Ending::TimedOut)??, () = &mut printing => {} }
    };
    let silence = async { while tokio::time::timeout(LOG_SILENCE, heard.notified()).await.is_ok() {} };
    tokio::select! { () = printing => {}, () = silence => {} }

    if let Some(format) = options.output {
        let object = json!({
            "apiVersion": StoredApplication::api_version(&()),
            "kind": StoredApplication::kind(&()),
            "metadata": ObjectMeta { managed_fields: None, ..ended.metadata.clone() },
            "spec": ended.spec,
            "status": ended.status,
        });
        format.print(&object)?;
    }
    if ended.status.state() == State::Completed {
        return Ok(());
    }
    if let Ok(diagnosis) = why::of_job(cluster, ended).await {
        output::note(diagnosis.to_text().trim_end());
    }
    bail!(Ending::Failed)
}

/// Returns the job once it has ended. `drivers` hears of each attempt that has a driver.
async fn show_progress(
    cluster: &Cluster,
    created: &StoredApplication,
    drivers: UnboundedSender<StoredApplication>,
) -> Result<StoredApplication, Ending> {
    let versions = watch::one(cluster.api::<StoredApplication>(), &created.name_any());
    pin_mut!(versions);
    let (began, mut shown, mut followed) = (Instant::now(), String::new(), None);
    loop {
        let job = versions.next().await.flatten().filter(|job| job.uid() == created.uid()).ok_or(Ending::Deleted)?;
        let line = progress(&job);
        if line != shown {
            let seconds = began.elapsed().as_secs();
            output::note(&format!("[{}:{:02}] {line}", seconds / 60, seconds % 60));
            shown = line;
        }
        if job.status.driver_info.pod_name.is_some() && job.status.submission_id != followed {
            followed.clone_from(&job.status.submission_id);
            // The receiver lasts longer than we do.
            let _ = drivers.unbounded_send(job.clone());
        }
        if job.status.state().is_final() {
            return Ok(job);
        }
    }
}

fn progress(job: &StoredApplication) -> String {
    let (status, state) = (&job.status, job.status.state());
    let running = status.executor_state.values().filter(|state| **state == ExecutorState::Running).count();
    let details = [
        Some(why::message_of(status)).filter(|message| !message.is_empty()).map(plain),
        (state == State::New).then(|| "waiting for the tenant's controller".to_owned()),
        (state == State::Running).then(|| format!("executors running: {running}")),
        status.driver_info.web_ui_ingress_address.as_ref().map(|uri| format!("UI at {}", plain(uri))),
    ];
    let style = match state {
        State::Running | State::Completed => GOOD,
        State::Failed | State::Failing | State::SubmissionFailed => BAD,
        _ => WAITING,
    };
    [styled(style, &state.to_string())].into_iter().chain(details.into_iter().flatten()).collect::<Vec<_>>().join("  ")
}
