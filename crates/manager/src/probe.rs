//! Asks the API server whether it can reach a tenant's webhooks. Only it can tell: a firewall, the Service or the
//! certificate may be in the way, and with `failurePolicy: Ignore` nothing else would show it.

use crate::{desired::Tenant, status::Part};
use kube::Client;
use parking_lot::Mutex;
use sparktenant_runtime::probe;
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
        let Err(error) = probe::webhooks(client, tenant.namespace).await else {
            self.answered.lock().insert(tenant.name.to_owned(), Instant::now());
            return answering;
        };
        let cause = error.map_or_else(|| "the API server went on without them".to_owned(), |error| error.to_string());
        let mend = "If this lasts, let the API server reach port 9443 of the controller's pods, or set webhooks.enabled: false";
        Part::progressing("WebhookNotAnswering", format!("the webhooks did not answer a dry run: {cause}. {mend}"))
    }

    pub fn retain(&self, exists: impl Fn(&str) -> bool) {
        self.answered.lock().retain(|tenant, _| exists(tenant));
    }
}
