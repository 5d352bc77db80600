//! Any outside process: we ask on the Service, and it answers there.

use super::{Endpoint, Provider, Seen};
use crate::exposure::url::web_uri;
use k8s_openapi::api::core::v1::Service;
use kube::ResourceExt;
use sparktenant_api::tenant::UiSpec;

const QUESTION: &str = "spark-job.alpha.apache.org/provideExternalUri";
const ANSWER: &str = "spark-job.alpha.apache.org/resolvedExternalUri";

pub struct ExternalAnnotation;

impl Provider for ExternalAnnotation {
    /// Spark must know its base path before the answer comes.
    fn takes_url(&self) -> bool {
        true
    }

    fn adapt(&self, _: &UiSpec, _: &Endpoint, service: &mut Service) {
        service.annotations_mut().remove(ANSWER);
        service.annotations_mut().insert(QUESTION.to_owned(), "true".to_owned());
    }

    fn uri(&self, _: &UiSpec, endpoint: &Endpoint, seen: &Seen) -> Result<String, String> {
        let name = &endpoint.service_name;
        let answer = seen
            .service
            .annotations()
            .get(ANSWER)
            .ok_or_else(|| format!("nothing has set {ANSWER} on Service {name} yet"))?
            .trim();
        // It is not repeated, since it may hold credentials.
        web_uri(answer)
            .map(|_| answer.to_owned())
            .ok_or_else(|| format!("{ANSWER} on Service {name} is not an http or https URI without credentials"))
    }
}
