//! Policies and sizes, as they show on the finished pods. Real Spark checks the rest of the builder.

mod restrictions;
mod scheduling;
mod spellings;

use super::*;
use serde_json::{from_value, json};

fn merged(mut base: Value, patch: &Value) -> Value {
    json_patch::merge(&mut base, patch);
    base
}

/// `application` is merged over the smallest one. The ConfigMap `shared` holds `shared_pod` under the key `pod`.
fn build_with(settings: Value, application: Value, shared_pod: &Value) -> Result<Submission> {
    let smallest =
        json!({"metadata": {"name": "job"}, "spec": {"image": "spark", "mainApplicationFile": "local:///a.py"}});
    let config_maps = &from_value(json!({"shared": {"pod": shared_pod.to_string()}})).unwrap();
    let context =
        Context { tenant: "t", namespace: "t", settings: &from_value(settings).unwrap(), config_maps, now: None };
    build(&from_value(merged(smallest, &application)).unwrap(), context)
}

fn under(policies: Value, spec: Value) -> Result<Submission> {
    build_with(json!({"policies": policies}), json!({"spec": spec}), &Value::Null)
}

fn pod<'a>(submission: &'a Submission, role: &str) -> &'a Value {
    if role == "driver" { &submission.driver } else { &submission.sample_executor }
}

#[test]
fn an_error_names_the_field_as_it_was_written_and_its_layer() {
    let enforced = json!({"tenant": {"enforced": {"driver": {"coreLimit": "1"}}}});
    let error = under(enforced.clone(), json!({"driver": {"cores": 2}})).unwrap_err().to_string();
    assert!(
        error.starts_with("spec.driver.coreLimit: ")
            && error.ends_with("(this comes from the tenant's enforced policy)"),
        "{error}"
    );
    assert_eq!(
        under(enforced, json!({"sparkConf": {"spark.jars": "/a.jar"}})).unwrap_err().path,
        "spec.sparkConf.spark.jars"
    );
}

#[test]
fn a_policy_is_no_part_of_the_submission_id() {
    let id = |policies| under(policies, json!({})).unwrap().id;
    assert_eq!(id(json!({})), id(json!({"class": {"enforced": {"image": "other"}}})));
}

#[test]
fn kueue_cannot_see_a_size_that_comes_from_a_policy() {
    let warnings = |spec| {
        let settings =
            json!({"policies": {"tenant": {"defaults": {"executor": {"instances": 5}, "imagePullPolicy": "Always"}}}});
        build_with(settings, json!({"metadata": {"labels": {labels::KUEUE: "q"}}, "spec": spec}), &Value::Null)
            .unwrap()
            .warnings
    };
    assert_eq!(warnings(json!({}))[0].path, "spec.executor.instances");
    assert_eq!(warnings(json!({"executor": {"instances": 2}})), []);
}

#[test]
fn a_template_is_broken_by_what_would_fail_or_do_nothing_in_every_job() {
    let main = |fields: Value| json!({"driver": {"template": {"spec": {"containers": [fields]}}}});
    let broken = [
        (
            json!({"driver": {"podSecurityContext": {"runAsNonroot": true}}}),
            "spec.driver.podSecurityContext.runAsNonroot",
        ),
        (json!({"executor": {"memory": "lots"}}), "spec.executor.memory"),
        (json!({"executor": {"cores": "2"}}), "spec.executor.cores"),
        (json!({"executor": {"labels": {"a": "b c"}}}), "spec.executor.labels.a"),
        (json!({"sparkConf": {"spark.master": "local"}}), "spec.sparkConf.spark.master"),
        (
            json!({"sparkConf": {"spark.kubernetes.driver.podTemplateFile": "configmap://a/b"}}),
            "spec.sparkConf.spark.kubernetes.driver.podTemplateFile",
        ),
        (json!({"suspend": true}), "spec.suspend"),
        (main(json!({"resources": {"limits": {"memory": "1Gi"}}})), "spec.driver.template"),
    ];
    for (template, path) in broken {
        assert_eq!(check_template(&template, "t").unwrap_err().path, path);
    }
    let partial = [
        json!({"driver": {"coreLimit": "500m", "sidecars": [{"name": "theirs", "tty": true}], "volumeMounts": [{"name": "theirs", "mountPath": "/a"}]}}),
        json!({"executor": {"memoryLimit": "1g"}, "dynamicAllocation": {"maxExecutors": 3}, "type": "Python"}),
        main(json!({"name": "spark-kubernetes-driver", "image": "own"})),
    ];
    for template in partial {
        assert_eq!(check_template(&template, "t"), Ok(()));
    }
}
