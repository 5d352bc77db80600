//! Asks the API server whether it can reach a tenant's webhooks. Only it can tell: a firewall, the Service or the
//! certificate may be in the way, and with `failurePolicy: Ignore` nothing else would show it.

use crate::{desired::Tenant, status::Part};
use kube::{
    Api, Client, Resource,
    api::{ApiResource, DynamicObject, PostParams},
};
use parking_lot::Mutex;
use serde_json::json;
use sparktenant_api::{
    application::SparkApplication,
    settings::{PROBE_ANNOTATION, PROBE_ANSWER},
};
use sparktenant_runtime::reconcile::Error;
use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

/// Just under the resync period, so that every resync probes.
const ANSWER_HOLDS_FOR: Duration = Duration::from_mins(4);

#[derive(Default)]
pub struct Prober {
    answered: Mutex<HashMap<String, Instant>>,
}

impl Prober {
    /// `undisturbed` says that they answered last time, and that nothing has changed since.
    pub async fn check(&self, client: &Client, tenant: Tenant<'_>, undisturbed: bool) -> Part {
        let answering = Part::ready("Answering", "the API server reaches the tenant's webhooks");
        if undisturbed
            && self.answered.lock().entry(tenant.name.to_owned()).or_insert_with(Instant::now).elapsed()
                < ANSWER_HOLDS_FOR
        {
            return answering;
        }
        let resource = ApiResource::erase::<SparkApplication>(&());
        let spec = json!({"mainApplicationFile": "local:///probe.py"});
        let mut probe = DynamicObject::new("sparktenant-probe", &resource).data(json!({"spec": spec}));
        probe.meta_mut().annotations = Some([(PROBE_ANNOTATION.to_owned(), String::new())].into());

        let applications = Api::namespaced_with(client.clone(), tenant.namespace, &resource);
        let outcome = applications.create(&PostParams { dry_run: true, field_manager: None }, &probe).await;
        let cause = match outcome.map_err(|error| Error::from(error).to_string()) {
            Err(refusal) if refusal.contains(PROBE_ANSWER) => {
                self.answered.lock().insert(tenant.name.to_owned(), Instant::now());
                return answering;
            }
            Err(refusal) => refusal,
            Ok(_) => "the API server went on without them".to_owned(),
        };
        let mend = "If this lasts, let the API server reach port 9443 of the controller's pods, or set webhooks.enabled: false";
        Part::progressing("WebhookNotAnswering", format!("the webhooks did not answer a dry run: {cause}. {mend}"))
    }

    pub fn retain(&self, exists: impl Fn(&str) -> bool) {
        self.answered.lock().retain(|tenant, _| exists(tenant));
    }
}
