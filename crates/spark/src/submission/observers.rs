//! The settings by which people can look at a job: through its UI while it runs, and in its event log afterwards.

use super::{
    Job, Result,
    conf::Conf,
    pod::{Draft, append},
};
use crate::{
    exposure::{self, Endpoint, Subject},
    history::Place,
};
use sparktenant_api::{field::FieldError, labels, tenant::ProviderName};

/// Returns the job's endpoints.
pub(super) fn expose(job: &Job, conf: &mut Conf, warnings: &mut Vec<FieldError>) -> Result<Vec<Endpoint>> {
    let (settings, id) = (&job.context.settings.ui, job.spark_id());
    let subject = Subject { name: &job.name, namespace: job.context.namespace, id: &id };
    let (ui, others) = exposure::of_job(job.spec, subject, &job.id.to_string(), job.context.settings)?;
    let options = job.spec.spark_ui_options.clone().unwrap_or_default();
    let idle = match &ui {
        None if options != Default::default() => {
            Some(("", "has no effect, since the UI is off or the tenant's ui.provider is None"))
        }
        Some(ui) if ui.routes(settings).is_empty() && !options.ingress_annotations.is_empty() => {
            Some((".ingressAnnotations", "has no effect, since the tenant's ui.provider makes no route"))
        }
        Some(ui) if ui.provider != ProviderName::Ingress && !options.ingress_tls.is_empty() => {
            Some((".ingressTLS", "has no effect, since the tenant's ui.provider is not Ingress"))
        }
        _ => None,
    };
    warnings.extend(idle.map(|(field, message)| FieldError::new(format!("spec.sparkUIOptions{field}"), message)));
    if let Some(ui) = &ui {
        let proxied = ui
            .base_path(settings)
            .into_iter()
            .flat_map(|path| [("spark.ui.proxyBase", path), ("spark.ui.proxyRedirectUri", "/".to_owned())]);
        // Whoever can open the UI could otherwise stop the job's stages.
        for (key, value) in proxied.chain([("spark.ui.killEnabled", "false".to_owned())]) {
            if conf.get(key).is_none() {
                conf.derive(key, value);
            }
        }
    }
    Ok(ui.into_iter().chain(others).collect())
}

pub(super) fn log_events(job: &Job, driver: &mut Draft, conf: &mut Conf, warnings: &mut Vec<FieldError>) -> Result<()> {
    let Some(Place { uri, mount }) = Place::of(&job.context.settings.history)? else { return Ok(()) };
    for (key, value) in [("spark.eventLog.enabled", "true"), ("spark.eventLog.dir", &uri)] {
        let own = conf.get(key).filter(|own| own.value != value);
        warnings.extend(own.map(|own| {
            own.error("is overwritten, since the tenant's history.eventLogDir holds every job's event log")
        }));
        conf.derive(key, value);
    }
    append(&mut driver.metadata.annotations, [(labels::EVENT_LOG.to_owned(), "true".to_owned())]);
    mount.into_iter().for_each(|(volume, mount)| driver.mount(volume, mount));
    Ok(())
}
