//! What pods take of a quota.

use k8s_openapi::{
    api::core::v1::{Container, PodSpec, ResourceRequirements},
    apimachinery::pkg::api::resource::Quantity,
};
use serde::{Deserialize, Serialize};
use sparktenant_api::{
    quantity,
    tenant::{ContainerDefaults, Quantities},
};
use std::collections::BTreeMap;

/// Unlike `pods`, this counts those that have ended too.
pub(super) const STORED_PODS: &str = "count/pods";

/// Billionths of each resource, under the names that a quota has for it: `requests.cpu`, `limits.memory`, `pods`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Quantities", into = "Quantities")]
pub struct Amounts(BTreeMap<String, u128>);

impl From<Quantities> for Amounts {
    fn from(quantities: Quantities) -> Self {
        Self::under("", &quantities)
    }
}

impl From<Amounts> for Quantities {
    fn from(amounts: Amounts) -> Self {
        amounts.0.into_iter().map(|(name, nanos)| (name, Quantity(quantity::text(nanos)))).collect()
    }
}

impl Amounts {
    pub fn count(name: &str, count: u32) -> Self {
        Self([(name.to_owned(), quantity::ONE * u128::from(count))].into())
    }

    fn under(prefix: &str, quantities: &Quantities) -> Self {
        Self(
            quantities
                .iter()
                .filter_map(|(name, amount)| Some((format!("{prefix}{name}"), quantity::nanos(&amount.0)?)))
                .collect(),
        )
    }

    pub fn get(&self, name: &str) -> Option<u128> {
        self.0.get(name).copied()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, u128)> {
        self.0.iter().map(|(name, nanos)| (name.as_str(), *nanos))
    }

    fn combine(&mut self, other: &Self, both: impl Fn(u128, u128) -> u128, scale: u128) {
        for (name, nanos) in other.iter().map(|(name, nanos)| (name, nanos.saturating_mul(scale))) {
            match self.0.get_mut(name) {
                Some(own) => *own = both(*own, nanos),
                None => drop(self.0.insert(name.to_owned(), nanos)),
            }
        }
    }

    pub fn add(&mut self, other: &Self, times: u32) {
        self.combine(other, u128::saturating_add, times.into());
    }

    /// Lowers each limit to the quota's, which may have several names for one resource.
    pub fn limit_by(&mut self, hard: &Quantities) {
        for (name, amount) in hard {
            let is_request =
                matches!(name.as_str(), "cpu" | "memory" | "ephemeral-storage") || name.starts_with("hugepages-");
            let name = if is_request { format!("requests.{name}") } else { name.clone() };
            self.combine(&Self::under("", &[(name, amount.clone())].into()), u128::min, 1);
        }
    }

    /// The requests alone, as a scheduler names them.
    pub fn requests(&self) -> Quantities {
        let requests =
            self.iter().filter_map(|(name, nanos)| Some((name.strip_prefix("requests.")?.to_owned(), nanos)));
        Self(requests.collect()).into()
    }

    fn of_resources(resources: Option<&ResourceRequirements>, defaults: &ContainerDefaults) -> Self {
        let ResourceRequirements { requests, limits, .. } = resources.cloned().unwrap_or_default();
        let (requests, limits) = (requests.unwrap_or_default(), limits.unwrap_or_default());
        // Weakest first. A limit stands in for a missing request, in a container as in a LimitRange.
        let sources = [
            ("requests.", &defaults.limits),
            ("requests.", &defaults.requests),
            ("requests.", &limits),
            ("requests.", &requests),
            ("limits.", &defaults.limits),
            ("limits.", &limits),
        ];
        Self(sources.into_iter().flat_map(|(prefix, quantities)| Self::under(prefix, quantities).0).collect())
    }

    /// As the API server counts it, once the LimitRange has given its containers `defaults`.
    pub fn of_pod(pod: &PodSpec, defaults: &ContainerDefaults) -> Self {
        let size = |container: &Container| Self::of_resources(container.resources.as_ref(), defaults);
        let (mut running, mut peak) = (Self::count("pods", 1), Self::default());
        running.add(&Self::count(STORED_PODS, 1), 1);
        for container in pod.init_containers.iter().flatten() {
            let mut meanwhile = running.clone();
            meanwhile.add(&size(container), 1);
            peak.combine(&meanwhile, u128::max, 1);
            if container.restart_policy.as_deref() == Some("Always") {
                running = meanwhile;
            }
        }
        pod.containers.iter().for_each(|container| running.add(&size(container), 1));
        running.combine(&peak, u128::max, 1);
        if let Some(own) = &pod.resources {
            for (prefix, quantities) in [("requests.", &own.requests), ("limits.", &own.limits)] {
                running.0.extend(quantities.iter().flat_map(|quantities| Self::under(prefix, quantities).0));
            }
        }
        pod.overhead.iter().for_each(|overhead| running.add(&Self::under("requests.", overhead), 1));
        running
    }
}
