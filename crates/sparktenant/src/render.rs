//! `sparktenant render`: the controller's own builder, run on files.

use crate::manifests::{self, Manifest};
use anyhow::{Context as _, Result, bail, ensure};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::ResourceExt;
use serde_json::{Value, json};
use sparktenant_api::{
    StringMap,
    application::StoredApplication,
    field,
    settings::TenantSettings,
    tenant::{DEFAULT_CLASS, StoredClass, StoredTenant},
};
use sparktenant_spark::submission::{self, Context};
use std::{
    collections::BTreeMap,
    io::{self, Write},
    path::{Path, PathBuf},
};

#[derive(clap::Args)]
pub struct Options {
    /// A file of SparkApplications, and of the ConfigMaps that hold their shared templates; - is standard input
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
    let applications: Vec<_> = manifests.iter().filter(|manifest| manifest.is::<StoredApplication>()).collect();
    ensure!(!applications.is_empty(), "the input holds no SparkApplication");

    let mut items = Vec::new();
    for manifest in applications {
        let (metadata, spec) = manifest.parts::<StoredApplication>("spec")?;
        let application = StoredApplication { metadata, spec, status: Default::default() };
        let config_maps = shared_templates(&application, &manifests)?;
        let (objects, warnings) =
            render(&application, tenant.as_ref(), &config_maps).with_context(|| manifest.origin.clone())?;
        warnings.iter().for_each(|warning| eprintln!("warning: {}: {warning}", manifest.origin));
        items.extend(objects);
    }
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

fn render(
    application: &StoredApplication,
    tenant: Option<&Tenant>,
    config_maps: &BTreeMap<String, StringMap>,
) -> Result<(Vec<Value>, Vec<field::FieldError>)> {
    let own = application.namespace().unwrap_or_else(|| "default".to_owned());
    let plain = Tenant { name: own.clone(), namespace: own, settings: TenantSettings::default() };
    let Tenant { name, namespace, settings } = tenant.unwrap_or(&plain);
    if let Some(other) = application.namespace().filter(|given| given != namespace) {
        bail!(
            "metadata.namespace: is {other}, but tenant {name} runs its jobs in {namespace}; change it, or leave it out"
        );
    }
    let submission =
        submission::build(application, Context { tenant: name, namespace, settings, config_maps, now: None })?;
    let companions = submission.companions.iter().map(|companion| json!(companion));
    Ok(([submission.driver].into_iter().chain(companions).collect(), submission.warnings))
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
