//! Which policies are in force for a tenant.
//!
//! Each template is checked alone, and a broken one gives way to its last good version. So an Owner who breaks the
//! defaults holds up no change to what is enforced.

use crate::{schedule, submission};
use serde_json::Value;
use sparktenant_api::{
    field::FieldError,
    tenant::{Policies, PolicySpec},
};
use sparktenant_policy::restrictions;

/// Of one policy's templates together. The settings of a controller, which hold two policies, must fit a ConfigMap.
const MAX_BYTES: usize = 128 << 10;

pub struct InForce {
    pub policies: Policies,
    /// Each starts with whose policy it is in.
    pub problems: Vec<String>,
    /// Defaults or enforced values are broken and were never good, so a job would run without them.
    pub incomplete: bool,
}

pub fn in_force(wanted: Policies, last_good: Option<&Policies>, namespace: &str) -> InForce {
    let (mut result, last_good) = (
        InForce { policies: Policies::default(), problems: Vec::new(), incomplete: false },
        last_good.cloned().unwrap_or_default(),
    );
    result.policies.class = result.vet("the class's", wanted.class, last_good.class, namespace);
    result.policies.tenant = result.vet("the tenant's", wanted.tenant, last_good.tenant, namespace);
    result
}

impl InForce {
    fn vet(&mut self, whose: &str, mut policy: PolicySpec, mut last_good: PolicySpec, namespace: &str) -> PolicySpec {
        let (mut errors, mut room) = (Vec::new(), MAX_BYTES);
        let mut vetted = |path: &str, template: Value, fallback: Option<Value>| {
            let size = |template: &Value| template.to_string().len();
            let too_large = FieldError::new(
                "spec",
                format!("takes the policy's templates past {} KiB; shorten them", MAX_BYTES >> 10),
            );
            let good = match if size(&template) > room {
                Err(too_large)
            } else {
                submission::check_template(&template, namespace)
            } {
                Ok(()) => Some(template),
                Err(error) => {
                    errors.push(FieldError {
                        path: error.path.replacen("spec", &format!("spec.policy.{path}"), 1),
                        ..error
                    });
                    fallback
                }
            };
            room = room.saturating_sub(good.as_ref().map_or(0, size));
            good
        };
        for (path, template, fallback) in [
            ("enforced", &mut policy.enforced, last_good.enforced),
            ("defaults", &mut policy.defaults, last_good.defaults),
        ] {
            if let Some(wanted) = template.take() {
                *template = vetted(path, wanted, fallback);
                self.incomplete |= template.is_none();
            }
        }
        let profiles = std::mem::take(&mut policy.profiles).into_iter();
        policy.profiles = profiles
            .filter_map(|(name, wanted)| {
                Some((name.clone(), vetted(&format!("profiles.{name}"), wanted, last_good.profiles.remove(&name))?))
            })
            .collect();

        let zone = policy.schedule_defaults.as_ref().and_then(|defaults| defaults.time_zone.as_deref());
        if let Some(Err(error)) = zone.map(schedule::check_time_zone) {
            errors.push(FieldError::new("spec.policy.scheduleDefaults.timeZone", error.message));
            policy.schedule_defaults = last_good.schedule_defaults;
        }
        if let Some(fields) = &mut policy.forbidden_pod_fields
            && let Some(unknown) = fields.iter().find(|field| !restrictions::is_pod_field(field))
        {
            errors.push(FieldError::new(
                "spec.policy.forbiddenPodFields",
                format!("a pod has no field {unknown}; check its spelling"),
            ));
            fields.extend(last_good.forbidden_pod_fields.into_iter().flatten());
            fields.retain(|field| restrictions::is_pod_field(field));
            fields.sort();
            fields.dedup();
        }
        self.problems.extend(errors.into_iter().map(|error| format!("{whose} {error}")));
        policy
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::{from_value, json};

    #[test]
    fn a_misspelt_field_does_not_lift_the_ban_that_it_replaces() {
        let forbidding =
            |fields: Value| from_value::<Policies>(json!({"class": {"forbiddenPodFields": fields}})).unwrap();
        let vetted = in_force(
            forbidding(json!(["spec.hostNetwrk", "spec.hostPID"])),
            Some(&forbidding(json!(["spec.hostNetwork"]))),
            "t",
        );
        assert_eq!(
            (vetted.policies, vetted.problems.len()),
            (forbidding(json!(["spec.hostNetwork", "spec.hostPID"])), 1)
        );
    }
}
