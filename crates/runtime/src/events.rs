//! Kubernetes events.

use k8s_openapi::{
    api::{core::v1::ObjectReference, events::v1::Event},
    apimachinery::pkg::apis::meta::v1::MicroTime,
    jiff::Timestamp,
};
use kube::{
    Api, Client,
    api::{ObjectMeta, PostParams},
};
use sparktenant_api::conditions::{Notice, bounded};
use tracing::{debug, info};

/// Callers report changes only, so nothing repeats. kube's `Recorder` would fold different notes into one series.
pub struct Events {
    client: Client,
    controller: &'static str,
    instance: String,
}

impl Events {
    pub fn new(client: Client, controller: &'static str, instance: &str) -> Self {
        Self { client, controller, instance: instance.to_owned() }
    }

    /// Logs the notice and records it on `object`. An event that cannot be written is no reason to fail.
    pub async fn publish(&self, object: ObjectReference, notice: &Notice) {
        info!(reason = notice.reason, "{}", notice.note);
        let events = Api::namespaced(self.client.clone(), object.namespace.as_deref().unwrap_or("default"));
        let event = Event {
            metadata: ObjectMeta {
                generate_name: object.name.as_ref().map(|name| format!("{name}-")),
                ..Default::default()
            },
            event_time: Some(MicroTime(Timestamp::now())),
            type_: Some(if notice.warning { "Warning" } else { "Normal" }.to_owned()),
            action: Some("Reconcile".to_owned()),
            reason: Some(notice.reason.clone()),
            note: Some(bounded(&notice.note)),
            regarding: Some(object),
            reporting_controller: Some(self.controller.to_owned()),
            reporting_instance: Some(self.instance.clone()),
            ..Default::default()
        };
        if let Err(error) = events.create(&PostParams::default(), &event).await {
            debug!(%error, "could not record an event");
        }
    }
}
