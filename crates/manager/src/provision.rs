//! Brings a tenant's objects to what its spec asks for, part by part.

use crate::{
    certificate::Keys,
    health,
    namespace::Tenure,
    objects::{Kind, writer::Outcome},
    pass::{POLL, Pass},
    rollout::Standing,
    status::{Health, Part},
};
use k8s_openapi::{
    api::{
        admissionregistration::v1::WebhookClientConfig,
        core::v1::{Pod, Secret},
    },
    apimachinery::pkg::apis::meta::v1::OwnerReference,
};
use kube::{Resource, ResourceExt, runtime::reflector::ObjectRef};
use sparktenant_api::{
    conditions,
    tenant::{
        Account, NamespaceOrigin, NamespaceStatus,
        condition::{ACCESS, CONTROLLER, GUARD_RAILS, NAMESPACE, SOLE_OPERATOR, UP_TO_DATE, WEBHOOKS},
    },
};
use sparktenant_runtime::reconcile::Result;
use std::time::Duration;

impl Pass<'_> {
    pub async fn provision(&mut self) -> Result<()> {
        self.status.cordoned = self.tenant.settings.cordoned;
        self.status.protected = self.tenant.spec.deletion.protected;
        if !self.anchor().await? {
            return Ok(());
        }
        let known = self.status.namespace.as_ref().map(|namespace| namespace.origin);
        let tenure = self.manager.claim_namespace(self.tenant, known).await;
        match self.tolerate(NAMESPACE, format!("namespace {}", self.tenant.namespace), tenure)? {
            Some(Tenure::Held(origin)) => self.furnish(origin).await?,
            Some(Tenure::Denied(part)) => {
                self.findings.report(NAMESPACE, part);
                self.forget_controller();
            }
            None => match known.zip(self.own_namespace().await?) {
                // A label that is refused must not stop members from being removed, or certificates from being renewed.
                Some((origin, _)) => self.furnish(origin).await?,
                // We cannot tell what should be there, so nothing may be pruned.
                None => return Ok(()),
            },
        }
        for (key, error) in self.writer.prune().await {
            self.tolerate::<()>(part_of(key.kind), format!("deleting {key}"), Err(error))?;
        }
        Ok(())
    }

    /// Ensures the anchor, and with it the owners of all that follows.
    pub async fn anchor(&mut self) -> Result<bool> {
        let Some(anchor) = self.ensure(ACCESS, &self.tenant.anchor()?).await? else { return Ok(false) };
        // A foreground or orphan delete strips the tenant's references. Putting them back would start a fight.
        if self.stored.metadata.deletion_timestamp.is_none() {
            self.writer
                .owners
                .extend(self.stored.owner_ref(&()).map(|owner| OwnerReference { controller: Some(true), ..owner }));
        }
        self.writer.owners.push(OwnerReference {
            api_version: "rbac.authorization.k8s.io/v1".to_owned(),
            kind: anchor.key.kind.to_string(),
            name: anchor.key.name.clone(),
            uid: anchor.object.uid().unwrap_or_default(),
            ..Default::default()
        });
        Ok(true)
    }

    async fn furnish(&mut self, origin: NamespaceOrigin) -> Result<()> {
        let name = self.tenant.namespace;
        self.status.namespace = Some(NamespaceStatus { name: name.to_owned(), origin });
        self.findings.report(
            NAMESPACE,
            match origin {
                NamespaceOrigin::Created => {
                    Part::ready("Created", format!("namespace {name} was created for this tenant"))
                }
                NamespaceOrigin::Adopted => Part::ready(
                    "Adopted",
                    format!("namespace {name} existed before: Pod Security and isolation apply only if asked for"),
                ),
            },
        );
        let namespace = self.manager.namespaces.get(&ObjectRef::new(name));
        if let Some(namespace) = namespace {
            self.findings.aside(SOLE_OPERATOR, self.manager.rivals.finding(name, namespace.labels()));
        }
        // Guard rails before rights, and rights before the controller that starts jobs.
        self.ensure_all(GUARD_RAILS, self.tenant.guard_rails(origin)?).await?;
        self.findings.report(GUARD_RAILS, Part::ready("Applied", "the guard rails are as specified"));
        if !self.findings.is_ready(GUARD_RAILS) && !self.has_granted_rights()? {
            self.findings.report(
                ACCESS,
                Part::progressing("WaitingForGuardRails", "nobody gets rights until the guard rails are in place"),
            );
            return self.ensure_all(ACCESS, vec![self.tenant.manager_binding()?]).await;
        }
        self.access().await?;
        if self.tenant.spec.controller.enabled {
            return self.controller().await;
        }
        self.findings
            .report(CONTROLLER, Part::new(Health::Off, "ControllerDisabled", "spec.controller.enabled is false"));
        self.forget_controller();
        Ok(())
    }

    /// If so, a mistake in a guard rail is reported, and does not become an outage.
    fn has_granted_rights(&self) -> Result<bool> {
        let own = self.tenant.manager_binding()?.key;
        Ok(self.writer.objects.keys().any(|key| key.kind == Kind::RoleBinding && *key != own))
    }

    fn forget_controller(&mut self) {
        self.status.controller_image = None;
        self.manager.rollout.leave(self.tenant.name);
    }

    async fn access(&mut self) -> Result<()> {
        let mut drivers = Vec::new();
        for account in self.tenant.spec.service_accounts.all() {
            if self.account(&account).await? {
                drivers.push(account.name);
            }
        }
        self.ensure_all(ACCESS, self.tenant.bindings(&drivers)?).await?;
        self.findings.report(ACCESS, Part::ready("Applied", "accounts and members are bound"));
        Ok(())
    }

    /// Whether the account should get a driver's rights.
    async fn account(&mut self, account: &Account) -> Result<bool> {
        let wanted = self.tenant.account(account)?;
        match (self.writer.find(&wanted.key).await?, account.create) {
            (Some(Outcome::Foreign), _) if !account.accepts_existing() => {
                self.conflict(ACCESS, &wanted.key, "Delete it, or set create: false to bind it as it is");
                return Ok(false);
            }
            (Some(Outcome::Foreign), _) => {}
            (Some(Outcome::Ours(_)), Some(false)) => self.writer.keep(wanted.key),
            (None, Some(false)) => {
                let message = format!("{} does not exist. Create it, or remove create: false", wanted.key);
                self.findings.report(ACCESS, Part::stalled("AccountMissing", message));
                self.look_again_in(POLL);
            }
            (found, _) => return Ok(self.ensure(ACCESS, &wanted).await?.is_some() || found.is_some()),
        }
        Ok(true)
    }

    async fn controller(&mut self) -> Result<()> {
        let tenant = self.tenant;
        let standing = Standing::of(&self.stored.status, self.now);
        let choice = self.manager.rollout.choose(tenant.name, tenant.spec.controller.image.as_deref(), standing);
        self.findings.aside(UP_TO_DATE, choice.up_to_date);

        let ca_bundle = if tenant.spec.webhooks.enabled { self.certificate().await? } else { None };
        self.ensure_all(CONTROLLER, tenant.controller(&choice.image)?).await?;
        let pods = self.writer.objects.values().filter(|live| live.key.kind == Kind::Pod);
        let pods: Vec<Pod> = pods.filter_map(|live| live.typed()).collect();
        if let Some(deployment) = self.typed(&tenant.system_key(Kind::Deployment)) {
            self.findings.report(CONTROLLER, health::of_controller(&deployment, &pods));
        }
        match ca_bundle {
            Some(ca_bundle) => self.webhooks(&ca_bundle).await?,
            None if tenant.spec.webhooks.enabled => {
                tenant.webhook_keys().into_iter().for_each(|key| self.writer.keep(key))
            }
            None => self.findings.report(WEBHOOKS, Part::ready("Disabled", "spec.webhooks.enabled is false")),
        }
        // A new image that serves but cannot lead would otherwise roll through every tenant.
        let has_led = self.status.controller_image.is_none()
            || self.typed(&tenant.system_key(Kind::Lease)).is_some_and(|lease| health::is_led_by(&lease, &pods));
        if self.findings.is_ready(CONTROLLER) && self.findings.is_ready(WEBHOOKS) && has_led {
            self.status.controller_image = Some(choice.image);
        }
        Ok(())
    }

    /// Returns the CAs to trust, once the Secret holds a certificate that they vouch for.
    async fn certificate(&mut self) -> Result<Option<String>> {
        let key = self.tenant.system_key(Kind::Secret);
        self.writer.find(&key).await?;
        let keys = Keys::from_data(&self.typed::<Secret>(&key).and_then(|secret| secret.data).unwrap_or_default());
        let published = self.tenant.webhook_keys().iter().all(|key| {
            let client = self
                .writer
                .objects
                .get(key)
                .and_then(|live| live.to_json().pointer("/webhooks/0/clientConfig").cloned());
            let client = client.and_then(|client| serde_json::from_value::<WebhookClientConfig>(client).ok());
            client.and_then(|client| client.ca_bundle).is_some_and(|bundle| bundle.0 == keys.ca_bundle.as_bytes())
        });
        let (keys, next_step) =
            keys.advance(&self.tenant.webhook_host(), published, self.tenant.installation.certificates, self.now)?;
        self.look_again_at(next_step);
        Ok(self.ensure(WEBHOOKS, &self.tenant.secret(&keys)?).await?.map(|_| keys.ca_bundle))
    }

    async fn webhooks(&mut self, ca_bundle: &str) -> Result<()> {
        self.ensure_all(WEBHOOKS, self.tenant.webhooks(ca_bundle)?).await?;
        if !self.findings.is_ready(CONTROLLER) {
            self.findings.report(WEBHOOKS, Part::progressing("WaitingForController", "the controller is not ready"));
            return Ok(());
        }
        let before = &self.stored.status.conditions;
        let on_the_path =
            [Kind::MutatingWebhookConfiguration, Kind::ValidatingWebhookConfiguration, Kind::Service, Kind::Secret];
        let undisturbed =
            conditions::holds(before, WEBHOOKS) && !on_the_path.iter().any(|kind| self.writer.changed.contains(kind));
        let part = self.manager.prober.check(&self.manager.client, self.tenant, undisturbed).await;
        if !part.is_ready() {
            // Soon at first, since endpoints take a moment to spread; then ever less often.
            let since = conditions::find(before, WEBHOOKS)
                .filter(|old| old.status == "False")
                .map_or(self.now, |old| old.last_transition_time.0);
            let waited = Duration::try_from(self.now.duration_since(since)).unwrap_or_default();
            self.look_again_in((waited / 10).clamp(Duration::from_millis(250), Duration::from_secs(10)));
        }
        self.findings.report(WEBHOOKS, part);
        Ok(())
    }
}

/// The condition that speaks for objects of this kind.
fn part_of(kind: Kind) -> &'static str {
    match kind {
        Kind::NetworkPolicy | Kind::ResourceQuota | Kind::LimitRange => GUARD_RAILS,
        Kind::ValidatingWebhookConfiguration | Kind::MutatingWebhookConfiguration | Kind::Secret => WEBHOOKS,
        Kind::RoleBinding | Kind::ServiceAccount | Kind::ClusterRoleBinding | Kind::ClusterRole => ACCESS,
        Kind::Deployment | Kind::Pod | Kind::Service | Kind::ConfigMap | Kind::Lease | Kind::Role => CONTROLLER,
    }
}
