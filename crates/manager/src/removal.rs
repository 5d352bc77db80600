//! Removing a tenant: cordon, drain, stop what remains, and take everything away.
//!
//! The condition `Drained` divides the two halves. Until it is stored the tenant is kept whole, and from then on
//! nothing is put back, so a manager that crashes at any step goes on where it was.

use crate::{desired, namespace::claim, objects::Kind, pass::Pass, status::Part};
use k8s_openapi::{api::core::v1::Pod, jiff::Timestamp};
use kube::{
    Api, ResourceExt,
    api::{DeleteParams, ListParams, ObjectMeta},
};
use sparktenant_api::{
    application::{State, StoredApplication, SubmissionId},
    conditions::{self, Finding},
    labels,
    tenant::{
        NamespaceDeletion, NamespaceOrigin,
        condition::{ACCESS, CONTROLLER, DRAINED},
    },
};
use sparktenant_runtime::reconcile::Result;
use std::time::Duration;

/// We hold no watch on a tenant's jobs.
const DRAIN_POLL: Duration = Duration::from_secs(2);
/// How long stopped jobs get to end, and later how long deleted things get to go. Past it, we move on without them.
const GRACE: Duration = Duration::from_mins(2);

impl Pass<'_> {
    /// `whole` says that the tenant's spec could be resolved. Without it we only cordon, and repair nothing.
    pub async fn drain(&mut self, deleted_at: Timestamp, whole: bool) -> Result<()> {
        self.manager.rollout.leave(self.tenant.name);
        if self.own_namespace().await?.is_none_or(|namespace| namespace.deletion_timestamp.is_some()) {
            self.drained(Finding::yes("NoNamespace", "the tenant has no namespace to drain"));
            return Ok(());
        }
        if whole {
            self.provision().await?;
        } else if self.anchor().await? {
            self.status.cordoned = true;
            self.ensure_all(ACCESS, vec![self.tenant.settings()?, self.tenant.manager_binding()?]).await?;
        }
        let deadline = later(deleted_at, self.tenant.spec.deletion.drain_timeout.into());
        let finding = match self.wait_for_jobs(deadline).await {
            Ok(finding) if finding.holds => finding,
            _ if self.now >= later(deadline, GRACE) => {
                Finding::yes("Abandoned", "some jobs could not be stopped in time")
            }
            Ok(finding) => finding,
            Err(error) => Finding::no("Draining", format!("cannot see the tenant's jobs: {error}")),
        };
        self.look_again_in(DRAIN_POLL);
        self.drained(finding);
        Ok(())
    }

    fn drained(&mut self, finding: Finding) {
        self.findings
            .overrule(Part::progressing(if finding.holds { "Removing" } else { &finding.reason }, &finding.message));
        self.findings.aside(DRAINED, finding);
    }

    async fn wait_for_jobs(&self, deadline: Timestamp) -> Result<Finding> {
        let drivers =
            self.pods().list_metadata(&self.unfinished_pods(&format!(",{}=driver", labels::SPARK_ROLE))).await?.items;
        let Some(first) = drivers.first() else {
            return Ok(if self.findings.is_ready(CONTROLLER) && self.has_unrecorded_outcome().await? {
                Finding::no("Draining", "waiting for the controller to record how the last jobs ended")
            } else {
                Finding::yes("NoJobsRunning", "no job is running")
            });
        };
        let running = format!("{} running, such as pod {}", drivers.len(), first.name_any());
        if self.now < deadline {
            return Ok(Finding::no("Draining", format!("waiting until {deadline} for jobs to finish: {running}")));
        }
        self.stop_jobs().await?;
        Ok(Finding::no(
            "StoppingJobs",
            format!("spec.deletion.drainTimeout has passed, so jobs are being stopped: {running}"),
        ))
    }

    /// Applications outlive the tenant in a retained namespace, where nobody would bring their status up to date.
    async fn has_unrecorded_outcome(&self) -> Result<bool> {
        let applications: Api<StoredApplication> = Api::namespaced(self.manager.client.clone(), self.tenant.namespace);
        let mut params = ListParams::default().limit(200);
        loop {
            let page = applications.list(&params).await?;
            let unrecorded = |application: &StoredApplication| {
                let status = &application.status;
                let ours = status.submission_id.as_deref().is_some_and(|id| id.parse::<SubmissionId>().is_ok());
                status.state() == State::New || (ours && status.has_live_driver())
            };
            if page.iter().any(unrecorded) {
                return Ok(true);
            }
            match page.metadata.continue_.filter(|token| !token.is_empty()) {
                Some(token) => params = params.continue_token(&token),
                None => return Ok(false),
            }
        }
    }

    fn pods(&self) -> Api<Pod> {
        Api::namespaced(self.manager.client.clone(), self.tenant.namespace)
    }

    /// Only pods of jobs that this tenant started: another operator may be at work in an adopted namespace.
    fn unfinished_pods(&self, more_labels: &str) -> ListParams {
        let ours = format!("{}={},{}{more_labels}", labels::TENANT, self.tenant.name, labels::SUBMISSION_ID);
        ListParams::default().labels(&ours).fields("status.phase!=Succeeded,status.phase!=Failed")
    }

    async fn stop_jobs(&self) -> Result<()> {
        self.pods().delete_collection(&DeleteParams::default(), &self.unfinished_pods("")).await?;
        Ok(())
    }

    async fn own_namespace(&self) -> Result<Option<ObjectMeta>> {
        let namespace = self.manager.find_namespace(self.tenant.namespace).await?;
        Ok(namespace.filter(|namespace| claim::claimant(namespace).as_deref() == Some(self.tenant.name)))
    }

    /// Returns whether everything is gone.
    pub async fn dismantle(&mut self) -> Result<bool> {
        let Some(drained) = conditions::find(&self.stored.status.conditions, DRAINED) else { return Ok(false) };
        let (anchor, own_rights) = (desired::anchor_key(self.tenant.name), self.tenant.manager_binding()?.key);
        self.writer.keep(anchor.clone());
        self.writer.keep(own_rights.clone());
        self.writer.prune().await?;
        if self.writer.objects.contains_key(&own_rights) {
            // Executors that outlast their driver, or a job that slipped in as the cordon went up.
            match self.stop_jobs().await {
                Err(error) if error.code() != Some(403) => return Err(error),
                _ => self.writer.release(&own_rights),
            }
            self.writer.prune().await?;
        }

        let lingering = match self.let_go_of_namespace().await? {
            Some(namespace) => Some(namespace),
            None => self.writer.objects.keys().find(|key| key.kind == Kind::Pod).map(ToString::to_string),
        };
        let give_up_at = later(drained.last_transition_time.0, GRACE);
        if let Some(lingering) = lingering.filter(|_| self.now < give_up_at) {
            self.findings
                .overrule(Part::progressing("Removing", format!("waiting until {give_up_at} for {lingering} to go")));
            self.findings.aside(DRAINED, Finding::yes(&drained.reason, &drained.message));
            self.look_again_at(give_up_at);
            return Ok(false);
        }
        self.writer.release(&anchor);
        self.writer.prune().await?;
        Ok(true)
    }

    /// Returns the namespace's description while it is being deleted.
    async fn let_go_of_namespace(&self) -> Result<Option<String>> {
        let Some(namespace) = self.own_namespace().await? else { return Ok(None) };
        let ours_to_delete = self.tenant.spec.deletion.namespace == NamespaceDeletion::Delete
            && claim::origin(&namespace, self.tenant.name) == NamespaceOrigin::Created;
        if !ours_to_delete {
            return self.manager.release_namespace(&namespace).await.map(|()| None);
        }
        if namespace.deletion_timestamp.is_none() {
            self.manager.delete_namespace(&namespace).await?;
        }
        Ok(Some(format!("namespace {}", self.tenant.namespace)))
    }
}

fn later(time: Timestamp, by: Duration) -> Timestamp {
    time.checked_add(by).unwrap_or(Timestamp::MAX)
}
