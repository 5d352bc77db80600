//! The API server's own proxy, which needs nothing installed and lets in only whom RBAC allows.

use super::{Endpoint, Provider, Seen, service::ClusterIp};
use crate::exposure::url::web_uri;
use sparktenant_api::{field::FieldError, tenant::UiSpec};

pub struct ApiServerProxy;

fn server(ui: &UiSpec) -> &str {
    ui.api_server_proxy.url.as_deref().unwrap_or("http://localhost:8001").trim_end_matches('/')
}

fn path(endpoint: &Endpoint) -> String {
    format!("/api/v1/namespaces/{}/services/{}:{}/proxy", endpoint.namespace, endpoint.service_name, endpoint.port.port)
}

impl Provider for ApiServerProxy {
    fn uri(&self, ui: &UiSpec, endpoint: &Endpoint, seen: &Seen) -> Result<String, String> {
        // It does not carry gRPC.
        if endpoint.is_grpc {
            ClusterIp.uri(ui, endpoint, seen)
        } else {
            Ok(format!("{}{}/", server(ui), path(endpoint)))
        }
    }

    fn base_path(&self, _: &UiSpec, endpoint: &Endpoint) -> Option<String> {
        Some(path(endpoint))
    }

    fn check(&self, ui: &UiSpec) -> Result<(), FieldError> {
        let plain = web_uri(server(ui)).filter(|uri| uri.path() == "/" && uri.query().is_none());
        plain.map(drop).ok_or_else(|| {
            FieldError::new("spec.ui.apiServerProxy.url", "write http://HOST[:PORT] or https://HOST[:PORT]")
        })
    }
}
