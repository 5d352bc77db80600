//! The tenant's queue. It lives in memory, and is made anew from the stored jobs and their pods.

use super::pods;
use crate::tenant::Tenant;
use futures::channel::mpsc::UnboundedSender;
use k8s_openapi::{api::core::v1::ResourceQuota, jiff::Timestamp};
use kube::{
    ResourceExt,
    runtime::reflector::{ObjectRef, Store},
};
use parking_lot::Mutex;
use sparktenant_api::{
    application::{PackedApplication, StoredApplication},
    labels,
    settings::TenantSettings,
};
use sparktenant_runtime::watch::Change;
use sparktenant_spark::{
    queue::{self, Amounts, Limits, Place, Ticket, Verdict},
    submission::Submission,
};
use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, atomic::Ordering::Relaxed},
    time::{Duration, Instant},
};
use tokio::sync::Notify;

/// Jobs further back learn their position by a timer, or each start would cost a write for every one of them.
const PROMPTLY_TOLD: usize = 20;
/// A job that was told to go and still has no driver after this long goes to the back, so that others get their turn.
const TURN: Duration = Duration::from_secs(30);
const PAUSE_BETWEEN_PLANS: Duration = Duration::from_millis(50);
/// One job that cannot be reconciled must not hold up the others for longer.
const ROLL_CALL_TIMEOUT: Duration = Duration::from_secs(30);

pub struct Queue {
    pub tenant: Arc<Tenant>,
    pub applications: Store<PackedApplication>,
    pub quotas: Store<ResourceQuota>,
    pub pods: Arc<pods::Cache>,
    /// Takes the names of the jobs whose verdict has changed.
    pub wake: UnboundedSender<Change<String>>,
    /// Room may have come free.
    pub stirred: Arc<Notify>,
    pub line: Mutex<Line>,
}

#[derive(Default)]
pub struct Line {
    /// By name. One that was told to go stays until its driver shows in the cache, so that its room is never free.
    waiters: HashMap<String, Waiter>,
    roll_call: Option<RollCall>,
}

struct Waiter {
    uid: Option<String>,
    submission_id: String,
    ticket: Ticket,
    verdict: Option<Verdict>,
    /// When it got the verdict.
    since: Instant,
    missed_its_turn: bool,
}

/// After a restart, a cordon or a change of policy, jobs come to the queue in no order. None goes until all have come.
struct RollCall {
    settings: Arc<TenantSettings>,
    absent: HashSet<String>,
    until: Instant,
}

impl Queue {
    /// The settings for one reconcile, which must end with [`Self::has_answered`].
    pub fn settings(&self) -> Arc<TenantSettings> {
        let (mut line, settings) = (self.line.lock(), self.tenant.settings());
        if line.roll_call.as_ref().is_none_or(|call| !Arc::ptr_eq(&call.settings, &settings)) {
            let might_wait =
                self.applications.state_filter(|job| !job.status.state().is_final() && !job.status.has_live_driver());
            let absent = might_wait.iter().map(|job| job.name_any()).collect();
            line.roll_call =
                Some(RollCall { settings: settings.clone(), absent, until: Instant::now() + ROLL_CALL_TIMEOUT });
        }
        settings
    }

    /// `stays` says that the job waits, or has just started.
    pub fn has_answered(&self, name: &str, settings: &Arc<TenantSettings>, stays: bool) {
        let mut line = self.line.lock();
        let left = !stays && line.waiters.remove(name).is_some();
        let call = line.roll_call.as_mut().filter(|call| Arc::ptr_eq(&call.settings, settings));
        if call.is_some_and(|call| call.absent.remove(name)) || left {
            self.stirred.notify_one();
        }
    }

    pub fn has_told_to_go(&self, name: &str) -> bool {
        self.line.lock().waiters.get(name).is_some_and(|waiter| waiter.verdict == Some(Verdict::Go))
    }

    /// The job's verdict and its place. `None` until the next plan, which wakes the job.
    pub fn ask(&self, application: &StoredApplication, submission: &Submission) -> Option<(Verdict, Place)> {
        let (name, mut line) = (application.name_any(), self.line.lock());
        let known = line.waiters.get(&name).filter(|waiter| waiter.uid == application.uid());
        let has_waited =
            application.annotations().contains_key(labels::ARRIVAL) || application.status.execution_attempts > 0;
        let is_new = !has_waited && known.is_none_or(|waiter| waiter.ticket.is_new);
        let overdue = known.is_some_and(|waiter| waiter.verdict == Some(Verdict::Go) && waiter.since.elapsed() > TURN);
        let missed_its_turn = overdue || known.is_some_and(|waiter| waiter.missed_its_turn);
        let mut place = Place::of(application, if missed_its_turn { (i32::MIN, 0) } else { submission.priority });
        place.arrival = known.map_or(place.arrival, |waiter| waiter.ticket.place.arrival);
        let (ticket, submission_id) =
            (Ticket { place: place.clone(), needs: submission.demand.at_start(), is_new }, submission.id.to_string());
        if overdue || known.is_none_or(|waiter| (&waiter.ticket, &waiter.submission_id) != (&ticket, &submission_id)) {
            let verdict = self.limits().is_empty().then_some(Verdict::Go);
            let must_plan = verdict.is_none();
            let waiter = Waiter {
                uid: application.uid(),
                submission_id,
                ticket,
                verdict,
                since: Instant::now(),
                missed_its_turn,
            };
            line.waiters.insert(name.clone(), waiter);
            // While others wait there is no hurry, and one plan serves a whole burst.
            if must_plan && self.tenant.queued.load(Relaxed) == 0 {
                self.plan(&mut line, &name);
            }
            self.stirred.notify_one();
        }
        Some((line.waiters.get(&name)?.verdict.clone()?, place))
    }

    pub async fn run(&self) {
        loop {
            // The timeout is for the end of a roll call.
            let _ = tokio::time::timeout(ROLL_CALL_TIMEOUT, self.stirred.notified()).await;
            let began = Instant::now();
            self.plan(&mut self.line.lock(), "");
            // However many pods there are, planning gets a tenth of a core at most.
            tokio::time::sleep(PAUSE_BETWEEN_PLANS.max(9 * began.elapsed())).await;
        }
    }

    /// A quota with scopes counts only some pods. What it refuses waits for the API server instead.
    fn limits(&self) -> Limits {
        let quotas = self.quotas.state();
        let unscoped = quotas.iter().filter_map(|quota| quota.spec.as_ref());
        let unscoped =
            unscoped.filter(|spec| spec.scope_selector.is_none() && spec.scopes.iter().flatten().next().is_none());
        Limits::new(&self.tenant.settings().quota, unscoped.filter_map(|spec| spec.hard.as_ref()))
    }

    /// Gives every waiter a verdict. The one named `asking` needs no waking.
    fn plan(&self, line: &mut Line, asking: &str) {
        let find = |name: &str| self.applications.get(&ObjectRef::new(name).within(&self.tenant.namespace));
        if let Some(call) = &mut line.roll_call {
            if call.absent.iter().any(|name| find(name).is_some()) && Instant::now() < call.until {
                return;
            }
            call.absent.clear();
        }
        // Before the pods are counted, so that a driver which shows in between is counted twice rather than never.
        line.waiters.retain(|name, waiter| {
            find(name).is_some_and(|job| job.uid() == waiter.uid) && !self.pods.has_driver(name, &waiter.submission_id)
        });
        let (going, mut waiting): (Vec<_>, Vec<_>) =
            line.waiters.iter_mut().partition(|(_, waiter)| waiter.verdict == Some(Verdict::Go));
        if !waiting.is_empty() {
            let (mut used, mut by_others, now) = (Amounts::default(), Amounts::default(), Timestamp::now());
            going.iter().for_each(|(_, waiter)| used.add(&waiter.ticket.needs, 1));
            self.pods.for_each(|name, pods| {
                let job = pods.values().any(|pod| !pod.has_ended()).then(|| find(name)).flatten();
                let total = if name.is_empty() { &mut by_others } else { &mut used };
                queue::charge(
                    total,
                    pods.values().map(Box::as_ref),
                    job.iter().flat_map(|job| job.status.executor_state.keys()),
                    now,
                );
            });
            used.add(&by_others, 1);
            waiting.sort_by(|(name, one), (other_name, other)| {
                (&one.ticket.place, name).cmp(&(&other.ticket.place, other_name))
            });
            let verdicts = queue::plan(
                &self.limits(),
                used,
                &by_others,
                &waiting.iter().map(|(_, waiter)| &waiter.ticket).collect::<Vec<_>>(),
            );
            for ((name, waiter), verdict) in waiting.iter_mut().zip(verdicts) {
                let is_routine = matches!((&waiter.verdict, &verdict), (Some(Verdict::Wait { .. }), Verdict::Wait { position, .. }) if *position > PROMPTLY_TOLD);
                if waiter.verdict.as_ref() != Some(&verdict) && !is_routine && *name != asking {
                    // The receiver goes only when we all stop.
                    let _ = self.wake.unbounded_send(Change::One(name.to_string()));
                }
                waiter.ticket.is_new &= !matches!(verdict, Verdict::Wait { .. });
                (waiter.verdict, waiter.since) = (Some(verdict), Instant::now());
            }
        }
        let queued = waiting.iter().filter(|(_, waiter)| matches!(waiter.verdict, Some(Verdict::Wait { .. }))).count();
        self.tenant.queued.store(queued, Relaxed);
    }
}
