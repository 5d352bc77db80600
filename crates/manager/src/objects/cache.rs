//! Every tenant's objects, kept by one watch for each kind.

use super::{Key, Kind, Live};
use futures::{Stream, StreamExt, stream};
use kube::{Client, api::DynamicObject, runtime::watcher::Event};
use parking_lot::RwLock;
use sparktenant_api::labels;
use sparktenant_runtime::watch;
use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};
use strum::IntoEnumIterator;

/// One tenant's objects, in the order of removal.
pub type Objects = BTreeMap<Key, Arc<Live>>;

#[derive(Default)]
pub struct Cache {
    index: RwLock<Index>,
    /// The kinds that have been listed at least once.
    listed: tokio::sync::watch::Sender<HashSet<Kind>>,
}

#[derive(Default)]
struct Index {
    by_tenant: HashMap<String, Objects>,
    tenant_of: HashMap<Key, String>,
    /// For each kind that is being listed, the objects that the list has not yet confirmed.
    unconfirmed: HashMap<Kind, HashSet<Key>>,
}

impl Cache {
    /// Feeds the cache, and yields the name of each tenant that has something new to look at.
    pub fn watch(self: &Arc<Self>, client: &Client, system_namespace: &str) -> impl Stream<Item = String> + use<> {
        stream::select_all(Kind::iter().map(|kind| {
            let cache = self.clone();
            let api = kind.api(client, kind.is_system_only().then_some(system_namespace));
            let events = watch::events(api, watch::in_small_pages().labels(labels::TENANT));
            let take = move |event| {
                let listed = matches!(event, Event::InitDone);
                let concerned = cache.index.write().take(kind, event);
                cache.listed.send_if_modified(|kinds| listed && kinds.insert(kind));
                stream::iter(concerned)
            };
            events.flat_map(take).boxed()
        }))
    }

    pub async fn complete(&self) {
        // The sender is ours, so the channel cannot close.
        let _ = self.listed.subscribe().wait_for(|kinds| kinds.len() == Kind::iter().len()).await;
    }

    pub fn of(&self, tenant: &str) -> Objects {
        self.index.read().by_tenant.get(tenant).cloned().unwrap_or_default()
    }

    /// With the name of its tenant.
    pub fn of_kind(&self, kind: Kind) -> Vec<(String, Arc<Live>)> {
        let index = self.index.read();
        let all = index.by_tenant.iter().flat_map(|(tenant, objects)| objects.values().map(move |live| (tenant, live)));
        all.filter(|(_, live)| live.key.kind == kind).map(|(tenant, live)| (tenant.clone(), live.clone())).collect()
    }

    pub fn tenants(&self) -> Vec<String> {
        self.index.read().by_tenant.keys().cloned().collect()
    }
}

impl Index {
    fn take(&mut self, kind: Kind, event: Event<DynamicObject>) -> Vec<String> {
        match event {
            Event::Init => {
                self.unconfirmed.insert(kind, self.tenant_of.keys().filter(|key| key.kind == kind).cloned().collect());
                Vec::new()
            }
            Event::InitApply(object) | Event::Apply(object) => self.insert(Live::new(kind, object)),
            Event::Delete(object) => {
                self.remove(&Live::new(kind, object).key).map(|(tenant, _)| tenant).into_iter().collect()
            }
            Event::InitDone => {
                let gone = self.unconfirmed.remove(&kind).unwrap_or_default();
                gone.iter().filter_map(|key| Some(self.remove(key)?.0)).collect()
            }
        }
    }

    fn insert(&mut self, live: Live) -> Vec<String> {
        if let Some(unconfirmed) = self.unconfirmed.get_mut(&live.key.kind) {
            unconfirmed.remove(&live.key);
        }
        let old = self.remove(&live.key);
        let routine = old.as_ref().is_some_and(|(_, old)| is_routine(old, &live));
        let mut concerned: Vec<String> = old.into_iter().map(|(tenant, _)| tenant).collect();
        if let Some(tenant) = live.tenant().map(str::to_owned) {
            self.tenant_of.insert(live.key.clone(), tenant.clone());
            self.by_tenant.entry(tenant.clone()).or_default().insert(live.key.clone(), Arc::new(live));
            concerned.push(tenant);
        }
        concerned.dedup();
        if routine { Vec::new() } else { concerned }
    }

    fn remove(&mut self, key: &Key) -> Option<(String, Arc<Live>)> {
        let tenant = self.tenant_of.remove(key)?;
        let objects = self.by_tenant.get_mut(&tenant)?;
        let live = objects.remove(key)?;
        if objects.is_empty() {
            self.by_tenant.remove(&tenant);
        }
        Some((tenant, live))
    }
}

/// Lease renewals and quota usage change all the time, and need no reconcile.
fn is_routine(old: &Live, new: &Live) -> bool {
    let (before, after) = (&old.object.metadata, &new.object.metadata);
    let same_metadata = (&before.uid, &before.labels, &before.annotations, &before.owner_references)
        == (&after.uid, &after.labels, &after.annotations, &after.owner_references);
    let same = |pointer| old.to_json().pointer(pointer) == new.to_json().pointer(pointer);
    match new.key.kind {
        Kind::Lease => same_metadata && same("/spec/holderIdentity"),
        Kind::ResourceQuota => same_metadata && same("/spec") && same("/status/hard"),
        _ => before.resource_version == after.resource_version,
    }
}
