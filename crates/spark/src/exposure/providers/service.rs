//! The providers that are nothing but a type of Service.

use super::{Endpoint, Provider, Seen};
use sparktenant_api::tenant::{ServiceType, UiSpec};

pub struct ClusterIp;
pub struct NodePort;
pub struct LoadBalancer;

fn http(host: &str, port: i32) -> String {
    if host.contains(':') { format!("http://[{host}]:{port}") } else { format!("http://{host}:{port}") }
}

impl Provider for ClusterIp {
    fn uri(&self, _: &UiSpec, endpoint: &Endpoint, _: &Seen) -> Result<String, String> {
        Ok(http(&format!("{}.{}.svc", endpoint.service_name, endpoint.namespace), endpoint.port.port))
    }
}

impl Provider for NodePort {
    fn service_type(&self) -> ServiceType {
        ServiceType::NodePort
    }

    fn uri(&self, ui: &UiSpec, _: &Endpoint, seen: &Seen) -> Result<String, String> {
        let port = seen
            .service
            .spec
            .as_ref()
            .and_then(|spec| spec.ports.as_ref()?.last()?.node_port)
            .ok_or("the Service has no node port yet")?;
        Ok(http(ui.node_port.host.as_deref().or(seen.node).ok_or("the pod is on no node yet")?, port))
    }
}

impl Provider for LoadBalancer {
    fn service_type(&self) -> ServiceType {
        ServiceType::LoadBalancer
    }

    fn uri(&self, _: &UiSpec, endpoint: &Endpoint, seen: &Seen) -> Result<String, String> {
        let ingress =
            seen.service.status.as_ref().and_then(|status| status.load_balancer.as_ref()?.ingress.as_ref()?.first());
        let host = ingress.and_then(|ingress| ingress.hostname.as_deref().or(ingress.ip.as_deref()));
        Ok(http(
            host.ok_or_else(|| {
                format!("Service {} has no load balancer yet; its events may say why", endpoint.service_name)
            })?,
            endpoint.port.port,
        ))
    }
}
