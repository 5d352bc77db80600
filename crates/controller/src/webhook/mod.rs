//! The HTTP side of the tenant's webhooks.

mod review;

use crate::{metrics::Stage, tenant::Tenant};
use futures::StreamExt;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::{Method, StatusCode, body::Body};
use k8s_openapi::api::core::v1::Secret;
use kube::{
    Api,
    api::DynamicObject,
    core::admission::{AdmissionRequest, AdmissionResponse, AdmissionReview},
};
use sparktenant_api::settings::{CERTIFICATE_KEY, MEMORY_LIMIT_PATH, MUTATE_PATH, PRIVATE_KEY_KEY, VALIDATE_PATH};
use sparktenant_runtime::{
    http::{self, Request, Response},
    process::Process,
    tls::{self, Identity},
    watch,
};
use std::{
    sync::Arc,
    time::{Duration, Instant},
};
use tokio::sync::Semaphore;
use tracing::{info, warn};

/// A review holds the object twice, and the API server takes no more than 3 MiB of one.
const MAX_BODY_BYTES: usize = 7 << 20;
/// Bytes of all the reviews in hand. Anyone in the cluster can send one, and must not be able to exhaust our memory.
static BODY_BUDGET: Semaphore = Semaphore::const_new(2 * MAX_BODY_BYTES);
const BODY_TIMEOUT: Duration = Duration::from_secs(10);

/// Keeps the certificate equal to the Secret's. Returns after the first look; a tenant without webhooks has no Secret.
pub async fn follow_certificate(process: &Process, name: &str) -> Arc<Identity> {
    let identity = Arc::new(Identity::default());
    let served = identity.clone();
    let secrets = Api::<Secret>::namespaced(process.client.clone(), &process.options.system_namespace);
    let mut loads = Box::pin(watch::one(secrets, name).map(move |secret| {
        let Some(data) = secret.and_then(|secret| secret.data) else { return };
        let pem = |key: &str| data.get(key).map(|bytes| bytes.0.as_slice()).unwrap_or_default();
        match tls::certified_key(pem(CERTIFICATE_KEY), pem(PRIVATE_KEY_KEY)) {
            Ok(key) => {
                served.set(key);
                info!("loaded the webhook certificate");
            }
            Err(error) => warn!(%error, "the Secret's certificate cannot be served"),
        }
    }));
    loads.next().await;
    tokio::spawn(loads.count());
    identity
}

pub async fn answer(tenant: Arc<Tenant>, request: Request) -> Response {
    let path = request.uri().path().to_owned();
    if request.method() != Method::POST || ![VALIDATE_PATH, MUTATE_PATH, MEMORY_LIMIT_PATH].contains(&path.as_str()) {
        return http::text(
            StatusCode::NOT_FOUND,
            "POST an AdmissionReview to /validate, /mutate or /executor-memory-limit",
        );
    }
    let began = Instant::now();
    let (result, response) = match decide(&tenant, &path, request).await {
        Ok((allowed, body)) => {
            (if allowed { "allowed" } else { "denied" }, http::respond(StatusCode::OK, "application/json", body))
        }
        Err((status, reason)) => ("error", http::text(status, &reason)),
    };
    tenant.meters.reviewed(path.trim_start_matches('/'), result, began.elapsed());
    response
}

/// Whether the object is allowed, and the AdmissionReview that says so.
async fn decide(tenant: &Tenant, path: &str, request: Request) -> Result<(bool, Vec<u8>), (StatusCode, String)> {
    let size = request.body().size_hint().upper().and_then(|size| usize::try_from(size).ok());
    let size = u32::try_from(size.unwrap_or(MAX_BODY_BYTES).min(MAX_BODY_BYTES)).unwrap_or(u32::MAX);
    let Ok(Ok(_share)) = tokio::time::timeout(BODY_TIMEOUT, BODY_BUDGET.acquire_many(size)).await else {
        return Err((StatusCode::TOO_MANY_REQUESTS, "too many reviews are in hand; try again".to_owned()));
    };
    let request = read(request).await?;
    let response = AdmissionResponse::from(&request);
    let response = match (request.object, path) {
        _ if request.namespace.as_ref() != Some(&tenant.namespace) => {
            response.deny("this webhook serves another namespace")
        }
        (None, _) => response,
        (Some(object), VALIDATE_PATH) => review::validate(tenant, object, request.old_object, response).await,
        (Some(object), MUTATE_PATH) => review::patched(response, &object, review::fill_required),
        (Some(object), _) => review::patched(response, &object, review::limit_memory),
    };
    let allowed = response.allowed;
    if !allowed && !request.dry_run {
        tenant.meters.refused(Stage::Admission, &response.result.message);
    }
    let body = serde_json::to_vec(&response.into_review());
    Ok((allowed, body.map_err(|error| (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))?))
}

async fn read(request: Request) -> Result<AdmissionRequest<DynamicObject>, (StatusCode, String)> {
    let body =
        match tokio::time::timeout(BODY_TIMEOUT, Limited::new(request.into_body(), MAX_BODY_BYTES).collect()).await {
            Ok(Ok(body)) => body.to_bytes(),
            Ok(Err(error)) if error.is::<LengthLimitError>() => {
                return Err((StatusCode::PAYLOAD_TOO_LARGE, "the body is over 7 MiB".to_owned()));
            }
            Ok(Err(error)) => return Err((StatusCode::BAD_REQUEST, error.to_string())),
            Err(_) => return Err((StatusCode::REQUEST_TIMEOUT, "the body took over 10 s".to_owned())),
        };
    let malformed = |error: &dyn std::fmt::Display| {
        (StatusCode::BAD_REQUEST, format!("the body is not an AdmissionReview: {error}"))
    };
    let review: AdmissionReview<DynamicObject> = serde_json::from_slice(&body).map_err(|error| malformed(&error))?;
    review.try_into().map_err(|error| malformed(&error))
}
