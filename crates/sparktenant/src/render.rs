//! `sparktenant render`: the controller's own builder, run on files.

use crate::manifests::{self, Manifest};
use anyhow::{Context as _, Result, bail, ensure};
use k8s_openapi::{api::core::v1::ConfigMap, jiff::Timestamp};
use kube::ResourceExt;
use serde_json::json;
use sparktenant_api::{
    StringMap,
    application::StoredApplication,
    field::{self, FieldError},
    schedule::StoredSchedule,
    settings::TenantSettings,
    tenant::{DEFAULT_CLASS, StoredClass, StoredTenant},
};
use sparktenant_spark::{
    schedule::{Schedule, in_template},
    submission::{self, Context, Submission},
};
use std::{
    collections::BTreeMap,
    io::{self, Write},
    path::{Path, PathBuf},
};

#[derive(clap::Args)]
pub struct Options {
    /// A file of SparkApplications or schedules, and of the ConfigMaps that hold their shared templates; - is standard input
    #[arg(short, long = "filename", value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// A file with the SparkTenant that they run in, and its SparkTenantClass [default: a tenant with an empty spec]
    #[arg(long, value_name = "FILE")]
    tenant: Option<PathBuf>,
    /// The form of the List that is printed
    #[arg(short, long, value_enum, default_value = "yaml")]
    output: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Yaml,
    Json,
}

struct Tenant {
    name: String,
    namespace: String,
    settings: TenantSettings,
}

pub fn run(options: &Options) -> Result<()> {
    let tenant = options.tenant.as_deref().map(read_tenant).transpose()?;
    let manifests: Vec<Manifest> = options
        .files
        .iter()
        .map(|file| manifests::read(file))
        .collect::<Result<Vec<_>>>()?
        .into_iter()
        .flatten()
        .collect();
    let mut items = Vec::new();
    for manifest in &manifests {
        let is_schedule = manifest.is::<StoredSchedule>();
        let application = if is_schedule {
            first_run(manifest, tenant.as_ref())?
        } else if manifest.is::<StoredApplication>() {
            let (metadata, spec) = manifest.parts::<StoredApplication>("spec")?;
            StoredApplication { metadata, spec, status: Default::default() }
        } else {
            continue;
        };
        let locate = |error| if is_schedule { in_template(error) } else { error };
        let config_maps = shared_templates(&application, &manifests)?;
        let submission = build(&application, tenant.as_ref(), &config_maps)
            .map_err(locate)
            .with_context(|| manifest.origin.clone())?;
        submission
            .warnings
            .into_iter()
            .for_each(|warning| eprintln!("warning: {}: {}", manifest.origin, locate(warning)));
        items.push(submission.driver);
        items.extend(submission.companions.iter().map(|companion| json!(companion)));
    }
    ensure!(!items.is_empty(), "the input holds no SparkApplication or ScheduledSparkApplication");
    let list = json!({"apiVersion": "v1", "kind": "List", "items": items});
    let text = match options.output {
        Format::Yaml => serde_saphyr::to_string(&list)?,
        Format::Json => format!("{list:#}\n"),
    };
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error).context("writing the output"),
        _ => Ok(()),
    }
}

/// A schedule's run, for a tick that stays the same from one call to the next.
fn first_run(manifest: &Manifest, tenant: Option<&Tenant>) -> Result<StoredApplication> {
    let (metadata, spec) = manifest.parts::<StoredSchedule>("spec")?;
    let stored = StoredSchedule { metadata, spec, status: Default::default() };
    let schedule = Schedule::parse(&stored, Timestamp::now()).with_context(|| manifest.origin.clone())?;
    Ok(schedule.run(Timestamp::UNIX_EPOCH, &tenant.map(|tenant| tenant.settings.clone()).unwrap_or_default()))
}

fn build(
    application: &StoredApplication,
    tenant: Option<&Tenant>,
    config_maps: &BTreeMap<String, StringMap>,
) -> Result<Submission, FieldError> {
    let own = application.namespace().unwrap_or_else(|| "default".to_owned());
    let plain = Tenant { name: own.clone(), namespace: own, settings: TenantSettings::default() };
    let Tenant { name, namespace, settings } = tenant.unwrap_or(&plain);
    if let Some(other) = application.namespace().filter(|given| given != namespace) {
        let message = format!("is {other}, but tenant {name} runs its jobs in {namespace}; change it, or leave it out");
        return Err(FieldError::new("metadata.namespace", message));
    }
    submission::build(application, Context { tenant: name, namespace, settings, config_maps, now: None })
}

fn shared_templates(application: &StoredApplication, manifests: &[Manifest]) -> Result<BTreeMap<String, StringMap>> {
    let wanted = submission::shared_templates(application);
    let mut found = BTreeMap::new();
    for manifest in manifests.iter().filter(|manifest| manifest.is::<ConfigMap>() && !wanted.is_empty()) {
        let (metadata, data) = manifest.parts::<ConfigMap>("data")?;
        found.insert(
            metadata.name.unwrap_or_default(),
            field::decode("data", &data).with_context(|| manifest.origin.clone())?,
        );
    }
    if let Some(missing) = wanted.iter().find(|template| !found.contains_key(&template.config_map)) {
        bail!(
            "{} takes a pod template from ConfigMap {}; pass that too, with another -f",
            application.name_any(),
            missing.config_map
        );
    }
    Ok(found)
}

fn read_tenant(path: &Path) -> Result<Tenant> {
    let manifests = manifests::read(path)?;
    let tenants: Vec<_> = manifests.iter().filter(|manifest| manifest.is::<StoredTenant>()).collect();
    let [manifest] = tenants[..] else {
        bail!("{}: holds {} SparkTenants; --tenant needs exactly one", path.display(), tenants.len())
    };
    let (metadata, spec) = manifest.parts::<StoredTenant>("spec")?;
    let tenant = StoredTenant { metadata, spec, status: Default::default() };

    let classes = manifests
        .iter()
        .filter(|manifest| manifest.is::<StoredClass>())
        .map(|manifest| manifest.parts::<StoredClass>("spec"));
    let classes: Vec<_> =
        classes.map(|parts| parts.map(|(metadata, spec)| StoredClass { metadata, spec })).collect::<Result<_>>()?;
    let class = classes.iter().find(|class| class.name_any() == tenant.class_name());
    ensure!(
        class.is_some() || tenant.class_name() == DEFAULT_CLASS,
        "{}: spec.className: SparkTenantClass {} is not in this file; add it as another document",
        manifest.origin,
        tenant.class_name()
    );
    let spec = tenant.resolve(class).with_context(|| manifest.origin.clone())?;
    Ok(Tenant { name: tenant.name_any(), namespace: tenant.job_namespace(), settings: TenantSettings::from(&spec) })
}
