//! The ways to give a Service a URI. A new one is a file here, a name in `ProviderName` and a line in [`named`].

mod api_server_proxy;
mod external_annotation;
mod http_route;
mod ingress;
mod route;
mod service;

use super::{Endpoint, Url};
use k8s_openapi::api::core::v1::Service;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, ObjectMeta};
use serde_json::{Value, json};
use sparktenant_api::{
    StringMap,
    field::FieldError,
    tenant::{ProviderName, ServiceType, UiSpec},
};

/// What the cluster has made of an endpoint.
pub struct Seen<'a> {
    pub service: &'a Service,
    pub route: Option<&'a DynamicObject>,
    /// The address of the pod's node.
    pub node: Option<&'a str>,
}

pub(super) trait Provider {
    /// The http or https URI, or what it waits for.
    fn uri(&self, ui: &UiSpec, endpoint: &Endpoint, seen: &Seen) -> Result<String, String>;

    fn service_type(&self) -> ServiceType {
        ServiceType::ClusterIP
    }

    /// Whether it serves a URI of our choosing, through [`Self::routes`].
    fn has_routes(&self) -> bool {
        false
    }

    /// Whether the tenant's `urlFormat` means anything to it.
    fn takes_url(&self) -> bool {
        self.has_routes()
    }

    fn routes(&self, _: &UiSpec, _: &Endpoint, _: &Url) -> Vec<(ApiResource, DynamicObject)> {
        Vec::new()
    }

    fn adapt(&self, _: &UiSpec, _: &Endpoint, _: &mut Service) {}

    fn base_path(&self, _: &UiSpec, endpoint: &Endpoint) -> Option<String> {
        endpoint.url.as_ref().map(|url| url.path.clone())
    }

    /// Checks its own block of the tenant's settings.
    fn check(&self, _: &UiSpec) -> Result<(), FieldError> {
        Ok(())
    }
}

pub(super) fn named(name: ProviderName) -> &'static dyn Provider {
    match name {
        ProviderName::None | ProviderName::ClusterIP => &service::ClusterIp,
        ProviderName::NodePort => &service::NodePort,
        ProviderName::LoadBalancer => &service::LoadBalancer,
        ProviderName::Ingress => &ingress::Ingress,
        ProviderName::HTTPRoute => &http_route::HttpRoute,
        ProviderName::Route => &route::Route,
        ProviderName::ApiServerProxy => &api_server_proxy::ApiServerProxy,
        ProviderName::ExternalAnnotation => &external_annotation::ExternalAnnotation,
    }
}

/// An object named after the endpoint's route. `kind` is its group, version and kind.
fn object(
    endpoint: &Endpoint,
    [group, version, kind]: [&str; 3],
    annotations: StringMap,
    spec: Value,
) -> (ApiResource, DynamicObject) {
    let kind = ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, kind));
    let mut object = DynamicObject::new("", &kind).data(json!({"spec": spec}));
    object.metadata = ObjectMeta {
        name: Some(endpoint.route_name.clone()),
        namespace: Some(endpoint.namespace.clone()),
        labels: Some(endpoint.labels.clone()),
        annotations: Some(annotations),
        ..Default::default()
    };
    (kind, object)
}

/// The endpoint's URL, once every one of `kinds` is true in some entry of the route's status list `entries`.
fn once_accepted(
    endpoint: &Endpoint,
    seen: &Seen,
    entries: &str,
    kinds: &[&str],
    judge: &str,
) -> Result<String, String> {
    let list = |value: Option<&Value>| value.and_then(Value::as_array).cloned().unwrap_or_default();
    let verdicts: Vec<Vec<Value>> = list(seen.route.and_then(|route| route.data.pointer(entries)))
        .iter()
        .map(|entry| list(entry.get("conditions")))
        .collect();
    let says = |condition: &Value, kind: &str, status: &str| {
        condition.get("type") == Some(&json!(kind)) && condition.get("status") == Some(&json!(status))
    };
    if verdicts
        .iter()
        .any(|conditions| kinds.iter().all(|kind| conditions.iter().any(|condition| says(condition, kind, "True"))))
    {
        return Ok(endpoint.url.as_ref().map(ToString::to_string).unwrap_or_default());
    }
    let refusal = verdicts.iter().flatten().find(|condition| kinds.iter().any(|kind| says(condition, kind, "False")));
    let why = refusal.map(|condition| {
        ["reason", "message"].map(|field| condition.get(field).and_then(Value::as_str).unwrap_or_default()).join(" ")
    });
    Err(why.map_or_else(
        || format!("no {judge} has accepted {} yet", endpoint.route_name),
        |why| format!("the {judge} refuses {}: {}", endpoint.route_name, why.trim()),
    ))
}

/// Tells a gateway or router to speak HTTP/2 to the Service.
fn mark_cleartext_http2(endpoint: &Endpoint, service: &mut Service, protocol: &str) {
    let ports = service.spec.iter_mut().flat_map(|spec| spec.ports.iter_mut().flatten());
    ports
        .filter(|port| endpoint.is_grpc && port.port == endpoint.port.port)
        .for_each(|port| port.app_protocol = Some(protocol.to_owned()));
}
