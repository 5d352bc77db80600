use sparktenant_tests::*;

fn drains_and_leaves_nothing(cascade: &str) {
    let cluster = Cluster::shared();
    let team =
        cluster.tenant(json!({"members": one_of_each_role(&unique("people")), "quota": {"hard": {"pods": "9"}}}));
    let (job, controller) = (team.run("pi", json!({})), cluster.node.leader(&team.name));
    let account = team.object("ServiceAccount", "spark");
    let before = account.uid();

    team.try_delete(json!({"propagationPolicy": cascade})).ok();
    assert_contains(team.wait_for_condition("Reconciling", true, "Draining"), "1 running, such as pod pi-driver");
    team.wait("the garbage collector to do its worst", |tenant| {
        tenant["metadata"]["finalizers"] == json!(["sparktenant.dev/drain"])
    });
    eventually("the cordon", || controller.log().contains("\"cordoned\":true"));
    let late = team.submit("late", json!({}));
    late.wait_for_condition("Progressing", false, "TenantCordoned");
    assert_eq!(account.uid(), before);
    job.add_executor(1).exit(0);

    job.driver().exit(0);
    team.wait_until_gone();
    assert_eq!(team.versions(), Default::default());
    assert_eq!(job.status()["applicationState"]["state"], "COMPLETED");
    assert!(late.pods("driver").is_empty());
}

#[test]
fn a_background_delete_drains_and_leaves_nothing() {
    drains_and_leaves_nothing("Background");
}

#[test]
fn a_foreground_delete_drains_and_leaves_nothing() {
    drains_and_leaves_nothing("Foreground");
}

#[test]
fn an_orphan_delete_drains_and_leaves_nothing() {
    drains_and_leaves_nothing("Orphan");
}

#[test]
fn jobs_that_outlast_the_drain_are_stopped_and_other_pods_are_not() {
    let team = Cluster::shared().tenant(json!({"deletion": {"drainTimeout": "2s"}}));
    let job = team.run("endless", json!({}));
    job.add_executor(1).start();
    let labels = json!({"spark-role": "driver", "sparkoperator.k8s.io/submission-id": "theirs"});
    let theirs = team
        .object("Pod", "theirs")
        .create(json!({"metadata": {"labels": labels}, "spec": {"containers": [{"name": "c", "image": "i"}]}}));
    job.driver().hold(true);

    team.delete();
    assert_contains(team.wait_for_condition("Reconciling", true, "StoppingJobs"), "drainTimeout");
    job.driver().hold(false);
    team.wait_until_gone();
    assert_eq!(job.status()["applicationState"]["state"], "FAILED");
    eventually("its executor to go", || job.pods("executor").is_empty());
    assert!(theirs.exists());
}

#[test]
fn a_disabled_tenant_and_one_without_its_class_still_drain() {
    let cluster = Cluster::shared();
    let class = cluster
        .object("SparkTenantClass", "", &unique("class"))
        .create(json!({"spec": {"deletion": {"namespace": "Delete"}}}));
    let (disabled, classless) = (cluster.tenant(json!({})), cluster.tenant(json!({"className": class.name})));
    let jobs = [&disabled, &classless].map(|team| team.run("pi", json!({})));
    disabled.edit(json!({"controller": {"enabled": false}}));
    class.delete();
    classless.wait_for_condition("Stalled", true, "ClassNotFound");

    for (team, job) in [&disabled, &classless].into_iter().zip(jobs) {
        team.delete();
        team.wait_for_condition("Drained", false, "Draining");
        job.driver().exit(0);
        team.wait_until_gone();
        assert_eq!(team.versions(), Default::default());
        assert!(job.exists(), "without a word from the class, the namespace is kept");
    }
}

#[test]
fn the_namespace_goes_too_if_the_tenant_says_so() {
    let team = Cluster::shared().tenant(json!({"deletion": {"namespace": "Delete"}}));
    team.delete();
    team.wait_until_gone();
    assert!(!team.namespace_object().exists());
}

#[test]
fn protection_from_the_tenant_or_its_class_refuses_the_delete() {
    let cluster = Cluster::shared();
    let protected = json!({"deletion": {"protected": true}});
    let class = cluster.object("SparkTenantClass", "", &unique("class")).create(json!({"spec": protected}));
    for team in [cluster.tenant(protected), cluster.tenant(json!({"className": class.name}))] {
        assert_contains(team.try_delete(json!({})).refusal(), "set spec.deletion.protected: false");
        team.edit(json!({"deletion": {"protected": false}}));
        team.delete();
        team.wait_until_gone();
    }
}
