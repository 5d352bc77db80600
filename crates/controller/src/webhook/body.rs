//! Reading a review. Anyone in the cluster can send one, and must neither exhaust our memory nor keep others out.

use http_body_util::BodyExt;
use hyper::{StatusCode, body::Body};
use sparktenant_runtime::http::Request;
use std::time::Duration;
use tokio::sync::{Semaphore, SemaphorePermit};

/// A review holds the object twice, and the API server takes no more than 3 MiB of one.
const MAX_BYTES: usize = 7 << 20;
/// A review of up to this size needs no share of the budget, so large and slow ones cannot hold it up.
const ORDINARY_BYTES: usize = 64 << 10;
/// For the bytes of all larger reviews in hand.
static BUDGET: Semaphore = Semaphore::const_new(2 * MAX_BYTES);
/// The API server waits no longer for its answer.
const TIMEOUT: Duration = Duration::from_secs(5);

type Refusal = (StatusCode, String);
type Share = Option<SemaphorePermit<'static>>;

pub async fn read(request: Request) -> Result<(Vec<u8>, Share), Refusal> {
    let late = (StatusCode::REQUEST_TIMEOUT, format!("the body took over {} s", TIMEOUT.as_secs()));
    tokio::time::timeout(TIMEOUT, collect(request)).await.unwrap_or(Err(late))
}

async fn collect(request: Request) -> Result<(Vec<u8>, Share), Refusal> {
    let (mut incoming, mut body, mut share) = (request.into_body(), Vec::new(), None);
    loop {
        let promised = usize::try_from(incoming.size_hint().lower()).unwrap_or(usize::MAX);
        if body.len().saturating_add(promised) > MAX_BYTES {
            return Err((StatusCode::PAYLOAD_TOO_LARGE, format!("the body is over {} MiB", MAX_BYTES >> 20)));
        }
        if body.len() > ORDINARY_BYTES && share.is_none() {
            let size = incoming.size_hint().exact().map_or(MAX_BYTES, |_| body.len() + promised);
            let taken = BUDGET.acquire_many(size.try_into().unwrap_or(u32::MAX)).await;
            share = Some(taken.map_err(|error| (StatusCode::SERVICE_UNAVAILABLE, error.to_string()))?);
        }
        match incoming.frame().await {
            None => return Ok((body, share)),
            Some(Ok(frame)) => body.extend_from_slice(frame.data_ref().map_or(&[], |bytes| bytes)),
            Some(Err(error)) => return Err((StatusCode::BAD_REQUEST, error.to_string())),
        }
    }
}
