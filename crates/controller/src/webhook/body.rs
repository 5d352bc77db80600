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
    let (mut incoming, mut body, mut share) = (request.into_body(), Vec::new(), Share::None);
    loop {
        let promised = usize::try_from(incoming.size_hint().lower()).unwrap_or(usize::MAX);
        if body.len().saturating_add(promised) > MAX_BYTES {
            return Err((StatusCode::PAYLOAD_TOO_LARGE, format!("the body is over {} MiB", MAX_BYTES >> 20)));
        }
        let Some(frame) = incoming.frame().await else { return Ok((body, share)) };
        let bytes =
            frame.map_err(|error| (StatusCode::BAD_REQUEST, error.to_string()))?.into_data().unwrap_or_default();
        // For what has come and not what is promised, which costs a client nothing.
        if body.len() + bytes.len() > ORDINARY_BYTES {
            let more = BUDGET.try_acquire_many(bytes.len().try_into().unwrap_or(u32::MAX));
            let mut more = more.map_err(|_| {
                (StatusCode::TOO_MANY_REQUESTS, "too many large reviews are in hand; try again".to_owned())
            })?;
            share.take().into_iter().for_each(|held| more.merge(held));
            share = Some(more);
        }
        body.extend_from_slice(&bytes);
    }
}
