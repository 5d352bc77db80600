//! Accounts and bindings. The ClusterRoles that they bind are fixed, and come with the chart.

use super::{OURS, Tenant, cluster_name, strings, wanted};
use crate::objects::Wanted;
use anyhow::Result;
use k8s_openapi::api::{
    core::v1::ServiceAccount,
    rbac::v1::{ClusterRole, ClusterRoleBinding, PolicyRule, RoleBinding, RoleRef, Subject},
};
use sparktenant_api::tenant::{Account, MemberKind, MemberRole, ProviderName};

const RBAC: &str = "rbac.authorization.k8s.io";

impl Tenant<'_> {
    /// The second owner of all else, which has no owner itself, so that no mode of deletion takes things away
    /// before the drain. It doubles as the role that lets Owners read and edit their tenant.
    pub fn anchor(&self) -> Result<Wanted> {
        let rule = PolicyRule {
            api_groups: Some(strings(&["sparktenant.dev"])),
            resources: Some(strings(&["sparktenants"])),
            resource_names: Some(strings(&[self.name])),
            verbs: strings(&["get", "list", "watch", "patch", "update"]),
            ..Default::default()
        };
        wanted(ClusterRole { metadata: self.in_cluster(), rules: Some(vec![rule]), aggregation_rule: None })
    }

    /// Lets the manager probe the webhooks and drain jobs, here and in no namespace that is not a tenant's.
    pub fn manager_binding(&self) -> Result<Wanted> {
        self.binding(
            "supervisor",
            vec![account_subject(&self.installation.namespace, &self.installation.service_account)],
        )
    }

    pub fn account(&self, account: &Account) -> Result<Wanted> {
        let mut metadata = self.in_namespace(&account.name);
        metadata.labels = Some(account.labels.clone().into_iter().chain(self.labels()).collect());
        metadata.annotations = Some(account.annotations.clone());
        let image_pull_secrets = Some(account.image_pull_secrets.clone()).filter(|secrets| !secrets.is_empty());
        wanted(ServiceAccount { metadata, image_pull_secrets, ..Default::default() })
    }

    /// The bindings of the members, and of the accounts named `drivers`.
    pub fn bindings(&self, drivers: &[String]) -> Result<Vec<Wanted>> {
        use MemberRole::{Developer, Owner, Submitter, Viewer};
        let by_role = [
            ("driver", drivers.iter().map(|name| account_subject(self.namespace, name)).collect()),
            ("developer", self.members(&[Owner, Developer])),
            ("submitter", self.members(&[Submitter])),
            ("viewer", self.members(&[Viewer])),
            (
                "proxy",
                self.members(if self.spec.ui.provider == ProviderName::ApiServerProxy {
                    &[Owner, Developer, Submitter, Viewer]
                } else {
                    &[]
                }),
            ),
        ];
        let mut bindings = vec![self.manager_binding()?];
        for (role, subjects) in by_role.into_iter().filter(|(_, subjects)| !subjects.is_empty()) {
            bindings.push(self.binding(role, subjects)?);
        }
        let owners = self.members(&[Owner]);
        if !owners.is_empty() {
            let role_ref = role_ref("ClusterRole", cluster_name(self.name));
            bindings.push(wanted(ClusterRoleBinding {
                metadata: self.in_cluster(),
                role_ref,
                subjects: Some(owners),
            })?);
        }
        Ok(bindings)
    }

    /// Binds the chart's ClusterRole `sparktenant-<role>` in the tenant's namespace.
    pub(super) fn binding(&self, role: &str, subjects: Vec<Subject>) -> Result<Wanted> {
        let name = format!("{OURS}-{role}");
        wanted(RoleBinding {
            metadata: self.in_namespace(&name),
            role_ref: role_ref("ClusterRole", name),
            subjects: Some(subjects),
        })
    }

    fn members(&self, roles: &[MemberRole]) -> Vec<Subject> {
        let person = |kind: &str, name: &str| Subject {
            api_group: Some(RBAC.to_owned()),
            kind: kind.to_owned(),
            name: name.to_owned(),
            namespace: None,
        };
        let members = self.spec.members.iter().filter(|member| roles.contains(&member.role));
        members
            .map(|member| match member.kind {
                MemberKind::User => person("User", &member.name),
                MemberKind::Group => person("Group", &member.name),
                MemberKind::ServiceAccount => {
                    account_subject(member.namespace.as_deref().unwrap_or(self.namespace), &member.name)
                }
            })
            .collect()
    }
}

pub(super) fn account_subject(namespace: &str, name: &str) -> Subject {
    Subject {
        kind: "ServiceAccount".to_owned(),
        name: name.to_owned(),
        namespace: Some(namespace.to_owned()),
        api_group: None,
    }
}

pub(super) fn role_ref(kind: &str, name: String) -> RoleRef {
    RoleRef { api_group: RBAC.to_owned(), kind: kind.to_owned(), name }
}
