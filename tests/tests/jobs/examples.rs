use sparktenant_tests::*;
use std::path::{Path, PathBuf};

fn manifests_under(folder: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let files = entries.flat_map(|path| if path.is_dir() { manifests_under(&path) } else { vec![path] });
    files.filter(|path| path.extension().is_some_and(|extension| extension == "yaml")).collect()
}

#[test]
fn every_example_is_accepted_without_a_warning_and_does_what_it_is_for() {
    let cluster = Cluster::shared();
    let files = manifests_under(&repository().join("examples"));
    assert!(files.len() > 8);
    for file in files {
        let team = cluster.tenant(json!({}));
        for manifest in sparktenant_api::yaml::documents(&std::fs::read(&file).unwrap()).unwrap() {
            let (kind, name) = (text(&manifest["kind"]), text(&manifest["metadata"]["name"]));
            let object =
                if kind.starts_with("SparkTenant") { cluster.object(kind, "", name) } else { team.object(kind, name) };
            let reply = object.try_create(manifest.clone());
            assert_eq!(reply.warnings, Vec::<String>::new(), "{}", file.display());
            reply.ok();
            match kind {
                "SparkApplication" => drop(Job(object).driver()),
                "ScheduledSparkApplication" => {
                    drop(object.wait("to be scheduled", |schedule| schedule["status"]["scheduleState"] == "Scheduled"))
                }
                "SparkConnect" => drop(team.job(&format!("{name}-server")).driver()),
                "SparkTenant" => {
                    object.wait_for_condition("Ready", true, "Serving");
                    object.edit(json!({"deletion": {"protected": false}}));
                    object.delete();
                }
                _ => {}
            }
        }
    }
}
