//! Creates one attempt's objects. Each write is create-only and each name is derived, so a replay finds what the
//! first try made and goes on from there.

use crate::tenant::Tenant;
use k8s_openapi::{
    api::{
        core::v1::{ConfigMap, PersistentVolumeClaim, Pod, Service},
        policy::v1::PodDisruptionBudget,
    },
    apimachinery::pkg::apis::meta::v1::OwnerReference,
    jiff::{SignedDuration, Timestamp},
};
use kube::{
    Api, ResourceExt,
    api::{ApiResource, DeleteParams, DynamicObject, PostParams, Preconditions},
};
use parking_lot::Mutex;
use serde_json::json;
use sparktenant_api::{
    application::StoredApplication,
    conditions::{Finding, Notice},
    field::FieldError,
    labels, names,
};
use sparktenant_runtime::{
    FIELD_MANAGER,
    reconcile::{Error, Result},
};
use sparktenant_spark::{
    lifecycle::{Outcome, PodView, Step},
    submission::{Companion, Submission},
};
use std::{collections::HashSet, sync::Arc};

const RETRYING: &str = "the submission will be tried again";
/// A job can do without its PodDisruptionBudget, so we insist on one only for this long.
const BUDGET_PATIENCE: SignedDuration = SignedDuration::from_secs(30);

pub struct Submitter {
    tenant: Arc<Tenant>,
    /// Hashes of the executor pods that the API server has lately accepted.
    tried: Mutex<HashSet<String>>,
}

/// Why a submission stopped short.
enum Halt {
    Refused(String),
    Blocked(Finding),
    Failed(Error),
}

impl<E: Into<Error>> From<E> for Halt {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}

impl Submitter {
    pub fn new(tenant: Arc<Tenant>) -> Self {
        Self { tenant, tried: Mutex::default() }
    }

    pub fn forget_trials(&self) {
        self.tried.lock().clear();
    }

    /// Tells `step` how it went. A passing failure is returned as well, and spends no attempt.
    pub async fn submit(
        &self,
        application: &StoredApplication,
        begun: Option<&PodView>,
        step: &mut Step<'_>,
    ) -> Result<()> {
        let submission = self.tenant.build(application).await.map(|built| built.submission);
        let created = match (submission, begun) {
            (Ok(Ok(submission)), _) => self.create_all(application, submission, begun.is_some()).await,
            // What has changed since the driver was created is no reason to stop it.
            (Ok(Err(_)), Some(driver)) => {
                step.submitted(Outcome::started(driver));
                return Ok(());
            }
            (Ok(Err(refusal)), None) => Err(Halt::Refused(refusal.to_string())),
            (Err(error), _) => Err(error.into()),
        };
        match created {
            Ok(Submission { driver_name, spark_id, warnings, .. }) => {
                step.submitted(Outcome::Started { driver: driver_name, spark_id });
                if !warnings.is_empty() && step.status.execution_attempts == 1 {
                    let note: Vec<String> = warnings.iter().map(ToString::to_string).collect();
                    step.notices.push(Notice::warning("SpecWarning", note.join("\n")));
                }
            }
            Err(Halt::Refused(cause)) => step.submitted(Outcome::Refused(cause)),
            Err(Halt::Blocked(why)) => step.submitted(Outcome::Blocked(why)),
            Err(Halt::Failed(error)) => {
                // Words that differ each time would be written, seen and met again without a pause.
                let said =
                    Some(&application.status.application_state.error_message).filter(|said| said.starts_with(RETRYING));
                let message = said.cloned().unwrap_or_else(|| format!("{RETRYING}: {error}"));
                step.submitted(Outcome::Blocked(Finding::no("ApiServerError", message)));
                return Err(error);
            }
        }
        Ok(())
    }

    async fn create_all(
        &self,
        application: &StoredApplication,
        mut submission: Submission,
        begun: bool,
    ) -> Result<Submission, Halt> {
        if !begun {
            self.try_executor(&submission).await?;
        }
        let driver = self
            .create(application, ApiResource::erase::<Pod>(&()), serde_json::from_value(submission.driver.clone())?)
            .await?;
        let owner = OwnerReference {
            api_version: "v1".to_owned(),
            kind: "Pod".to_owned(),
            name: driver.name_any(),
            uid: driver.uid().unwrap_or_default(),
            controller: Some(true),
            block_owner_deletion: None,
        };
        for companion in &submission.companions {
            let resource = match companion {
                Companion::ConfigMap(_) => ApiResource::erase::<ConfigMap>(&()),
                Companion::Service(_) => ApiResource::erase::<Service>(&()),
                Companion::Claim(_) => ApiResource::erase::<PersistentVolumeClaim>(&()),
                Companion::Budget(_) => ApiResource::erase::<PodDisruptionBudget>(&()),
            };
            let mut object: DynamicObject = serde_json::from_value(serde_json::to_value(companion)?)?;
            object.metadata.owner_references = Some(vec![owner.clone()]);
            let is_overdue = || {
                driver
                    .creation_timestamp()
                    .is_some_and(|created| Timestamp::now().duration_since(created.0) > BUDGET_PATIENCE)
            };
            let cause = match (self.create(application, resource, object).await, companion) {
                (Ok(_), _) => continue,
                (Err(Halt::Refused(cause)), Companion::Budget(_)) => cause,
                (Err(Halt::Failed(error)), Companion::Budget(_)) if is_overdue() => error.to_string(),
                (Err(halt), _) => return Err(halt),
            };
            submission
                .warnings
                .push(FieldError::new("spec.driverPodDisruptionBudget", format!("the job runs without one: {cause}")));
        }
        Ok(submission)
    }

    fn api(&self, resource: &ApiResource) -> Api<DynamicObject> {
        Api::namespaced_with(self.tenant.client.clone(), &self.tenant.namespace, resource)
    }

    /// An executor that the API server refuses would otherwise show only in the log of a driver that waits for ever.
    async fn try_executor(&self, submission: &Submission) -> Result<(), Halt> {
        let mut shape = submission.sample_executor.clone();
        json_patch::merge(&mut shape, &json!({"metadata": {"name": null, "ownerReferences": null}}));
        let shape = shape.to_string().replace(&submission.spark_id, "").replace(&submission.id.to_string(), "");
        let key = names::hash(shape, 32);
        if self.tried.lock().contains(&key) {
            return Ok(());
        }
        let (pods, sample) =
            (self.api(&ApiResource::erase::<Pod>(&())), serde_json::from_value(submission.sample_executor.clone())?);
        match pods.create(&PostParams { dry_run: true, field_manager: None }, &sample).await.map_err(Error::from) {
            Ok(_) => drop(self.tried.lock().insert(key)),
            // There may be room by the time that the driver asks.
            Err(error) if error.to_string().contains("exceeded quota") => {}
            Err(error) if error.is_refusal() => {
                return Err(Halt::Refused(format!("spec.executor: the API server refuses such a pod: {error}")));
            }
            Err(error) => return Err(error.into()),
        }
        Ok(())
    }

    async fn create(
        &self,
        application: &StoredApplication,
        resource: ApiResource,
        wanted: DynamicObject,
    ) -> Result<DynamicObject, Halt> {
        let (api, name, kind) = (self.api(&resource), wanted.name_any(), resource.kind.as_str());
        let params = PostParams { dry_run: false, field_manager: Some(FIELD_MANAGER.to_owned()) };
        let refusal = match api.create(&params, &wanted).await {
            Ok(created) => return Ok(created),
            Err(kube::Error::Api(status)) if status.is_already_exists() => None,
            Err(error) => match Error::from(error) {
                error if error.is_refusal() => Some(format!("spec.driver: the API server refuses its {kind}: {error}")),
                error => return Err(error.into()),
            },
        };

        // Admission comes before the check of the name, so a quota that this very object fills refuses its replay.
        let found = match (api.get_opt(&name).await.map_err(Error::from), refusal) {
            (Ok(Some(found)), _) => found,
            (Ok(None), None) => return Err(Error::Stale.into()),
            (Ok(None), Some(refusal)) => return Err(Halt::Refused(refusal)),
            (Err(error), Some(refusal)) if error.is_refusal() => return Err(Halt::Refused(refusal)),
            (Err(error), _) => return Err(error.into()),
        };
        let identity = |object: &DynamicObject| {
            (
                object.labels().get(labels::SUBMISSION_ID).cloned(),
                object.owner_references().first().map(|owner| owner.uid.clone()),
            )
        };
        let leaving = found.metadata.deletion_timestamp.is_some();
        if identity(&found) == identity(&wanted) && !leaving {
            return Ok(found);
        }
        // Left by an earlier attempt, by Kubeflow's operator, or by a deleted application of this name.
        let ours = found.owner_references().iter().any(|owner| match owner.kind.as_str() {
            "SparkApplication" => Some(&owner.name) == application.metadata.name.as_ref(),
            kind => kind == "Pod" && found.labels().get(labels::APP_NAME) == application.metadata.name.as_ref(),
        });
        if !ours && !leaving {
            return Err(Halt::Refused(format!(
                "{kind} {name} already exists and is not this application's; delete it, or use another name"
            )));
        }
        // Pods are for the life cycle or the garbage collector to remove, and claims may hold data.
        if !leaving && !matches!(kind, "Pod" | "PersistentVolumeClaim") {
            api.delete_opt(
                &name,
                &DeleteParams::default().preconditions(Preconditions { uid: found.uid(), resource_version: None }),
            )
            .await?;
            return Ok(api.create(&params, &wanted).await?);
        }
        Err(Halt::Blocked(Finding::no(
            "WaitingForOldObject",
            format!("waiting for {kind} {name} of an earlier run to go"),
        )))
    }
}
