//! Fuzzes the parsers that we wrote. An input's first letter picks one, and the rest is its text.

#![no_main]

use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Time, jiff::Timestamp};
use serde_json::{Value, from_value, json};
use sparktenant_api::{
    application::SubmissionId, bounded, quantity, schedule::StoredSchedule, settings::TenantSettings,
};
use sparktenant_spark::{
    schedule::Schedule,
    submission::{self, Context},
};

libfuzzer_sys::fuzz_target!(|input: &str| {
    let mut letters = input.chars();
    let (parser, text) = (letters.next(), letters.as_str());
    let (first, second) = text.split_once('\n').unwrap_or((text, ""));
    match parser {
        Some('q') => amount(text),
        Some('c') => cron(first, second),
        Some('b') => json(text),
        Some('i') => text.parse::<SubmissionId>().into_iter().for_each(|id| assert_eq!(id.to_string().parse(), Ok(id))),
        Some('r') => drop(sparktenant_policy::registries::allows(&[first.to_owned()], second)),
        Some('m') => job(
            json!({"driver": {"memory": first, "memoryLimit": second, "coreRequest": second}, "memoryOverheadFactor": second}),
            json!({}),
        ),
        Some('k') => job(json!({"sparkConf": {format!("spark.{first}"): second}}), json!({})),
        Some('u') => job(
            json!({}),
            json!({"ui": {"provider": "Ingress", "urlFormat": first}, "history": {"eventLogDir": second}}),
        ),
        Some('j') => {
            let [spec, enforced] = [first, second].map(|part| part.parse::<Value>().ok().filter(Value::is_object));
            let settings = enforced.map_or(
                json!({}),
                |enforced| json!({"policies": {"class": {"enforced": enforced, "maxPerJob": {"cores": "9"}}}}),
            );
            spec.into_iter().for_each(|spec| job(spec, settings.clone()));
        }
        _ => {}
    }
});

/// What we print reads back, rounded up by less than a thousandth.
fn amount(text: &str) {
    if let Some(nanos) = quantity::nanos(text).filter(|nanos| *nanos < u128::MAX - quantity::ONE) {
        let again = quantity::nanos(&quantity::text(nanos)).expect("it reads back");
        assert!((nanos..nanos + quantity::ONE / 1000).contains(&again));
    }
}

/// The next tick is ahead, and is taken when it comes.
fn cron(schedule: &str, zone: &str) {
    let (now, settings) = (Timestamp::from_second(1_806_195_600).expect("a time"), TenantSettings::default());
    let mut stored: StoredSchedule =
        from_value(json!({"metadata": {"name": "s"}, "spec": {"schedule": schedule, "timeZone": zone}}))
            .expect("a schedule");
    let Ok(parsed) = Schedule::parse(&stored, &settings, now) else { return };
    stored.status = parsed.decide(&[], &settings, now).status;
    let Time(tick) = stored.status.next_run.clone().expect("a tick");
    assert!(tick > now);
    assert!(Schedule::parse(&stored, &settings, now).expect("as before").decide(&[], &settings, tick).create.is_some());
}

/// What is not cut is what serde_json reads.
fn json(text: &str) {
    if let Ok((value, false)) = bounded::review(text.as_bytes())
        && !text.contains("managedFields")
        && !text.contains("$serde_json")
    {
        assert_eq!(text.parse::<Value>().ok(), Some(value));
    }
}

/// It is built or refused, and a refusal names a field.
fn job(spec: Value, settings: Value) {
    let spec = sparktenant_tests::application(spec)["spec"].take();
    let application = from_value(json!({"metadata": {"name": "job", "uid": "u"}, "spec": spec})).expect("a job");
    let Ok(settings) = from_value::<TenantSettings>(settings) else { return };
    let context =
        Context { tenant: "t", namespace: "t", settings: &settings, config_maps: &Default::default(), now: None };
    if let Err(refusal) =
        sparktenant_spark::check_settings(&settings, "t").and_then(|()| submission::build(&application, context))
    {
        assert!(!refusal.path.is_empty() && !refusal.message.is_empty());
    }
}
