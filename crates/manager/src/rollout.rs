//! Rolls a new default image through the tenants in batches. A batch starts only when the last one is done,
//! so one tenant that does not become Ready halts the rollout.

use parking_lot::Mutex;
use sparktenant_api::conditions::Finding;
use std::collections::BTreeSet;

pub struct Rollout {
    image: String,
    batch_size: usize,
    batch: Mutex<Batch>,
}

#[derive(Default)]
struct Batch {
    admitted: usize,
    unfinished: BTreeSet<String>,
}

pub struct Choice {
    pub image: String,
    pub up_to_date: Finding,
    pub waiting: bool,
}

impl Rollout {
    pub fn new(image: String, batch_size: usize) -> Self {
        Self { image, batch_size, batch: Mutex::default() }
    }

    /// After a restart: `deployed` is the tenant's image now, and `proven` the one that it was last Ready with.
    pub fn resume(&self, tenant: &str, deployed: &str, proven: &str) {
        if deployed == self.image && proven != self.image {
            let mut batch = self.batch.lock();
            batch.unfinished.insert(tenant.to_owned());
            batch.admitted = self.batch_size;
        }
    }

    /// The image that `tenant` should run now. One that was never Ready has nothing to lose, and does not queue.
    pub fn choose(&self, tenant: &str, pinned: Option<&str>, proven: Option<&str>) -> Choice {
        let default = &self.image;
        let choice = |image: &str, up_to_date, waiting| Choice { image: image.to_owned(), up_to_date, waiting };
        match (pinned, proven.filter(|proven| proven != default)) {
            (Some(pinned), _) => {
                self.leave(tenant);
                choice(pinned, Finding::yes("Pinned", "spec.controller.image pins the image"), false)
            }
            (None, None) => {
                self.leave(tenant);
                choice(default, Finding::yes("DefaultImage", "the controller follows the installation's image"), false)
            }
            (None, Some(_)) if self.admit(tenant) => {
                let message =
                    format!("moving to {default}. Other tenants wait until this one is Ready, pinned or disabled");
                choice(default, Finding::no("Upgrading", message), false)
            }
            (None, Some(proven)) => {
                let message = format!("moves to {default} after the tenants that are Upgrading");
                choice(proven, Finding::no("WaitingForRollout", message), true)
            }
        }
    }

    fn admit(&self, tenant: &str) -> bool {
        let mut batch = self.batch.lock();
        if batch.unfinished.is_empty() {
            batch.admitted = 0;
        }
        if batch.admitted < self.batch_size && batch.unfinished.insert(tenant.to_owned()) {
            batch.admitted += 1;
        }
        batch.unfinished.contains(tenant)
    }

    pub fn leave(&self, tenant: &str) {
        self.batch.lock().unfinished.remove(tenant);
    }

    pub fn retain(&self, exists: impl Fn(&str) -> bool) {
        self.batch.lock().unfinished.retain(|tenant| exists(tenant));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_unfinished_tenant_holds_back_the_next_batch() {
        let rollout = Rollout::new("new".into(), 2);
        let image = |tenant, proven| rollout.choose(tenant, None, Some(proven)).image;
        assert_eq!(["a", "b", "c"].map(|tenant| image(tenant, "old")), ["new", "new", "old"]);
        assert_eq!([image("a", "new"), image("b", "old"), image("c", "old")], ["new", "new", "old"]);
        assert_eq!(rollout.choose("fresh", None, None).image, "new");
        assert_eq!(rollout.choose("b", Some("pinned"), Some("old")).image, "pinned");
        assert_eq!(image("c", "old"), "new");
    }

    #[test]
    fn a_halt_outlasts_a_restart() {
        let rollout = Rollout::new("new".into(), 2);
        rollout.resume("done", "new", "new");
        rollout.resume("stuck", "new", "old");
        assert_eq!(["next", "stuck"].map(|tenant| rollout.choose(tenant, None, Some("old")).image), ["old", "new"]);
    }
}
