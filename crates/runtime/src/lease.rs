//! Leader election on a Lease.
//!
//! Every write carries the resourceVersion that it is based on, and expiry is judged by each process's own monotonic
//! clock. A leader stops a sixth of the lease duration before any rival may start.

use crate::watch;
use anyhow::anyhow;
use futures::{StreamExt, stream::BoxStream};
use hyper::{Method, Request};
use k8s_openapi::{api::coordination::v1::Lease, apimachinery::pkg::apis::meta::v1::MicroTime, jiff::Timestamp};
use kube::{
    Api, ResourceExt,
    api::{ObjectMeta, PostParams},
    client::Body,
};
use parking_lot::Mutex;
use sparktenant_api::StringMap;
use std::{sync::Arc, time::Duration};
use tokio::time::{Instant, sleep_until, timeout};
use tower::{BoxError, filter::FilterLayer};
use tracing::{info, warn};

const RETRY: Duration = Duration::from_secs(1);

/// Until when this process may write. It also stops a process that wakes from a pause with requests half made.
#[derive(Clone, Default)]
pub(crate) struct Fence(Arc<Mutex<Option<Instant>>>);

impl Fence {
    pub(crate) fn layer(
        &self,
    ) -> FilterLayer<impl FnMut(Request<Body>) -> Result<Request<Body>, BoxError> + Clone + use<>> {
        let fence = self.clone();
        FilterLayer::new(move |request: Request<Body>| {
            let allowed = request.method() == Method::GET || fence.0.lock().is_some_and(|end| Instant::now() < end);
            if allowed { Ok(request) } else { Err("this replica is not the leader".into()) }
        })
    }
}

pub struct Election {
    leases: Api<Lease>,
    name: String,
    identity: String,
    duration: Duration,
    fence: Fence,
    may_create: bool,
    annotations: Box<dyn Fn() -> StringMap + Send + Sync>,
    changes: BoxStream<'static, Option<Lease>>,
    seen: Option<Lease>,
    /// When a rival's claim runs out, unless it is renewed.
    rival_until: Instant,
}

impl Election {
    pub(crate) fn new(leases: Api<Lease>, name: &str, identity: &str, duration: Duration, fence: Fence) -> Self {
        Self {
            changes: watch::one(leases.clone(), name).boxed(),
            leases,
            name: name.to_owned(),
            identity: identity.to_owned(),
            duration,
            fence,
            may_create: false,
            annotations: Box::new(StringMap::new),
            seen: None,
            rival_until: Instant::now(),
        }
    }

    /// Creates the Lease if it is missing. A role that grants it by name cannot allow that.
    pub fn creating(self) -> Self {
        Self { may_create: true, ..self }
    }

    /// Puts `annotations()` on the Lease with every renewal.
    pub fn annotating(self, annotations: impl Fn() -> StringMap + Send + Sync + 'static) -> Self {
        Self { annotations: Box::new(annotations), ..self }
    }

    pub(crate) async fn acquire(&mut self) {
        let first = self.changes.next().await.flatten();
        self.observe(first);
        while !(Instant::now() >= self.rival_until && self.claim().await) {
            self.next_change(self.rival_until.max(Instant::now() + RETRY)).await;
        }
        info!(lease = self.name, "leading");
    }

    /// Renews until that fails for too long or a rival holds the Lease, and returns which.
    pub(crate) async fn hold(&mut self) -> anyhow::Error {
        let mut renew_at = Instant::now() + self.duration / 3;
        loop {
            let end = self.fence.0.lock().unwrap_or_else(Instant::now);
            if Instant::now() >= end {
                return anyhow!("lost the Lease {}: it could not be renewed in time", self.name);
            }
            if let Some(rival) = self.rival() {
                return anyhow!("lost the Lease {} to {rival}", self.name);
            }
            // A Lease that was deleted or emptied is an invitation to rivals, so fill it at once.
            if Instant::now() >= renew_at || self.seen.as_ref().and_then(holder).is_none() {
                let renewed = tokio::time::timeout_at(end, self.claim()).await == Ok(true);
                renew_at = Instant::now() + if renewed { self.duration / 3 } else { RETRY };
            }
            self.next_change(renew_at.min(end)).await;
        }
    }

    /// Closes the fence and lets a standby take over at once.
    pub(crate) async fn release(&mut self) {
        if self.fence.0.lock().take().is_none() {
            return;
        }
        let release = async {
            let mut lease = self.leases.get(&self.name).await?;
            if holder(&lease) == Some(&self.identity) {
                lease.spec.get_or_insert_default().holder_identity = None;
                self.leases.replace(&self.name, &PostParams::default(), &lease).await?;
            }
            Ok::<_, kube::Error>(())
        };
        if !matches!(timeout(Duration::from_secs(3), release).await, Ok(Ok(()))) {
            info!(lease = self.name, "could not release the Lease; it will run out");
        }
    }

    fn rival(&self) -> Option<&str> {
        self.seen.as_ref().and_then(holder).filter(|holder| *holder != self.identity)
    }

    async fn next_change(&mut self, deadline: Instant) {
        tokio::select! {
            Some(lease) = self.changes.next() => self.observe(lease),
            () = sleep_until(deadline) => {}
        }
    }

    fn observe(&mut self, lease: Option<Lease>) {
        let previous = std::mem::replace(&mut self.seen, lease);
        let Some(lease) = &self.seen else { return };
        if self.rival().is_none() {
            // Only a release frees the Lease early. After a deletion, the rival may still believe that it leads.
            if previous.is_some_and(|previous| previous.uid() == lease.uid())
                && lease.spec.as_ref().is_some_and(|spec| spec.renew_time.is_some())
            {
                self.rival_until = Instant::now();
            }
        } else if previous.is_none_or(|previous| previous.spec != lease.spec) {
            let seconds = lease.spec.as_ref().and_then(|spec| u32::try_from(spec.lease_duration_seconds?).ok());
            self.rival_until =
                Instant::now() + seconds.map_or(self.duration, |seconds| Duration::from_secs(seconds.into()));
        }
    }

    /// Writes our name into the Lease as last seen.
    async fn claim(&mut self) -> bool {
        let began = Instant::now();
        let params = PostParams::default();
        let write = async {
            match &self.seen {
                Some(seen) => self.leases.replace(&self.name, &params, &self.claimed(seen.clone())).await.map(Some),
                None if self.may_create => {
                    let metadata = ObjectMeta { name: Some(self.name.clone()), ..Default::default() };
                    self.leases.create(&params, &self.claimed(Lease { metadata, spec: None })).await.map(Some)
                }
                None => Ok(None),
            }
        };
        match timeout(self.duration / 4, write).await {
            Ok(Ok(Some(lease))) => {
                self.seen = Some(lease);
                *self.fence.0.lock() = Some(began + self.duration * 5 / 6);
                return true;
            }
            Ok(Ok(None)) => {}
            // The watch may have stalled, and would then never bring the version that we lack.
            Ok(Err(kube::Error::Api(status))) if status.code == 409 => {
                if let Ok(Ok(lease)) = timeout(self.duration / 4, self.leases.get_opt(&self.name)).await {
                    self.observe(lease);
                }
            }
            Ok(Err(error)) => warn!(lease = self.name, %error, "could not write the Lease"),
            Err(_) => warn!(lease = self.name, "writing the Lease timed out"),
        }
        false
    }

    fn claimed(&self, mut lease: Lease) -> Lease {
        let now = MicroTime(Timestamp::now());
        lease.annotations_mut().extend((self.annotations)());
        let spec = lease.spec.get_or_insert_default();
        if spec.holder_identity.replace(self.identity.clone()).as_ref() != Some(&self.identity) {
            spec.acquire_time = Some(now.clone());
            spec.lease_transitions = Some(spec.lease_transitions.map_or(0, |count| count.saturating_add(1)));
        }
        spec.renew_time = Some(now);
        spec.lease_duration_seconds = i32::try_from(self.duration.as_millis().div_ceil(1000)).ok();
        lease
    }
}

fn holder(lease: &Lease) -> Option<&str> {
    lease.spec.as_ref()?.holder_identity.as_deref().filter(|holder| !holder.is_empty())
}
