//! A small HTTP/1.1 server, with or without TLS.

use anyhow::{Context, Result};
use bytes::Bytes;
use futures::FutureExt;
use http_body_util::Full;
use hyper::{
    StatusCode,
    body::Incoming,
    header::{CONTENT_TYPE, HeaderValue},
    server::conn::http1,
    service::service_fn,
};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    server::graceful::{GracefulShutdown, Watcher},
};
use std::{
    collections::VecDeque,
    convert::Infallible,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpListener,
    task::AbortHandle,
    time::{sleep, timeout},
};
use tokio_rustls::TlsAcceptor;
use tracing::{debug, warn};

pub type Request = hyper::Request<Incoming>;
pub type Response = hyper::Response<Full<Bytes>>;

/// Past it one is closed, so that idle clients cannot keep the API server or the kubelet out: the oldest that has never
/// had an answer, or else the oldest.
const MAX_CONNECTIONS: usize = 256;
const MAX_HEADER_BYTES: usize = 32 << 10;
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// Longer than the API server's 90 s, so that it never sends a request down a connection that we are closing.
const IDLE_TIMEOUT: Duration = Duration::from_secs(120);
const DRAIN_TIMEOUT: Duration = Duration::from_secs(5);

/// Listens on `address`, or else on `port` of every address, IPv6 ones too where the host has them.
pub async fn listen(address: Option<SocketAddr>, port: u16) -> Result<TcpListener> {
    let candidates = address
        .map_or(vec![(Ipv6Addr::UNSPECIFIED, port).into(), (Ipv4Addr::UNSPECIFIED, port).into()], |one| vec![one]);
    TcpListener::bind(candidates.as_slice()).await.with_context(|| format!("listening on {candidates:?}"))
}

pub fn respond(status: StatusCode, content_type: &'static str, body: impl Into<Bytes>) -> Response {
    let mut response = Response::new(Full::new(body.into()));
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

pub fn text(status: StatusCode, line: &str) -> Response {
    respond(status, "text/plain; charset=utf-8", format!("{line}\n"))
}

/// Serves until `stop`, then lets the requests in flight finish.
pub async fn serve<F>(
    listener: TcpListener,
    tls: Option<TlsAcceptor>,
    handle: impl Fn(Request) -> F + Clone + Send + 'static,
    stop: impl Future<Output = ()>,
) where
    F: Future<Output = Response> + Send + 'static,
{
    let (graceful, mut open) = (GracefulShutdown::new(), VecDeque::<(AbortHandle, Arc<AtomicBool>)>::new());
    let accept = async {
        loop {
            let stream = match listener.accept().await {
                Ok((stream, _)) => stream,
                Err(error) => {
                    warn!(%error, "could not accept a connection");
                    sleep(Duration::from_millis(100)).await;
                    continue;
                }
            };
            open.retain(|(connection, _)| !connection.is_finished());
            if open.len() >= MAX_CONNECTIONS {
                let useless = open.iter().position(|(_, was_answered)| !was_answered.load(Relaxed));
                open.remove(useless.unwrap_or(0)).iter().for_each(|(connection, _)| connection.abort());
            }
            let (tls, handle, watcher) = (tls.clone(), handle.clone(), graceful.watcher());
            let was_answered = Arc::new(AtomicBool::new(false));
            let answered = was_answered.clone();
            let handle = move |request| {
                let answered = answered.clone();
                handle(request).inspect(move |_| answered.store(true, Relaxed))
            };
            let connection = tokio::spawn(async move {
                stream.set_nodelay(true)?;
                match tls {
                    Some(tls) => {
                        converse(timeout(HANDSHAKE_TIMEOUT, tls.accept(stream)).await??, handle, watcher).await
                    }
                    None => converse(stream, handle, watcher).await,
                }
                std::io::Result::Ok(())
            });
            open.push_back((connection.abort_handle(), was_answered));
        }
    };
    tokio::select! { () = accept => {}, () = stop => {} }
    drop(listener);
    if timeout(DRAIN_TIMEOUT, graceful.shutdown()).await.is_err() {
        debug!("closing connections that did not finish");
    }
}

async fn converse<F>(
    stream: impl AsyncRead + AsyncWrite + Unpin + 'static,
    handle: impl Fn(Request) -> F,
    watcher: Watcher,
) where
    F: Future<Output = Response>,
{
    let service = service_fn(move |request| handle(request).map(Ok::<_, Infallible>));
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .max_buf_size(MAX_HEADER_BYTES)
        .header_read_timeout(IDLE_TIMEOUT)
        .serve_connection(TokioIo::new(stream), service);
    if let Err(error) = watcher.watch(connection).await {
        debug!(%error, "a connection ended");
    }
}
