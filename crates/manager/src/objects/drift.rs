//! Whether a live object differs from what we want, decided without asking the API server.

use super::Kind;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{FieldsV1, ManagedFieldsEntry};
use serde_json::{Value, json};
use sparktenant_api::quantity;
use sparktenant_runtime::FIELD_MANAGER;

/// Maps of quantities, which the API server stores in its own spelling.
const QUANTITIES: &[&str] = &["hard", "requests", "limits", "default", "defaultRequest"];

/// Whether `live` has everything in `wanted`. It may have more, such as the API server's defaults.
pub fn satisfies(live: &Value, wanted: &Value) -> bool {
    covers(live, wanted, "")
}

fn covers(live: &Value, wanted: &Value, field: &str) -> bool {
    match (live, wanted) {
        (_, Value::Object(wanted)) => wanted.iter().all(|(key, wanted)| {
            let live = live.get(key).unwrap_or(&Value::Null);
            covers(live, wanted, key) || (QUANTITIES.contains(&field) && same_quantity(live, wanted))
        }),
        // Others add to these lists: OpenShift gives every account a pull secret.
        (Value::Array(live), Value::Array(wanted)) if matches!(field, "ownerReferences" | "imagePullSecrets") => {
            wanted.iter().all(|wanted| live.iter().any(|live| covers(live, wanted, field)))
        }
        (Value::Array(live), Value::Array(wanted)) => {
            live.len() == wanted.len() && live.iter().zip(wanted).all(|(live, wanted)| covers(live, wanted, field))
        }
        // The API server leaves most empty values out.
        (Value::Null, Value::Array(wanted)) => wanted.is_empty(),
        (Value::Null, Value::String(wanted)) => wanted.is_empty(),
        _ => live == wanted,
    }
}

fn same_quantity(one: &Value, other: &Value) -> bool {
    let [one, other] = [one, other].map(|value| quantity::nanos(value.as_str()?));
    one.is_some() && one == other
}

/// The managedFields with every field that someone else added moved to us, or `None` if there is no such field.
///
/// Server-side apply removes only fields that we own. Without this, a `command` added to a controller or a
/// `matchConditions` added to a webhook would stay for ever. Labels and annotations are anyone's to add.
pub fn reclaimed(kind: Kind, entries: &[ManagedFieldsEntry]) -> Option<Vec<ManagedFieldsEntry>> {
    // Controllers write their Leases, and token controllers write to accounts.
    if matches!(kind, Kind::Lease | Kind::ServiceAccount | Kind::Pod) {
        return None;
    }
    let is_ours = |entry: &ManagedFieldsEntry| {
        entry.manager.as_deref() == Some(FIELD_MANAGER) && entry.operation.as_deref() == Some("Apply")
    };
    let mut entries = entries.to_vec();
    let mut taken = json!({});
    let mut api_version = None;
    for entry in entries.iter_mut().filter(|entry| !is_ours(entry)) {
        let Some(FieldsV1(Value::Object(fields))) = &mut entry.fields_v1 else { continue };
        if is_restart(fields.get("f:spec")) {
            continue;
        }
        let (kept, content) =
            std::mem::take(fields).into_iter().partition(|(key, _)| key == "f:metadata" || key == "f:status");
        *fields = kept;
        json_patch::merge(&mut taken, &Value::Object(content));
        api_version.clone_from(&entry.api_version);
    }
    if taken == json!({}) {
        return None;
    }
    if !entries.iter().any(is_ours) {
        entries.push(ManagedFieldsEntry {
            manager: Some(FIELD_MANAGER.to_owned()),
            operation: Some("Apply".to_owned()),
            fields_type: Some("FieldsV1".to_owned()),
            api_version,
            ..Default::default()
        });
    }
    let ours = entries.iter_mut().find(|entry| is_ours(entry))?;
    json_patch::merge(&mut ours.fields_v1.get_or_insert(FieldsV1(json!({}))).0, &taken);
    Some(entries)
}

/// Whether these fields of a spec are only the annotation that `kubectl rollout restart` sets.
fn is_restart(spec: Option<&Value>) -> bool {
    let path = ["f:template", "f:metadata", "f:annotations", "f:kubectl.kubernetes.io/restartedAt"];
    let only_child = |node: &'_ Value, key: &str| {
        node.as_object().is_some_and(|fields| fields.keys().all(|field| field == key || field == "."))
    };
    spec.and_then(|spec| path.iter().try_fold(spec, |node, key| node.get(key).filter(|_| only_child(node, key))))
        .is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn defaults_and_spellings_are_no_drift() {
        let wanted = json!({"spec": {"hard": {"cpu": "0.5"}, "scopes": [], "ports": [{"port": 1}]}});
        assert!(satisfies(
            &json!({"spec": {"hard": {"cpu": "500m"}, "ports": [{"port": 1, "protocol": "TCP"}]}}),
            &wanted
        ));
        assert!(!satisfies(&json!({"spec": {"hard": {"cpu": "5"}, "ports": [{"port": 1}]}}), &wanted));
        assert!(!satisfies(&json!({"spec": {"hard": {"cpu": "0.5"}, "ports": [{"port": 1}, {"port": 2}]}}), &wanted));
    }

    #[test]
    fn only_quantities_are_compared_as_numbers() {
        assert!(!satisfies(&json!({"labels": {"tier": "1.0"}}), &json!({"labels": {"tier": "1"}})));
    }

    fn entry(manager: &str, operation: &str, fields: Value) -> ManagedFieldsEntry {
        serde_json::from_value(json!({"manager": manager, "operation": operation, "fieldsV1": fields})).unwrap()
    }

    #[test]
    fn added_content_becomes_ours_and_added_labels_do_not() {
        let ours = entry("sparktenant", "Apply", json!({"f:spec": {"f:replicas": {}}}));
        let labels = json!({"f:labels": {"f:team": {}}});
        assert_eq!(
            reclaimed(Kind::Deployment, &[ours.clone(), entry("kubectl", "Update", json!({"f:metadata": labels}))]),
            None
        );

        let edit = entry("kubectl", "Update", json!({"f:metadata": labels, "f:spec": {"f:paused": {}}}));
        let expected = [
            entry("sparktenant", "Apply", json!({"f:spec": {"f:replicas": {}, "f:paused": {}}})),
            entry("kubectl", "Update", json!({"f:metadata": labels})),
        ];
        assert_eq!(reclaimed(Kind::Deployment, &[ours, edit]).unwrap(), expected);
    }
}
