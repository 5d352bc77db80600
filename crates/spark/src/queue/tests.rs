use super::*;
use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::{Value, from_value, json};

fn amounts(amounts: Value) -> Amounts {
    from_value(amounts).unwrap()
}

fn cpu(cores: u32) -> Amounts {
    Amounts::count("requests.cpu", cores)
}

fn limits(quota: Value) -> Limits {
    Limits::new(&from_value(quota).unwrap(), [])
}

/// Go, Full, Never, or the position.
fn verdicts(limits: &Limits, used: Amounts, jobs: impl IntoIterator<Item = (Amounts, bool)>) -> Vec<String> {
    let tickets: Vec<_> =
        jobs.into_iter().map(|(needs, is_new)| Ticket { place: Place::default(), needs, is_new }).collect();
    let brief = |verdict| match verdict {
        Verdict::Wait { position, .. } => position.to_string(),
        other => format!("{other:?}").split('(').next().unwrap().to_owned(),
    };
    plan(limits, used, &Amounts::default(), &tickets.iter().collect::<Vec<_>>()).into_iter().map(brief).collect()
}

#[test]
fn a_small_job_passes_a_large_one_only_on_room_that_the_large_one_will_not_need() {
    let limits = limits(json!({"hard": {"cpu": "10", "requests.example.com/gpu": "1"}}));
    let old = |jobs: [Amounts; 3]| jobs.map(|needs| (needs, false));
    assert_eq!(verdicts(&limits, cpu(4), old([cpu(11), cpu(8), cpu(1)])), ["Never", "1", "2"]);

    let with_gpu = amounts(json!({"requests.cpu": "3", "requests.example.com/gpu": "1"}));
    assert_eq!(verdicts(&limits, with_gpu.clone(), old([with_gpu, cpu(4), cpu(1)])), ["1", "Go", "2"]);
}

#[test]
fn a_full_queue_turns_away_new_jobs_that_would_wait_and_no_others() {
    let limits = limits(json!({"hard": {"cpu": "2"}, "maxQueued": 2}));
    let jobs = [true, true, true, false, true].map(|is_new| (cpu(2), is_new));
    assert_eq!(verdicts(&limits, cpu(0), jobs), ["Go", "1", "Full", "2", "Full"]);
}

#[test]
fn a_job_is_owed_its_initial_executors_until_it_has_had_them_and_then_its_minimum() {
    let pod = |name: &str, role| PodView { name: name.into(), role: Some(role), usage: cpu(1), ..Default::default() };
    let driver = PodView {
        reservation: Some(Reservation { each: cpu(1), initial: 5, least: 2 }),
        ..pod("a-driver", Role::Driver)
    };
    let charged = |executors: &[&str], recorded: &[String]| {
        let pods: Vec<_> = executors.iter().map(|name| pod(name, Role::Executor)).chain([driver.clone()]).collect();
        let mut used = Amounts::default();
        charge(&mut used, pods.iter(), recorded.iter(), Timestamp::UNIX_EPOCH);
        used.get("requests.cpu").unwrap() / quantity::ONE
    };
    assert_eq!([charged(&[], &[]), charged(&["a-exec-1", "a-exec-2"], &[])], [6, 6]);
    assert_eq!([charged(&["a-exec-5"], &[]), charged(&[], &["a-exec-5".into()])], [3, 3]);
}

#[test]
fn a_job_that_other_pods_keep_out_holds_nobody_back() {
    let tickets = [8, 1].map(|cores| Ticket { place: Place::default(), needs: cpu(cores), is_new: false });
    let verdicts = plan(&limits(json!({"hard": {"cpu": "10"}})), cpu(3), &cpu(3), &tickets.each_ref());
    assert!(matches!(&verdicts[..], [Verdict::Wait { lacks, .. }, Verdict::Go] if lacks.contains("belong to no job")));
}

#[test]
fn an_ended_driver_and_one_on_a_dead_node_count_only_as_stored_pods() {
    let driver = PodView { role: Some(Role::Driver), usage: cpu(1), ..Default::default() };
    let ended = PodView { phase: crate::lifecycle::Phase::Succeeded, ..driver.clone() };
    let (lost, mut used) = (PodView { due_to_be_gone: Some(Timestamp::UNIX_EPOCH), ..driver }, Amounts::default());
    charge(&mut used, [ended, lost].iter(), [].iter(), Timestamp::MAX);
    assert_eq!(json!(used), json!({"count/pods": "2"}));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn jobs_start_in_order_never_overfill_and_all_get_their_turn(sizes in prop::collection::vec(1..=10u32, 1..30), ends in any::<[usize; 7]>()) {
        let limits = limits(json!({"hard": {"cpu": "10"}}));
        let (mut waiting, mut running) = (sizes.as_slice(), Vec::new());
        for end in ends.into_iter().cycle().take(sizes.len()) {
            let verdicts = verdicts(&limits, cpu(running.iter().sum()), waiting.iter().map(|size| (cpu(*size), false)));
            let started = verdicts.iter().take_while(|verdict| *verdict == "Go").count();
            prop_assert!(!verdicts[started..].contains(&"Go".to_owned()));
            running.extend(&waiting[..started]);
            waiting = &waiting[started..];
            prop_assert!(running.iter().sum::<u32>() <= 10);
            running.swap_remove(end % running.len());
        }
        prop_assert!(waiting.is_empty());
    }
}
