//! The open-set figures, and the commands that fit and measure them. `--nocapture` shows the figures.

use std::collections::BTreeMap;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use indicatif::ProgressBar;
use ndarray::Array2;
use rlrc::classify::open_set::{Calibration, Recognizer, StrangerRate};
use rlrc::eval::open_set::{Answer, Corpus, Curve, Fold, PhotoReader, Study, features, recipe_for};
use rlrc::folders;
use rlrc::models::Pack;
use rlrc::vision::{Extractor, Models};
use serde_json::Value;

use crate::support::daemon::rows;
use crate::support::footage::default_pack;
use crate::support::{Daemon, fallback, shared, text};

const FOLDS: usize = 4;
const GROUPS: [&str; 4] = ["groups/asian", "groups/black", "groups/indian", "groups/white"];

/// A pack in `folder` with the models of the pack in `source`, and no calibration.
fn uncalibrated_pack(source: &Path, folder: &Path) -> Pack {
    std::fs::create_dir(folder).unwrap();
    for entry in std::fs::read_dir(source).unwrap() {
        let file = entry.unwrap().path().canonicalize().unwrap();
        if file.is_file() {
            symlink(&file, folder.join(file.file_name().unwrap())).unwrap();
        }
    }
    Pack::open(folder).unwrap()
}

/// The photos that the shipped calibrations are fitted to, with LFW as the first group.
fn corpus(pack: &Pack) -> Corpus {
    let (models, progress) = (&Models::load(pack).unwrap(), &ProgressBar::hidden());
    let reader = PhotoReader { models, extractor: Extractor::Embedding, cropped: false, progress };
    let study = |set| {
        let mut study = reader.study(&shared("data").join(set)).unwrap();
        reader.impair(&mut study).unwrap();
        study
    };
    Corpus {
        studies: ["lfw"].into_iter().chain(GROUPS).map(study).collect(),
        same_camera: vec![reader.people(&shared("data/att")).unwrap()],
        profiles: vec![reader.people(&shared("data/cfp/profiles")).unwrap()],
        other_sets: Vec::new(),
    }
}

/// Imports a folder of people into a new gallery. Returns the outcome for each photo.
fn import(daemon: &Daemon, gallery: &str, folder: &Path) -> Vec<String> {
    daemon.json(&["gallery", "create", gallery]);
    let rows =
        rows(&daemon.run(&["import", text(folder), "--face", "center", "--json", "--gallery", gallery]));
    let outcomes: Vec<_> = rows.iter().map(|row| row["outcome"].as_str().unwrap().to_owned()).collect();
    let refused: Vec<_> = outcomes.iter().filter(|&outcome| outcome != "accepted").collect();
    println!("{gallery}: {} photos to enrol, refused: {refused:?}", outcomes.len());
    outcomes
}

fn accepted(outcomes: &[String]) -> usize {
    outcomes.iter().filter(|&outcome| outcome == "accepted").count()
}

/// Photos to try against one gallery: a folder of its people, and one of strangers. Either may be missing.
struct Trial {
    gallery: &'static str,
    probes: &'static str,
    strangers: &'static str,
}

/// Restarts the daemon with each fold's calibration, and tries that fold's share of each trial's photos.
fn cross_fit(
    daemon: &mut Daemon,
    pack: &Pack,
    corpus: &Corpus,
    trials: &BTreeMap<&'static str, Trial>,
) -> (BTreeMap<&'static str, Curve>, Vec<Arc<Calibration>>) {
    let (mut curves, mut calibrations) = (BTreeMap::<_, Curve>::new(), Vec::new());
    daemon.flags = vec!["--pack".into(), text(pack.dir()).into()];
    for index in 0..FOLDS {
        let recipe = recipe_for(pack, Extractor::Embedding).unwrap();
        let calibration = corpus.calibrate(recipe, Some(Fold { index, of: FOLDS })).unwrap();
        pack.save_calibration("embedding", &calibration.to_json()).unwrap();
        calibrations.push(Arc::new(calibration));
        daemon.restart();
        for (&title, trial) in trials {
            let folder = |name| shared("data").join(trial.gallery.trim_end_matches(" one")).join(name);
            let people = folders::people(&folder(trial.probes)).unwrap_or_default();
            let photos = |person: &folders::Person| {
                Vec::from_iter(
                    folders::files(&person.folder)
                        .unwrap()
                        .into_iter()
                        .map(|file| (person.name.clone(), file)),
                )
            };
            let probes: Vec<_> = people.iter().skip(index).step_by(FOLDS).flat_map(photos).collect();
            let strangers = folders::files(&folder(trial.strangers)).unwrap_or_default();
            let strangers: Vec<_> =
                strangers.into_iter().skip(index).step_by(FOLDS).map(|file| (String::new(), file)).collect();
            let curve = curves.entry(title).or_default();
            curve.probes.extend(identify(daemon, trial.gallery, &probes));
            curve.strangers.extend(identify(daemon, trial.gallery, &strangers));
        }
    }
    curves.iter().for_each(|(title, curve)| report(title, curve));
    (curves, calibrations)
}

fn group_trials() -> BTreeMap<&'static str, Trial> {
    GROUPS.map(|gallery| (gallery, Trial { gallery, probes: "probes", strangers: "strangers" })).into()
}

fn assert_the_rate_holds_in_every_group(curves: &BTreeMap<&str, Curve>) {
    assert!(GROUPS.iter().all(|group| curves[group].strangers.len() >= 500));
    let named = GROUPS.map(|group| curves[group].strangers_named());
    assert!(
        named.iter().all(|&share| share <= 0.01) && named.iter().sum::<f64>() / 4.0 <= 0.004,
        "{named:?}"
    );
}

/// What `rlrc identify` says of each photo, given the name that would be right.
fn identify(daemon: &Daemon, gallery: &str, photos: &[(String, PathBuf)]) -> Vec<Answer> {
    if photos.is_empty() {
        return Vec::new();
    }
    let mut command = daemon.command(&["identify", "--json", "--face", "center", "--gallery", gallery]);
    let rows = rows(&command.args(photos.iter().map(|(_, photo)| photo)).output().unwrap());
    assert_eq!(rows.len(), photos.len());
    let answer = |(row, (name, _)): (&Value, &(String, PathBuf))| {
        let face = &row["faces"][0];
        let first = &face["candidates"][0];
        let score = first["score"].as_f64().filter(|_| face["state"] != "pending")? as f32;
        Some(Answer { right: first["subject"] == *name, score, named: face["subject"].is_string() })
    };
    rows.iter().zip(photos).map(|pair| answer(pair).unwrap_or(Answer::NONE)).collect()
}

fn report(title: &str, curve: &Curve) {
    let shares =
        [curve.rank1(), curve.tpir(0.01), curve.tpir(0.001), curve.named_rightly(), curve.named_wrongly()];
    let [rank1, loose, strict, right, wrong] = shares.map(|share| 100.0 * share);
    println!(
        "{title}: rank 1 {rank1:.2}, TPIR {loose:.2} at 1% and {strict:.2} at 0.1%; \
         named {right:.2}, misnamed {wrong:.2}, strangers named {:.2}",
        100.0 * curve.strangers_named()
    );
}

/// The largest share of strangers that a gallery names, of all those made by taking `people` `size` at a time.
fn worst_share_named(
    study: &Study,
    calibrations: &[Arc<Calibration>],
    people: &[Array2<f32>],
    size: usize,
) -> f64 {
    let mut named = vec![0; people.len() / size];
    for (fold, calibration) in calibrations.iter().enumerate() {
        let strangers = features(study.strangers.iter().skip(fold).step_by(FOLDS));
        for (named, group) in named.iter_mut().zip(people.chunks(size)) {
            let mut gallery = Recognizer::new(calibration.clone(), StrangerRate::default());
            (0..).zip(group).for_each(|(id, samples)| gallery.insert(id, gallery.fit(samples.view())));
            *named += gallery.identify(strangers.view()).iter().filter(|ranking| ranking.named).count();
        }
    }
    named.into_iter().max().unwrap() as f64 / study.strangers.len() as f64
}

#[test]
#[ignore = "needs ../shared"]
fn the_default_pack_meets_its_figures_through_the_daemon_cross_fitted() {
    let mut daemon = Daemon::start();
    let pack = uncalibrated_pack(&default_pack(), &daemon.path("pack"));
    let corpus = corpus(&pack);
    let study = &corpus.studies[0];

    let first_photos = daemon.path("first photos");
    for person in &study.people {
        std::fs::create_dir_all(first_photos.join(&person.name)).unwrap();
        symlink(&person.enrolment[0].path, first_photos.join(&person.name).join("1.jpg")).unwrap();
    }
    let [lfw, lfw_one] = [("lfw", shared("data/lfw/enroll")), ("lfw one", first_photos)]
        .map(|(gallery, folder)| import(&daemon, gallery, &folder));
    assert!(
        lfw_one.len() == study.people.len()
            && lfw.iter().chain(&lfw_one).all(|outcome| outcome != "other_person")
    );
    // Press photos hold some profiles, which must be refused as such.
    assert!(lfw.iter().any(|outcome| outcome == "turned_away") && accepted(&lfw) * 100 >= lfw.len() * 99);
    for set in GROUPS.into_iter().chain(["cfp", "masks"]) {
        let outcomes = import(&daemon, set, &shared("data").join(set).join("enroll"));
        assert!(!GROUPS.contains(&set) || accepted(&outcomes) >= 98);
    }

    let mut trials = group_trials();
    trials.extend(
        ["lfw", "lfw one", "cfp", "masks"]
            .map(|gallery| (gallery, Trial { gallery, probes: "probes", strangers: "strangers" })),
    );
    trials.insert("profiles", Trial { gallery: "cfp", probes: "profiles", strangers: "stranger-profiles" });
    let (curves, calibrations) = cross_fit(&mut daemon, &pack, &corpus, &trials);
    assert_the_rate_holds_in_every_group(&curves);
    let [five, one, frontal, profiles, masks] =
        ["lfw", "lfw one", "cfp", "profiles", "masks"].map(|title| &curves[title]);
    assert!(
        five.rank1() >= 0.993
            && five.tpir(0.01) >= 0.975
            && five.tpir(0.001) >= 0.93
            && one.tpir(0.01) >= 0.87
    );
    assert!(five.named_rightly() >= 0.99 && five.strangers_named() <= 0.0025);
    assert!(one.named_rightly() >= 0.95 && one.strangers_named() <= 0.0025);
    assert!(
        frontal.named_rightly() >= 0.99 && profiles.named_rightly() >= 0.55 && masks.named_rightly() >= 0.5
    );
    let answers = Vec::from_iter(
        [frontal, profiles, masks].iter().flat_map(|curve| curve.probes.iter().chain(&curve.strangers)),
    );
    assert!(answers.iter().filter(|answer| answer.named && !answer.right).count() * 400 <= answers.len());

    let people: Vec<_> = study.people.iter().map(|person| features(person.enrolment.iter())).collect();
    for size in [1, 2, 10] {
        let worst = worst_share_named(study, &calibrations, &people, size);
        println!("galleries of {size}: at worst {:.2} strangers named", 100.0 * worst);
        assert!(worst <= five.strangers_named() + 0.001);
    }
    // No class could be wider than 500 photos of a hundred different people.
    let crowd = features(study.people.iter().flat_map(|person| &person.enrolment).take(500));
    let attracted = worst_share_named(study, &calibrations, &[crowd], 1);
    println!("one class of 500 mixed photos: {:.2} strangers named", 100.0 * attracted);
    assert!(attracted <= 0.005);
}

#[test]
#[ignore = "needs ../shared"]
fn the_fallback_keeps_the_rate_in_every_group_through_the_daemon_cross_fitted() {
    let mut daemon = Daemon::with(&["--models-dir", text(fallback::models_dir())]);
    let pack = uncalibrated_pack(fallback::pack().dir(), &daemon.path("pack"));
    for group in GROUPS {
        import(&daemon, group, &shared("data").join(group).join("enroll"));
    }
    assert_the_rate_holds_in_every_group(&cross_fit(&mut daemon, &pack, &corpus(&pack), &group_trials()).0);
}

#[test]
#[ignore = "needs ../shared"]
fn a_users_own_folders_calibrate_a_pack_and_measure_it() {
    let daemon = Daemon::start();
    let (photos, pack, plot) = (daemon.path("photos"), daemon.path("pack"), daemon.path("curve.svg"));
    for (person, photo) in (1..=40).flat_map(|person| (1..=10).map(move |photo| (person, photo))) {
        let folder = photos.join(match (person, photo) {
            (21.., _) => "strangers".to_owned(),
            (_, ..=5) => format!("enroll/{person}"),
            _ => format!("probes/{person}"),
        });
        std::fs::create_dir_all(&folder).unwrap();
        symlink(
            shared(&format!("data/att/s{person}/{photo}.pgm")),
            folder.join(format!("{person}-{photo}.pgm")),
        )
        .unwrap();
    }
    uncalibrated_pack(&default_pack(), &pack);
    let flags = [text(&photos), "--cropped", "--features", "pixels", "--pack", text(&pack)];
    let evaluate = [&["eval", "open"], &flags[..], &["--samples", "5", "--plot", text(&plot)]].concat();
    assert!(daemon.refusal(&evaluate).contains("rlrc calibrate"));

    assert!(daemon.run(&[&["calibrate"], &flags[..]].concat()).status.success());
    for folds in [&[][..], &["--folds", "4"]] {
        let rows = daemon.json(&[&evaluate, folds].concat());
        assert_eq!(
            Vec::from_iter(rows.iter().map(|row| &row["rule"])),
            ["rlrc", "class-mean", "nearest-sample"]
        );
        let figure = |row: usize, name: &str| rows[row][name].as_f64().unwrap();
        assert!(figure(0, "rank1") > 0.9 && figure(0, "strangers_named") <= 0.01, "{rows:?}");
        assert!(figure(0, "named_rightly") > 0.2 && figure(1, "rank1") > 0.8, "{rows:?}");
    }
    assert!(std::fs::read_to_string(&plot).unwrap().contains("Nearest sample"));

    // A second group, which has no probes, is reported beside the first.
    let visitors = daemon.path("visitors");
    std::fs::create_dir(&visitors).unwrap();
    ["enroll", "strangers"].iter().for_each(|part| symlink(photos.join(part), visitors.join(part)).unwrap());
    let calibrated = daemon.run(&[&["calibrate", text(&visitors)], &flags[..]].concat());
    assert!(String::from_utf8(calibrated.stdout).unwrap().contains("visitors"));
    let row = daemon.json(&[&["eval", "open", text(&visitors)], &flags[..]].concat()).remove(0);
    assert!(
        row["group"] == "visitors" && row["rank1"].is_null() && row["strangers_named"].is_number(),
        "{row}"
    );

    std::fs::write(photos.join("strangers/broken.jpg"), "not a photo").unwrap();
    assert!(daemon.refusal(&evaluate).contains("broken.jpg"));
}
