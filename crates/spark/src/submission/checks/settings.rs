//! Checks of Spark settings.

use crate::submission::{
    Job, Result,
    conf::{Conf, k8s},
    settings::env_prefix,
};
use sparktenant_api::{application::Role, field::FieldError, names};

const OWN_CLUSTER: &str = "a driver always talks to its own cluster, as its own account; remove it";

/// Keys that `sparkConf` may not hold, and what to do instead. One that ends in a dot stands for all below it.
const REFUSED: &[(&str, &str)] = &[
    ("spark.master", OWN_CLUSTER),
    ("spark.remote", OWN_CLUSTER),
    ("spark.driver.host", "is set to the driver's Service; remove it"),
    ("spark.driver.bindAddress", "is set to the driver pod's address; remove it"),
    ("spark.kubernetes.driver.master", OWN_CLUSTER),
    ("spark.kubernetes.context", OWN_CLUSTER),
    ("spark.kubernetes.authenticate.submission.", OWN_CLUSTER),
    ("spark.kubernetes.authenticate.oauthToken", OWN_CLUSTER),
    ("spark.kubernetes.authenticate.oauthTokenFile", OWN_CLUSTER),
    ("spark.kubernetes.authenticate.driver.serviceAccountName", "use spec.driver.serviceAccount"),
    ("spark.kubernetes.authenticate.executor.serviceAccountName", "use spec.executor.serviceAccount"),
    ("spark.kubernetes.authenticate.driver.", OWN_CLUSTER),
    ("spark.kubernetes.authenticate.executor.", OWN_CLUSTER),
    ("spark.kubernetes.container.image", "use spec.image"),
    ("spark.kubernetes.driver.container.image", "use spec.driver.image"),
    ("spark.kubernetes.executor.container.image", "use spec.executor.image"),
    ("spark.kubernetes.driver.pod.featureSteps", "would run code in the controller; use spec.driver.template"),
    ("spark.kubernetes.driver.pod.excludedFeatureSteps", "the driver's pod always gets every step; remove it"),
    ("spark.kubernetes.driver.resourceNamePrefix", "objects are named after the application; remove it"),
    (
        "spark.kubernetes.kerberos.krb5.path",
        "names a file on the submitter's disk; use spark.kubernetes.kerberos.krb5.configMapName",
    ),
    (
        "spark.kubernetes.scheduler.volcano.podGroupTemplateFile",
        "names a file on the submitter's disk; create the PodGroup yourself",
    ),
];

/// Keys that tune only the `spark-submit` process, of which there is none.
const IDLE: &[&str] = &[
    "spark.kubernetes.submission.",
    "spark.kubernetes.report.interval",
    "spark.kubernetes.appKillPodDeletionGracePeriod",
];

fn covers(pattern: &str, key: &str) -> bool {
    key == pattern || (pattern.ends_with('.') && key.starts_with(pattern))
}

/// Checks the keys of `sparkConf`, and returns the warnings.
pub(super) fn keys(job: &Job) -> Result<Vec<FieldError>> {
    let fixed = [(k8s!("namespace"), job.context.namespace), ("spark.submit.deployMode".to_owned(), "cluster")];
    let mut warnings = Vec::new();
    for (key, value) in &job.spec.spark_conf {
        let about = |message: &str| FieldError::new(format!("spec.sparkConf.{key}"), message);
        if let Some((_, mend)) = REFUSED.iter().find(|(pattern, _)| covers(pattern, key)) {
            return Err(about(mend));
        }
        if let Some((_, only)) = fixed.iter().find(|(fixed, only)| fixed == key && only != value) {
            return Err(about(&format!("can only be {only}; remove it")));
        }
        if IDLE.iter().any(|pattern| covers(pattern, key)) {
            warnings.push(about("has no effect, since no spark-submit process runs"));
        } else if key == "spark.app.name" && *value != job.name {
            warnings.push(about("is overwritten with the application's name"));
        } else if !key.starts_with("spark.") {
            warnings.push(about("has no effect, since Spark reads only keys that start with spark."));
        }
    }
    Ok(warnings)
}

/// Checks the values that end up in a pod or Service, wherever they were set.
pub fn values(conf: &Conf) -> Result<()> {
    one_of(conf, &k8s!("container.image.pullPolicy"), &["Always", "IfNotPresent", "Never"])?;
    one_of(conf, &k8s!("driver.service.ipFamilyPolicy"), &["SingleStack", "PreferDualStack", "RequireDualStack"])?;
    one_of(conf, &k8s!("driver.service.ipFamilies"), &["IPv4", "IPv6", "IPv4,IPv6", "IPv6,IPv4"])?;
    for role in [Role::Driver, Role::Executor] {
        for prefix in [
            k8s!("{role}.label."),
            k8s!("{role}.service.label."),
            k8s!("{role}.node.selector."),
            k8s!("node.selector."),
        ] {
            for (key, setting) in conf.under(&prefix) {
                let value = setting.value.replace("{{APP_ID}}", "0").replace("{{EXECUTOR_ID}}", "0");
                super::pod::label(key, &value).map_err(|message| setting.error(message))?;
            }
        }
        for (key, setting) in
            conf.under(&k8s!("{role}.annotation.")).chain(conf.under(&k8s!("{role}.service.annotation.")))
        {
            super::pod::label(&key.to_ascii_lowercase(), "").map_err(|message| setting.error(message))?;
        }
        for (name, setting) in conf.under(env_prefix(role)).chain(conf.under(&k8s!("{role}.secretKeyRef."))) {
            super::pod::variable(name).map_err(|message| setting.error(message))?;
        }
        let account =
            conf.get(&k8s!("authenticate.{role}.serviceAccountName")).map(|setting| (setting.value.as_str(), setting));
        if let Some((name, setting)) =
            conf.under(&k8s!("{role}.secrets.")).chain(account).find(|(name, _)| !names::is_dns_subdomain(name))
        {
            return Err(
                setting.error(format!("{name:?} is not an object's name; use lower-case letters, digits, '-' and '.'"))
            );
        }
        let images = [k8s!("{role}.container.image"), k8s!("container.image")];
        if let Some(image) =
            images.iter().find_map(|key| conf.get(key)).filter(|image| image.value.contains(char::is_whitespace))
        {
            return Err(image.error("an image's name has no spaces; remove them"));
        }
        if let Some(options) =
            conf.get(&format!("spark.{role}.extraJavaOptions")).filter(|options| options.value.contains("-Xmx"))
        {
            return Err(options.error(format!("Spark refuses -Xmx here; use spec.{role}.memory")));
        }
    }
    executor_counts(conf)
}

fn one_of(conf: &Conf, key: &str, allowed: &[&str]) -> Result<()> {
    match conf.get(key) {
        Some(setting) if !allowed.contains(&setting.value.as_str()) => {
            Err(setting.error(format!("must be one of {allowed:?}")))
        }
        _ => Ok(()),
    }
}

fn executor_counts(conf: &Conf) -> Result<()> {
    let count = |key: &str| conf.parse::<u32>(key, "a number of executors");
    let instances = count("spark.executor.instances")?;
    if !conf.flag("spark.dynamicAllocation.enabled")? {
        return Ok(());
    }
    let [min, initial, max] =
        ["min", "initial", "max"].map(|bound| format!("spark.dynamicAllocation.{bound}Executors"));
    let start = [Some(1), count(&min)?, count(&initial)?, instances].into_iter().max().flatten();
    match (conf.get(&max), count(&max)?) {
        (Some(setting), most) if most < start => {
            Err(setting
                .error("must be at least 1, and at least minExecutors, initialExecutors and instances; raise it"))
        }
        _ => Ok(()),
    }
}
