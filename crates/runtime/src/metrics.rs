//! A registry of metrics whose gauges are worked out anew for each scrape, and so cannot drift.

use parking_lot::Mutex;
use prometheus::{
    CounterVec, GaugeVec, HistogramOpts, HistogramVec, IntCounterVec, Opts, Registry, Result, TextEncoder,
    core::{Collector, Desc},
    proto::{self, MetricFamily, MetricType},
};

type Refresh = Box<dyn Fn() + Send>;

pub struct Metrics {
    registry: Registry,
    /// Also the lock that keeps one scrape from seeing another's half-filled gauges.
    before_scrape: Mutex<Vec<Refresh>>,
}

impl Metrics {
    /// Every series of a tenant's controller has the label `tenant`.
    pub fn new(tenant: Option<&str>) -> Result<Self> {
        let labels = tenant.map(|tenant| [("tenant".to_owned(), tenant.to_owned())].into());
        Ok(Self { registry: Registry::new_custom(None, labels)?, before_scrape: Mutex::default() })
    }

    pub fn register<C: Collector + Clone + 'static>(&self, collector: C) -> Result<C> {
        self.registry.register(Box::new(collector.clone()))?;
        Ok(collector)
    }

    pub fn counter(&self, name: &str, help: &str, labels: &[&str]) -> Result<IntCounterVec> {
        self.register(IntCounterVec::new(Opts::new(name, help), labels)?)
    }

    pub fn fractional_counter(&self, name: &str, help: &str, labels: &[&str]) -> Result<CounterVec> {
        self.register(CounterVec::new(Opts::new(name, help), labels)?)
    }

    pub fn histogram(&self, name: &str, help: &str, labels: &[&str], buckets: &[f64]) -> Result<HistogramVec> {
        self.register(HistogramVec::new(HistogramOpts::new(name, help).buckets(buckets.to_vec()), labels)?)
    }

    /// Shows only the sum and the count of what it observes.
    pub fn summary(&self, name: &str, help: &str, labels: &[&str]) -> Result<HistogramVec> {
        let observations = HistogramVec::new(HistogramOpts::new(name, help).buckets(vec![0.0]), labels)?;
        Ok(self.register(Summary(observations))?.0)
    }

    /// It is emptied before each scrape, for a function given to [`Self::before_scrape`] to fill.
    pub fn gauge(&self, name: &str, help: &str, labels: &[&str]) -> Result<GaugeVec> {
        let gauge = self.register(GaugeVec::new(Opts::new(name, help), labels)?)?;
        let emptied = gauge.clone();
        self.before_scrape(move || emptied.reset());
        Ok(gauge)
    }

    /// Functions run in the order in which they were given.
    pub fn before_scrape(&self, refresh: impl Fn() + Send + 'static) {
        self.before_scrape.lock().push(Box::new(refresh));
    }

    pub fn render(&self) -> Result<String> {
        let refreshes = self.before_scrape.lock();
        refreshes.iter().for_each(|refresh| refresh());
        TextEncoder::new().encode_to_string(&self.registry.gather())
    }
}

/// The values of a metric that has no labels.
pub const UNLABELLED: &[&str] = &[];

/// The prometheus crate has no such type.
#[derive(Clone)]
struct Summary(HistogramVec);

impl Collector for Summary {
    fn desc(&self) -> Vec<&Desc> {
        self.0.desc()
    }

    fn collect(&self) -> Vec<MetricFamily> {
        let mut families = self.0.collect();
        for family in &mut families {
            family.set_field_type(MetricType::SUMMARY);
            for metric in family.mut_metric() {
                let mut summary = proto::Summary::default();
                summary.set_sample_count(metric.get_histogram().get_sample_count());
                summary.set_sample_sum(metric.get_histogram().get_sample_sum());
                metric.set_summary(summary);
            }
        }
        families
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_summary_has_no_buckets_and_a_gauge_forgets_what_is_gone() {
        let metrics = Metrics::new(Some("a")).unwrap();
        metrics.summary("took", "Took.", &[]).unwrap().with_label_values(UNLABELLED).observe(2.5);
        metrics.gauge("now", "Now.", &["state"]).unwrap().with_label_values(&["old"]).set(1.0);
        assert_eq!(
            metrics.render().unwrap(),
            "# HELP took Took.\n# TYPE took summary\ntook_sum{tenant=\"a\"} 2.5\ntook_count{tenant=\"a\"} 1\n"
        );
    }
}
