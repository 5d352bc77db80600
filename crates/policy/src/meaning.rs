//! Which entries are the same setting. A setting is named by its Spark key if it has one.

use crate::{
    Entry, Layer,
    normal::{DEPENDENCIES, MAIN, PULL_SECRETS},
};
use serde_json::Value;

pub(crate) const ROLES: [&str; 2] = ["driver", "executor"];

/// An entry that is meant for both roles, as one for each.
pub(crate) fn by_role(entry: &Entry) -> Option<[Entry; 2]> {
    let for_role = |role: &str| {
        let moved = |count, fields: &[&str]| Some(entry.clone().moved(count, fields));
        match entry.names()[..] {
            [field @ ("image" | "nodeSelector"), ..] => moved(1, &[role, field]),
            ["batchScheduler"] => moved(1, &[role, "schedulerName"]),
            ["volumes", _] => moved(1, &[role, "template", "spec", "volumes"]),
            ["memoryOverheadFactor"] | ["sparkConf", "spark.kubernetes.memoryOverheadFactor"] => {
                moved(2, &["sparkConf", &format!("spark.{role}.memoryOverheadFactor")])
            }
            ["sparkConf", key] => {
                let rest = key.strip_prefix("spark.kubernetes.")?;
                let is_shared = rest.starts_with("node.selector.") || rest == "scheduler.name";
                moved(2, &["sparkConf", &k8s(role, rest)]).filter(|_| is_shared)
            }
            _ => None,
        }
    };
    let [driver, executor] = ROLES.map(for_role);
    Some([driver?, executor?])
}

/// The settings that the entry decides. `siblings` are the entries beside it.
pub(crate) fn settings(entry: &Entry, siblings: &[Entry]) -> Vec<String> {
    if let Some(halves) = by_role(entry) {
        return halves.iter().flat_map(|half| settings(half, siblings)).collect();
    }
    let names = entry.names();
    let known = match names[..] {
        ["sparkConf", key] => of_conf(key, entry, siblings),
        ["hadoopConf", key] => vec![format!("spark.hadoop.{key}")],
        ["hadoopConfigMap"] => [
            &["spark.kubernetes.hadoop.configMapName".to_owned()][..],
            &ROLES.map(|role| variable(role, "HADOOP_CONF_DIR")),
        ]
        .concat(),
        ["sparkConfigMap"] => ROLES.map(|role| variable(role, "SPARK_CONF_DIR")).into(),
        // YuniKorn reads it from a label.
        ["batchSchedulerOptions", "queue"]
            if !siblings.iter().any(|other| other.names() == ["batchScheduler"] && other.value == "volcano") =>
        {
            [&[at(&names)][..], &ROLES.map(|role| k8s(role, "label.queue"))].concat()
        }
        ["imagePullPolicy"] => vec!["spark.kubernetes.container.image.pullPolicy".to_owned()],
        [role @ ("driver" | "executor"), ref rest @ ..] => of_role(role, rest, &entry.value),
        _ => Vec::new(),
    };
    if known.is_empty() { vec![at(&names)] } else { known }
}

/// Further settings that push the entry aside when `stronger` decides them.
pub(crate) fn rivals(entry: &Entry, stronger: Layer, siblings: &[Entry]) -> Vec<String> {
    let by_setting = settings(entry, siblings).into_iter().flat_map(|setting| outranking(&setting, entry, stronger));
    by_setting.chain(rivals_by_place(entry, stronger, siblings)).collect()
}

/// The settings that Spark or the builder would let `setting` beat, although they are different ones.
fn outranking(setting: &str, entry: &Entry, stronger: Layer) -> Vec<String> {
    let role = if setting.contains(".driver.") { "driver" } else { "executor" };
    let is_scratch = |name: &str| name.starts_with("spark-local-dir-");
    match setting.rsplit_once(&format!(".{role}.")).map(|(_, rest)| rest) {
        Some("request.cores") => vec![format!("spark.{role}.cores")],
        Some("minMemoryOverhead") if stronger.is_enforced() => vec![format!("spark.{role}.memoryOverhead")],
        Some("instances") if entry.layer < Layer::Application => {
            ["initial", "max"].map(|bound| format!("spark.dynamicAllocation.{bound}Executors")).into()
        }
        Some("annotation.scheduling.k8s.io/group-name") if stronger.is_enforced() => {
            vec![at(&["batchSchedulerOptions", "queue"])]
        }
        _ if entry
            .value
            .get("mountPath")
            .and(entry.value.get("name"))
            .and_then(Value::as_str)
            .is_some_and(is_scratch) =>
        {
            vec!["spark.local.dir".to_owned()]
        }
        _ => Vec::new(),
    }
}

fn rivals_by_place(entry: &Entry, stronger: Layer, siblings: &[Entry]) -> Vec<String> {
    let of_pod = |role, rest: &[&str]| at(&[&[role, "podSecurityContext"], rest].concat());
    match entry.names()[..] {
        // A container's value would beat the pod's.
        [role, "securityContext", ref rest @ ..] => vec![of_pod(role, rest)],
        [role, list @ ("sidecars" | "initContainers"), name, ref rest @ ..] => {
            let as_other_kind =
                at(&[role, if list == "sidecars" { "initContainers" } else { "sidecars" }, name, "name"]);
            // A default sidecar keeps its own user, unless the pod's is enforced.
            let in_pod = rest
                .strip_prefix(&["securityContext"])
                .filter(|_| stronger.is_enforced())
                .map(|rest| of_pod(role, rest));
            [as_other_kind].into_iter().chain(in_pod).collect()
        }
        // A volume in `sparkConf` goes with the key that mounts it.
        ["sparkConf", key] => volume_key(key).map_or_else(Vec::new, |(role, kind, name)| {
            let mount = sibling(siblings, &k8s(role, &format!("volumes.{kind}.{name}.mount.path")));
            [at(&[role, "volume", name])].into_iter().chain(mount.map(|path| mounted(role, &path))).collect()
        }),
        _ => Vec::new(),
    }
}

/// The Spark keys that the entry sets, under whichever spelling.
pub(crate) fn spark_keys(entry: &Entry) -> Vec<String> {
    let mut keys = settings(entry, &[]);
    keys.extend(
        match entry.names()[..] {
            ["sparkConf", key] => Some(key),
            ["imagePullSecrets", _] => Some(PULL_SECRETS),
            ["deps", list, _] => DEPENDENCIES.iter().find(|(field, _)| *field == list).map(|(_, key)| *key),
            _ => None,
        }
        .map(str::to_owned),
    );
    keys
}

fn of_conf(key: &str, entry: &Entry, siblings: &[Entry]) -> Vec<String> {
    let mut settings = vec![key.to_owned()];
    for role in ROLES {
        let (own, on_kubernetes) = (key.strip_prefix(&format!("spark.{role}.")), key.strip_prefix(&k8s(role, "")));
        let below = |prefix| on_kubernetes?.strip_prefix(prefix);
        if own == Some("memoryOverheadFactor") {
            settings.push(format!("spark.{role}.memoryOverhead"));
        } else if let Some(name) = own.and_then(|rest| rest.strip_prefix("resource.")?.strip_suffix(".amount")) {
            let vendor = sibling(siblings, &format!("spark.{role}.resource.{name}.vendor"));
            settings.extend(vendor.map(|vendor| at(&[role, "limit", &format!("{vendor}/{name}")])));
        } else if let Some(name) = below("secretKeyRef.") {
            settings.push(variable(role, name));
        } else if below("secrets.").is_some() {
            settings.push(mounted(role, &entry.text()));
        }
    }
    if let Some((role, _, name)) = volume_key(key).filter(|_| key.ends_with(".mount.path")) {
        settings.extend([at(&[role, "volume", name]), mounted(role, &entry.text())]);
    }
    settings
}

fn of_role(role: &str, path: &[&str], value: &Value) -> Vec<String> {
    let text = |field: &str| value.get(field).and_then(Value::as_str).unwrap_or_default();
    // The template's pod and main container have their fields under the typed fields' names.
    let path = match path {
        ["template", "spec", "containers", MAIN, rest @ ..] | ["template", "spec" | "metadata", rest @ ..] | rest => {
            rest
        }
    };
    vec![match *path {
        [field @ ("cores" | "memory" | "memoryOverhead" | "instances")] => format!("spark.{role}.{field}"),
        ["javaOptions"] => format!("spark.{role}.extraJavaOptions"),
        ["coreRequest"] => k8s(role, "request.cores"),
        ["coreLimit"] | ["resources", "limits", "cpu"] => k8s(role, "limit.cores"),
        ["resources", "limits", name] => at(&[role, "limit", name]),
        ["gpu"] => return vec![at(&[role, "gpu"]), at(&[role, "limit", text("name")])],
        ["image"] => k8s(role, "container.image"),
        ["serviceAccount" | "serviceAccountName"] => format!("spark.kubernetes.authenticate.{role}.serviceAccountName"),
        ["schedulerName"] => k8s(role, "scheduler.name"),
        ["podName"] => k8s(role, "pod.name"),
        [field @ ("deleteOnTermination" | "terminationGracePeriodSeconds")] => k8s(role, field),
        [field @ ("priorityClassName" | "hostNetwork" | "shareProcessNamespace")] => at(&[role, field]),
        ["labels", key] => k8s(role, &format!("label.{key}")),
        ["annotations", key] => k8s(role, &format!("annotation.{key}")),
        ["serviceLabels", key] => k8s(role, &format!("service.label.{key}")),
        ["serviceAnnotations", key] => k8s(role, &format!("service.annotation.{key}")),
        ["nodeSelector", key] => k8s(role, &format!("node.selector.{key}")),
        ["env" | "envVars" | "envSecretKeyRefs", name] => variable(role, name),
        ["ports", name] => at(&[role, "ports", name]),
        ["volumes", name] => at(&[role, "volume", name]),
        ["volumeMounts" | "configMaps", path] => mounted(role, path),
        ["secrets", name] => {
            let credentials = match text("secretType") {
                "GCPServiceAccount" => Some(variable(role, "GOOGLE_APPLICATION_CREDENTIALS")),
                "HadoopDelegationToken" => Some(variable(role, "HADOOP_TOKEN_FILE_LOCATION")),
                _ => None,
            };
            return [k8s(role, &format!("secrets.{name}")), mounted(role, text("path"))]
                .into_iter()
                .chain(credentials)
                .collect();
        }
        _ => return Vec::new(),
    }]
}

/// The role, type and name in `spark.kubernetes.<role>.volumes.<type>.<name>.*`.
fn volume_key(key: &str) -> Option<(&str, &str, &str)> {
    match key.split('.').collect::<Vec<_>>()[..] {
        ["spark", "kubernetes", role, "volumes", kind, name, ..] => Some((role, kind, name)),
        _ => None,
    }
}

fn sibling(siblings: &[Entry], key: &str) -> Option<String> {
    siblings.iter().find(|entry| entry.names() == ["sparkConf", key]).map(Entry::text)
}

fn k8s(role: &str, rest: &str) -> String {
    format!("spark.kubernetes.{role}.{rest}")
}

fn variable(role: &str, name: &str) -> String {
    format!("{}.{name}", if role == "driver" { "spark.kubernetes.driverEnv" } else { "spark.executorEnv" })
}

fn mounted(role: &str, path: &str) -> String {
    at(&[role, "mount", path.trim_end_matches('/')])
}

/// A setting that Spark has no key for.
fn at(names: &[&str]) -> String {
    format!("\0{}", names.join("\0"))
}
