//! Writes one tenant's objects: only ours, only when they differ, and only over the version that we saw.

use super::{Key, Kind, Live, Wanted, cache::Objects, drift};
use crate::metrics::Repairs;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::{
    Api, Client, ResourceExt,
    api::{DeleteParams, DynamicObject, Patch, PatchParams, Preconditions},
};
use serde_json::{Value, json};
use sparktenant_api::{labels, names};
use sparktenant_runtime::{
    CREATE_ONLY, FIELD_MANAGER,
    drift::satisfies,
    reconcile::{Error, Result},
};
use std::{collections::BTreeSet, sync::Arc};
use tracing::info;

pub enum Outcome {
    Ours(Arc<Live>),
    /// Someone else's object has the name. It is untouched.
    Foreign,
}

pub struct Writer<'a> {
    client: &'a Client,
    repairs: &'a Repairs,
    tenant: &'a str,
    /// What the cache held, and then what we have written.
    pub objects: Objects,
    pub owners: Vec<OwnerReference>,
    /// The kinds in which this pass changed something.
    pub changed: BTreeSet<Kind>,
    wanted: BTreeSet<Key>,
}

impl<'a> Writer<'a> {
    pub fn new(client: &'a Client, repairs: &'a Repairs, tenant: &'a str, objects: Objects) -> Self {
        Self { client, repairs, tenant, objects, owners: Vec::new(), changed: BTreeSet::new(), wanted: BTreeSet::new() }
    }

    fn api(&self, key: &Key) -> Api<DynamicObject> {
        key.kind.api(self.client, key.namespace.as_deref())
    }

    /// The object, asking the API server if the cache lacks it: the cache may lag, or the label may have been removed.
    pub async fn find(&mut self, key: &Key) -> Result<Option<Outcome>> {
        if let Some(live) = self.objects.get(key) {
            return Ok(Some(Outcome::Ours(live.clone())));
        }
        let live = self.api(key).get_opt(&key.name).await?.map(|object| Live::new(key.kind, object));
        Ok(live.map(|live| {
            if live.tenant() == Some(self.tenant) { Outcome::Ours(self.remember(live)) } else { Outcome::Foreign }
        }))
    }

    pub async fn ensure(&mut self, wanted: &Wanted) -> Result<Outcome> {
        let key = &wanted.key;
        self.wanted.insert(key.clone());
        let body = self.stamped(wanted);
        if !self.objects.contains_key(key) {
            match self.apply(key, body.clone(), None).await {
                Err(error) if error.is_stale() => {}
                Err(error) => return Err(error),
                Ok(created) => {
                    if self.repairs.stands(key) {
                        self.repairs.count(key);
                    }
                    return Ok(Outcome::Ours(created));
                }
            }
        }
        let live = match self.find(key).await?.ok_or(Error::Stale)? {
            Outcome::Ours(live) => live,
            Outcome::Foreign => return Ok(Outcome::Foreign),
        };
        self.repairs.stands(key);
        if !live.tampered && satisfies(&live.to_json(), &body) {
            return Ok(Outcome::Ours(live));
        }
        let applied = live.object.annotations().get(labels::APPLIED);
        let is_repair = live.tampered || applied.is_none_or(|applied| *applied == self.stamp(wanted));
        // We may not write a role that grants more than we hold, even to reclaim it. The apply replaces its rules whole.
        let is_widened =
            matches!(key.kind, Kind::Role | Kind::ClusterRole) && live.to_json().get("rules") != body.get("rules");
        let live = if live.tampered && !is_widened { self.reclaim(&live).await? } else { live };
        match self.apply(key, body, Some(&live)).await {
            Err(error)
                if error.code() == Some(422)
                    && ["immutable", "cannot change", "may not change"]
                        .iter()
                        .any(|sign| error.to_string().contains(sign)) =>
            {
                self.delete(&live).await?;
                Err(Error::Stale)
            }
            Ok(updated) if is_repair && updated.object.resource_version() != live.object.resource_version() => {
                self.repairs.count(key);
                Ok(Outcome::Ours(updated))
            }
            updated => updated.map(Outcome::Ours),
        }
    }

    /// The hash shows when a field has left the spec, which comparing the remaining fields cannot.
    fn stamp(&self, wanted: &Wanted) -> String {
        format!("{}/{}", self.tenant, names::hash(wanted.body.to_string(), 16))
    }

    fn stamped(&self, wanted: &Wanted) -> Value {
        let applied = self.stamp(wanted);
        let mut body = wanted.body.clone();
        let owners = Some(&self.owners).filter(|owners| !owners.is_empty());
        json_patch::merge(
            &mut body,
            &json!({"metadata": {"annotations": {labels::APPLIED: applied}, "ownerReferences": owners}}),
        );
        body
    }

    async fn apply(&mut self, key: &Key, mut body: Value, over: Option<&Live>) -> Result<Arc<Live>> {
        let version = over.and_then(|live| live.object.resource_version()).unwrap_or_else(|| CREATE_ONLY.to_owned());
        json_patch::merge(&mut body, &json!({"metadata": {"resourceVersion": version}}));
        let written =
            self.api(key).patch(&key.name, &PatchParams::apply(FIELD_MANAGER).force(), &Patch::Apply(body)).await?;
        if written.resource_version() != Some(version) {
            info!(object = %key, "{}", if over.is_some() { "updated" } else { "created" });
            self.changed.insert(key.kind);
        }
        Ok(self.remember(Live::new(key.kind, written)))
    }

    async fn reclaim(&mut self, live: &Live) -> Result<Arc<Live>> {
        let (key, api) = (&live.key, self.api(&live.key));
        let entries = api.get_metadata_opt(&key.name).await?.and_then(|current| current.metadata.managed_fields);
        let entries = drift::reclaimed(key.kind, &entries.unwrap_or_default()).ok_or(Error::Stale)?;
        // Voiding the hash makes a later pass apply, should this one stop short of it.
        let patch = json!({"metadata": {
            "resourceVersion": live.object.resource_version(),
            "managedFields": entries,
            "annotations": {labels::APPLIED: format!("{}/reclaimed", self.tenant)},
        }});
        let written = api.patch(&key.name, &PatchParams::default(), &Patch::Merge(patch)).await?;
        Ok(self.remember(Live::new(key.kind, written)))
    }

    fn remember(&mut self, live: Live) -> Arc<Live> {
        let live = Arc::new(live);
        self.objects.insert(live.key.clone(), live.clone());
        live
    }

    /// Spares an object from [`Self::prune`] without writing it.
    pub fn keep(&mut self, key: Key) {
        self.wanted.insert(key);
    }

    pub fn release(&mut self, key: &Key) {
        self.wanted.remove(key);
    }

    /// Deletes what this pass neither ensured nor kept, and returns what could not be deleted.
    pub async fn prune(&mut self) -> Vec<(Key, Error)> {
        let unwanted =
            self.objects.values().filter(|live| live.key.kind != Kind::Pod && !self.wanted.contains(&live.key));
        let mut failures = Vec::new();
        for live in unwanted.cloned().collect::<Vec<_>>() {
            self.repairs.withdrawn(&live.key);
            failures.extend(self.delete(&live).await.err().map(|error| (live.key.clone(), error)));
        }
        failures
    }

    async fn delete(&mut self, live: &Live) -> Result<()> {
        if live.object.metadata.deletion_timestamp.is_none() {
            let params = DeleteParams::background()
                .preconditions(Preconditions { uid: live.object.uid(), resource_version: None });
            if self.api(&live.key).delete_opt(&live.key.name, &params).await?.is_some() {
                info!(object = %live.key, "deleted");
            }
        }
        self.objects.remove(&live.key);
        Ok(())
    }
}
