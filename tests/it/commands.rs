//! The command line as people use it: folders as they really are, settings, and other packs.

use std::fs;
use std::path::Path;

use crate::support::daemon::{program, rows};
use crate::support::faces::{self, A, B, C, D, PROBE};
use crate::support::{Daemon, free_port, own_pack, provided, text};

fn write(path: &Path, content: impl AsRef<[u8]>) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}

#[tokio::test]
async fn import_passes_over_junk_and_can_be_repeated() {
    let daemon = Daemon::start();
    let folder = daemon.path("people");
    for (name, content) in [
        ("Ann/IMG_1.JPG", faces::photo(A, 1)),
        ("Ann/really a jpeg.png", faces::photo(A, 2)),
        ("Ann/no extension", faces::photo(A, 9)),
        ("Sa\u{301}nchez/1.webp", faces::encode(&faces::canvas(220, 240, &[(B, 1, 64, 64)]), ".webp")),
        ("__MACOSX/1.jpg", faces::photo(C, 1)),
        ("#recycle/1.jpg", faces::photo(C, 1)),
        ("@eaDir/1.jpg", faces::photo(C, 1)),
        ("$Recycle.Bin/1.jpg", faces::photo(C, 1)),
    ] {
        write(&folder.join(name), content);
    }
    for junk in
        [".DS_Store", "Ann/.DS_Store", "Ann/._IMG_1.JPG", "Ann/Thumbs.db", "Ann/notes.txt", "README.txt"]
    {
        write(&folder.join(junk), "not a photo, though long enough to be sniffed");
    }
    for outcome in ["accepted", "already_enrolled"] {
        let rows = daemon.json(&["import", text(&folder)]);
        assert!(rows.len() == 4 && rows.iter().all(|row| row["outcome"] == outcome), "{rows:?}");
        assert_eq!(daemon.subjects().await, [("Ann".to_owned(), 3), ("S\u{e1}nchez".to_owned(), 1)]);
    }

    write(&folder.join("Cy/1.avif"), b"\0\0\0\x18ftypavif\0\0\0\0mif1avif\0\0\0\0\0\0\0\0\0\0\0\0");
    write(&folder.join("Cy/2.jpg"), faces::photo(C, 2));
    let refusal = daemon.refusal(&["import", text(&folder)]);
    assert!(refusal.contains("1.avif: AVIF") && refusal.contains("convert"), "{refusal}");
    assert!(daemon.subjects().await.contains(&("Cy".to_owned(), 1)));
}

#[tokio::test]
async fn identify_answers_each_file_in_order_and_fails_if_any_failed() {
    let daemon = Daemon::start();
    daemon.enroll("a", A).await;
    let files = ["two.jpg", "missing.jpg", "text.jpg", "empty room.jpg"].map(|name| daemon.path(name));
    write(&files[0], faces::scene(&[(C, PROBE, 20, 100), (A, PROBE, 280, 190)]));
    write(&files[2], "these are just some words");
    write(&files[3], faces::scene(&[]));

    let output = daemon.command(&["identify", "--json"]).args(&files).output().unwrap();
    let rows = rows(&output);
    assert!(
        !output.status.success()
            && rows.iter().map(|row| &row["file"]).eq(files.iter().map(|file| text(file)))
    );
    assert!(
        rows[1]["error"].is_string()
            && rows[2]["error"].is_string()
            && rows[3]["faces"] == serde_json::json!([])
    );
    let faces = rows[0]["faces"].as_array().unwrap();
    assert_eq!(faces.len(), 2);
    for face in faces {
        assert_eq!(face["subject"].as_str(), (face["box"]["x"].as_i64().unwrap() > 200).then_some("a"));
        assert!(face["candidates"][0]["subject"] == "a" && face["candidates"][0]["score"].is_f64());
    }

    let chosen = daemon.command(&["identify", "--json", text(&files[0])]).env("RLRC_FACE", "center").output();
    let chosen = crate::support::daemon::rows(&chosen.unwrap());
    assert!(chosen[0]["faces"].as_array().unwrap().iter().map(|face| &face["subject"]).eq(["a"]));
}

#[tokio::test]
async fn verify_succeeds_only_if_every_photo_shows_the_person() {
    let daemon = Daemon::start();
    daemon.enroll("a", A).await;
    let [own, stranger, empty] = ["own.jpg", "stranger.jpg", "empty.jpg"].map(|name| daemon.path(name));
    write(&own, faces::photo(A, PROBE));
    write(&stranger, faces::photo(C, PROBE));
    write(&empty, faces::scene(&[]));
    assert!(daemon.run(&["verify", "a", text(&own)]).status.success());
    assert!(daemon.refusal(&["verify", "a", text(&stranger)]).contains("1 of 1 photos do not match a"));
    daemon.refusal(&["verify", "a", text(&empty)]);

    let mixed = daemon.run(&["verify", "a", text(&stranger), text(&own), "--json"]);
    assert_eq!(mixed.status.code(), Some(1));
    assert!(rows(&mixed).iter().map(|row| &row["accepted"]).eq([false, true]));
}

#[test]
fn a_flag_overrules_a_variable_which_overrules_the_file() {
    let home = tempfile::tempdir().unwrap();
    let file = home.path().join("rlrc.toml");
    // The harness gives `listen` by a variable, which must win, or the daemon would refuse to start.
    write(
        &file,
        "\u{feff}listen = '0.0.0.0:1'\r\nworkers = 3\r\nidle_timeout = '1m'\r\nbehind-tls-proxy = false\r\n",
    );
    assert!(Daemon::with(&["--config", text(&file)]).log().contains(r#""workers":3"#));
    assert!(Daemon::with(&["--config", text(&file), "--workers", "5"]).log().contains(r#""workers":5"#));

    for (content, cause) in [
        ("wokers = 3", "unknown key `wokers`"),
        ("workers = 'many'", "key `workers`"),
        ("log-format = 'xml'", "key `log-format`"),
        ("max-streams = 1\nmax_streams = 2", "twice"),
        ("\ndatabase = postgres://me:hunter2@db", "line 2"),
    ] {
        write(&file, content);
        let refusal = Daemon::try_with(&["--config", text(&file)]).err().unwrap();
        assert!(
            refusal.contains(cause) && refusal.contains("rlrc.toml") && !refusal.contains("hunter2"),
            "{refusal}"
        );
    }
}

#[test]
fn what_is_missing_is_named_with_its_remedy() {
    let home = tempfile::tempdir().unwrap();
    let refusal = Daemon::try_with(&["--models-dir", text(home.path())]).err().unwrap();
    assert!(refusal.contains("rlrc models install"), "{refusal}");

    let nobody = format!("http://127.0.0.1:{}", free_port());
    for (flags, remedy) in [(&[][..], "RLRC_TOKEN"), (&["--token", "any"], "is `rlrc serve` running")] {
        let output = program(home.path())
            .args(["subjects", "list", "--server", &nobody])
            .args(flags)
            .output()
            .unwrap();
        assert!(
            !output.status.success() && String::from_utf8_lossy(&output.stderr).contains(remedy),
            "{output:?}"
        );
    }
}

#[tokio::test]
async fn another_pack_is_refused_until_the_gallery_is_refitted() {
    let mut daemon = Daemon::start();
    daemon.enroll("a", A).await;
    daemon.enroll("b", B).await;
    let (pack, photos) = (daemon.path("pack"), daemon.path("photos"));
    own_pack::write(&pack, &provided("RLRC_MODELS_DIR").join("default"), 1);
    assert!(Daemon::try_with(&["--pack", text(&pack)]).err().unwrap().contains("rlrc calibrate"));

    // There are too few sample people for separate strangers, which only makes the thresholds stricter.
    for person in [A, B, C, D, 10, 11, 12, 16, 18, 26, 27, 35, 40] {
        for photo in 1..=10 {
            write(&photos.join(format!("enroll/{person}/{photo}.jpg")), faces::photo(person, photo));
            write(&photos.join(format!("strangers/{person}-{photo}.jpg")), faces::photo(person, photo));
        }
    }
    let calibrated = daemon.run(&["calibrate", "--pack", text(&pack), text(&photos)]);
    assert!(calibrated.status.success(), "{calibrated:?}");

    let before = daemon.subjects().await;
    for flags in [vec!["--pack".to_owned(), text(&pack).to_owned()], vec![]] {
        daemon.flags = flags;
        daemon.restart();
        assert!(daemon.log().contains("rlrc gallery refit"));
        for call in [
            daemon.identify(faces::photo(A, 1)).await.map(drop),
            daemon.try_enroll("c", vec![faces::photo(C, 1)]).await.map(drop),
        ] {
            crate::support::assert_refused(call, tonic::Code::FailedPrecondition, "needs a refit");
        }
        assert_eq!(daemon.json(&["gallery", "refit"])[0]["needs_refit"], false);
        assert_eq!(daemon.subjects().await, before);
        assert_eq!(daemon.identify(faces::photo(B, 1)).await.unwrap()[0].candidates[0].subject, "b");
    }
    assert_eq!([daemon.name_of(A).await, daemon.name_of(C).await], ["a", ""]);
}

#[test]
fn bench_measures_a_load_and_makes_up_people() {
    let daemon = Daemon::start();
    let (people, frames) = (daemon.path("people.rlrc"), daemon.path("frames"));
    assert!(daemon.run(&["bench", "people", text(&people), "--people", "300"]).status.success());
    assert_eq!(daemon.json(&["restore", text(&people)])[0]["samples"], 1500);

    faces::write_frames(&frames, &[A], 20);
    let figures =
        daemon.json(&["bench", text(&frames), "--cameras", "2", "--fps", "5", "--seconds", "1"]).remove(0);
    let [rate, dropped, cpu] =
        ["frames_per_second", "dropped", "cpu_ms_per_frame"].map(|key| figures[key].as_f64().unwrap());
    assert!((rate - 10.0 * (1.0 - dropped)).abs() < 1e-6 && cpu > 0.0, "{figures}");
}

#[test]
fn a_command_starts_without_opencvs_codecs() {
    let listed = std::process::Command::new("ldd").arg(env!("CARGO_BIN_EXE_rlrc")).output().unwrap();
    let libraries = String::from_utf8(listed.stdout).unwrap();
    assert!(libraries.contains("opencv_core"), "{libraries}");
    assert!(!libraries.contains("opencv_imgcodecs") && !libraries.contains("opencv_videoio"), "{libraries}");
}
