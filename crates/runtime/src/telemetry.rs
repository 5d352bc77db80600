//! `/metrics`, `/healthz` and `/readyz`.

use crate::http::{self, Response};
use anyhow::Result;
use hyper::StatusCode;
use prometheus::{HistogramVec, IntCounterVec, IntGauge, Registry, TextEncoder, core::Collector, histogram_opts, opts};
use std::{
    future::{pending, ready},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};
use tokio::net::TcpListener;

pub struct Telemetry {
    registry: Registry,
    ready: AtomicBool,
    pub(crate) leader: IntGauge,
    reconciles: IntCounterVec,
    durations: HistogramVec,
}

impl Telemetry {
    /// Serves for as long as the process lives.
    pub(crate) fn serve(listener: TcpListener) -> Result<Arc<Self>> {
        let registry = Registry::new();
        let build = opts!("sparktenant_build_info", "Always 1, labelled with the version.")
            .const_label("version", crate::VERSION);
        register(&registry, IntGauge::with_opts(build)?)?.set(1);
        let reconciles = opts!("sparktenant_reconciles_total", "Reconciles by result: ok, conflict or error.");
        let durations = histogram_opts!("sparktenant_reconcile_duration_seconds", "How long reconciles took.");
        let telemetry = Arc::new(Self {
            ready: AtomicBool::new(false),
            leader: register(&registry, IntGauge::new("sparktenant_leader", "1 while this replica leads.")?)?,
            reconciles: register(&registry, IntCounterVec::new(reconciles, &["kind", "result"])?)?,
            durations: register(&registry, HistogramVec::new(durations, &["kind"])?)?,
            registry,
        });
        let served = telemetry.clone();
        tokio::spawn(http::serve(listener, None, move |request| ready(served.answer(request.uri().path())), pending()));
        Ok(telemetry)
    }

    /// Adds a metric of the caller's own to `/metrics`.
    pub fn register<C: Collector + Clone + 'static>(&self, collector: C) -> Result<C> {
        register(&self.registry, collector)
    }

    pub(crate) fn set_ready(&self, ready: bool) {
        self.ready.store(ready, Ordering::Relaxed);
    }

    pub(crate) fn reconciled(&self, kind: &str, result: &str, took: Duration) {
        self.reconciles.with_label_values(&[kind, result]).inc();
        self.durations.with_label_values(&[kind]).observe(took.as_secs_f64());
    }

    fn answer(&self, path: &str) -> Response {
        match path {
            "/healthz" => http::text(StatusCode::OK, "ok"),
            "/readyz" if self.ready.load(Ordering::Relaxed) => http::text(StatusCode::OK, "ok"),
            "/readyz" => http::text(StatusCode::SERVICE_UNAVAILABLE, "starting or stopping; see the log"),
            "/metrics" => match TextEncoder::new().encode_to_string(&self.registry.gather()) {
                Ok(text) => http::respond(StatusCode::OK, prometheus::TEXT_FORMAT, text),
                Err(error) => http::text(StatusCode::INTERNAL_SERVER_ERROR, &error.to_string()),
            },
            _ => http::text(StatusCode::NOT_FOUND, "try /metrics, /healthz or /readyz"),
        }
    }
}

fn register<C: Collector + Clone + 'static>(registry: &Registry, collector: C) -> Result<C> {
    registry.register(Box::new(collector.clone()))?;
    Ok(collector)
}
