//! The pods of the tenant's namespace, by application. Those of none are kept too, since they take up quota.

use crate::metrics::PodMeter;
use futures::{Stream, StreamExt, stream};
use k8s_openapi::api::core::v1::{Pod, PodSpec, PodStatus};
use kube::{Api, Resource, ResourceExt, api::ObjectMeta, runtime::watcher::Event};
use parking_lot::Mutex;
use serde::Deserialize;
use sparktenant_api::{application::Role, labels};
use sparktenant_runtime::watch;
use sparktenant_spark::lifecycle::PodView;
use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};
use tokio::sync::SetOnce;

/// By UID. Boxed, since even the map of a lone driver has room for four.
type Pods = HashMap<String, Box<PodView>>;

/// A pod, less its managedFields.
#[derive(Clone, Debug, Deserialize, Resource)]
#[resource(inherit = Pod)]
pub struct LeanPod {
    #[serde(with = "sparktenant_api::bounded::Metadata")]
    metadata: ObjectMeta,
    spec: Option<PodSpec>,
    status: Option<PodStatus>,
}

pub struct Cache {
    index: Mutex<Index>,
    listed: SetOnce<()>,
}

struct Index {
    meter: Arc<PodMeter>,
    /// By the application's name, then the pod's UID.
    pods: HashMap<String, Pods>,
    /// The application of each pod that exists, by UID.
    homes: HashMap<String, String>,
    /// The UIDs that the list in progress has shown.
    relisted: HashSet<String>,
}

impl Cache {
    pub fn new(meter: Arc<PodMeter>) -> Self {
        let (pods, homes, relisted) = Default::default();
        Self { index: Mutex::new(Index { meter, pods, homes, relisted }), listed: SetOnce::new() }
    }

    /// Feeds the cache, and yields the name of each application whose pods have changed.
    pub fn watch(self: &Arc<Self>, pods: Api<LeanPod>) -> impl Stream<Item = String> + use<> {
        let cache = self.clone();
        watch::events(pods, watch::in_small_pages()).flat_map(move |event| {
            let listed = matches!(event, Event::InitDone);
            let changed = cache.index.lock().take(event);
            if listed {
                // Fails from the second list on, when there is nothing new to tell.
                let _ = cache.listed.set(());
            }
            stream::iter(changed)
        })
    }

    pub async fn complete(&self) {
        self.listed.wait().await;
    }

    pub fn of(&self, application: &str) -> Vec<PodView> {
        self.index
            .lock()
            .pods
            .get(application)
            .map(|pods| pods.values().map(|pod| PodView::clone(pod)).collect())
            .unwrap_or_default()
    }

    pub fn has_driver(&self, application: &str, submission_id: &str) -> bool {
        let is_it = |pod: &PodView| pod.role == Some(Role::Driver) && pod.submission_id == submission_id;
        self.index.lock().pods.get(application).is_some_and(|pods| pods.values().any(|pod| is_it(pod)))
    }

    pub fn for_each(&self, mut visit: impl FnMut(&str, &Pods)) {
        self.index.lock().pods.iter().for_each(|(application, pods)| visit(application, pods));
    }

    pub fn forget_deleted_of(&self, application: &str) {
        self.index.lock().pods.get_mut(application).into_iter().for_each(|pods| pods.retain(|_, pod| !pod.deleted));
    }

    pub fn forget_deleted(&self, is_needed: impl Fn(&str, &PodView) -> bool) {
        self.index.lock().pods.retain(|application, pods| {
            pods.retain(|_, pod| !pod.deleted || is_needed(application, pod));
            !pods.is_empty()
        });
    }
}

impl Index {
    fn take(&mut self, event: Event<LeanPod>) -> Vec<String> {
        match event {
            Event::Init => {
                self.relisted.clear();
                Vec::new()
            }
            Event::InitApply(pod) => {
                self.relisted.extend(pod.uid());
                self.update(pod, false)
            }
            Event::Apply(pod) => self.update(pod, false),
            Event::Delete(pod) => self.update(pod, true),
            Event::InitDone => {
                let (listed, mut changed) = (std::mem::take(&mut self.relisted), Vec::new());
                for (application, pods) in &mut self.pods {
                    let gone: Vec<_> =
                        pods.values().filter(|pod| !pod.deleted && !listed.contains(&pod.uid)).cloned().collect();
                    changed.extend((!gone.is_empty()).then(|| application.clone()));
                    for pod in gone {
                        self.meter.changed(Some(&pod), None);
                        bury(pods, *pod);
                    }
                }
                self.homes.retain(|uid, _| listed.contains(uid));
                self.meter.start(self.pods.values().flat_map(HashMap::values).map(Box::as_ref));
                changed
            }
        }
    }

    fn update(&mut self, LeanPod { metadata, spec, status }: LeanPod, deleted: bool) -> Vec<String> {
        let pod = &Pod { metadata, spec, status };
        let application = pod.labels().get(labels::APP_NAME).cloned().unwrap_or_default();
        let (view, home) = (PodView::from(pod), self.homes.remove(pod.uid().as_deref().unwrap_or_default()));
        let before = home.as_ref().and_then(|home| self.pods.get_mut(home)?.remove(&view.uid));
        let is_news = deleted || before.as_deref() != Some(&view) || home.as_ref() != Some(&application);
        let pods = self.pods.entry(application.clone()).or_default();
        self.meter.changed(before.as_deref(), Some(&view));
        if deleted {
            self.meter.changed(Some(&view), None);
            bury(pods, view);
        } else {
            self.homes.insert(view.uid.clone(), application.clone());
            pods.insert(view.uid.clone(), Box::new(view));
        }
        // It has left its home if its label was changed.
        home.filter(|home| *home != application).into_iter().chain([application]).filter(|_| is_news).collect()
    }
}

/// A driver may end and be deleted before its job is reconciled. How it ended is kept, or a success would read as a loss.
fn bury(pods: &mut Pods, pod: PodView) {
    if pod.role == Some(Role::Driver) && (pod.has_ended() || pod.exit.is_some()) {
        pods.insert(pod.uid.clone(), Box::new(PodView { deleted: true, ..pod }));
    } else {
        pods.remove(&pod.uid);
    }
}
