//! People as organisations have them: ids, namesakes, metadata, expiry, merging and export.

use std::time::{Duration, SystemTime};

use rlrc::proto::{self, CreateSubjectRequest, ListSubjectsRequest};
use serde_json::{Value, json};
use tonic::Code;

use crate::support::faces::{self, A, B, C};
use crate::support::postgres::on_both_databases;
use crate::support::{Camera, Daemon, assert_refused, eventually, text};

on_both_databases!(namesakes_are_told_apart_by_their_ids, a_merge_joins_one_person_and_refuses_two);

/// The path of a new file with a sample person's photo.
pub fn photo_file(daemon: &Daemon, person: u32, photo: u32) -> String {
    let path = daemon.path(&format!("{person}-{photo}.jpg"));
    std::fs::write(&path, faces::photo(person, photo)).unwrap();
    text(&path).to_owned()
}

fn enroll(daemon: &Daemon, person: u32, photos: &[u32], args: &[&str]) -> Value {
    let files = Vec::from_iter(photos.iter().map(|&photo| photo_file(daemon, person, photo)));
    let files = Vec::from_iter(files.iter().map(String::as_str));
    daemon.json(&[&["enroll"], args, &files].concat()).remove(0)
}

fn pass_a_camera(daemon: &Daemon, person: u32) {
    faces::write_frames(&daemon.path("frames"), &[person], 12);
    daemon.json(&["stream", text(&daemon.path("frames")), "--fps", "10"]);
}

fn holds(daemon: &Daemon, secret: &str) -> bool {
    let files = std::fs::read_dir(daemon.path("data"))
        .unwrap()
        .filter_map(|entry| std::fs::read(entry.ok()?.path()).ok());
    files.into_iter().any(|bytes| memchr::memmem::find(&bytes, secret.as_bytes()).is_some())
}

async fn create(daemon: &Daemon, name: &str, external_id: &str) -> Result<(), tonic::Status> {
    let request =
        CreateSubjectRequest { subject: name.into(), external_id: external_id.into(), ..Default::default() };
    daemon.client().gallery().create_subject(request).await.map(drop)
}

async fn namesakes_are_told_apart_by_their_ids(mut daemon: Daemon) {
    let first = enroll(
        &daemon,
        A,
        &[1, 2, 3],
        &["John Smith", "--external-id", "007", "--meta", "team=Sales", "--expires", "2999-01-01T00:00Z"],
    );
    let second = enroll(&daemon, B, &[1, 2, 3], &["John Smith", "--external-id", "7"]);
    let listed = daemon.json(&["subjects", "list"]);
    assert_eq!(listed[0]["metadata"], json!({ "team": "Sales" }));
    let backup = daemon.path("backup");
    daemon.json(&["backup", text(&backup)]);
    daemon.json(&["restore", "--replace", text(&backup)]);
    daemon.restart();
    assert_eq!(daemon.json(&["subjects", "list"]), listed);
    for (person, row) in [(A, &first), (B, &second)] {
        let found = daemon.json(&["identify", &photo_file(&daemon, person, faces::PROBE)]).remove(0);
        let face = &found["faces"][0];
        assert_eq!((&face["subject_id"], &face["external_id"]), (&row["subject_id"], &row["external_id"]));
    }

    let client = daemon.client();
    let mut events =
        client.events().watch_events(proto::WatchEventsRequest::default()).await.unwrap().into_inner();
    events.message().await.unwrap();
    assert_eq!(Camera::open(&client, "door").await.watch(&[A]).await, ["John Smith"]);
    let identified = loop {
        let event = events.message().await.unwrap().unwrap().event;
        if let Some(event) = event.filter(|event| event.kind() == proto::EventKind::Identified) {
            break event;
        }
    };
    assert!(identified.external_id == "007" && first["subject_id"] == identified.subject_id);

    let (photo, id) = (photo_file(&daemon, B, 4), second["subject_id"].to_string());
    for command in [
        &["subjects", "delete", "John Smith"][..],
        &["enroll", "John Smith", &photo],
        &["verify", "John Smith", &photo],
    ] {
        let refusal = daemon.refusal(command);
        assert!(
            refusal.contains("\"007\"") && refusal.contains(&format!("id {id} (external id \"7\")")),
            "{refusal}"
        );
    }
    assert!(daemon.refusal(&["enroll", "Ann", &photo, "--external-id", "7"]).contains("not of one person"));
    assert!(daemon.refusal(&["enroll", "--by", "id", "999", &photo]).contains("no subject with the id"));
    assert!(
        daemon
            .refusal(&["enroll", "--by", "external-id", "8", &photo])
            .contains("no subject with the external id")
    );
    assert_refused(create(&daemon, "Ann", "7").await, Code::AlreadyExists, "external id");
    assert!(
        daemon
            .refusal(&["subjects", "set", "--by", "id", &id, "--external-id", ""])
            .contains("already a subject")
    );

    daemon.json(&["enroll", "--by", "id", &id, &photo]);
    daemon.json(&["subjects", "delete", "--by", "external-id", "007"]);
    assert_eq!(daemon.subjects().await, [("John Smith".to_owned(), 4)]);
}

#[tokio::test]
async fn a_name_that_only_looks_new_is_caught() {
    let daemon = Daemon::start();
    create(&daemon, "Ann Lee", "").await.unwrap();
    create(&daemon, "Bo", "").await.unwrap();
    for name in ["ann lee", "Ann  Lee", "AnnLee", "Ann\u{a0}Lee", "Ann Lee\u{200b}", "\u{feff}Ann L\u{ad}ee"]
    {
        assert_refused(create(&daemon, name, "").await, Code::AlreadyExists, "\"Ann Lee\"");
        assert_refused(
            daemon.try_enroll(name, vec![faces::photo(A, 1)]).await,
            Code::AlreadyExists,
            "differs",
        );
        assert!(daemon.refusal(&["subjects", "rename", "Bo", name]).contains("differs"));
    }
    daemon.json(&["subjects", "rename", "Ann Lee", "ANN LEE"]);
    create(&daemon, "Ánn Lee", "").await.unwrap();
}

#[tokio::test]
async fn search_and_order_follow_peoples_habits() {
    let daemon = Daemon::start();
    let people = [
        ("sanchez angel", "Ángel Sánchez"),
        ("anne marie", "Anne-Marie"),
        ("bob", "bob"),
        ("lukasz", "Łukasz"),
        ("o'brien", "O’Brien"),
        ("soren", "Søren"),
        ("weiss", "Weiß"),
        ("yilmaz", "Yılmaz"),
        ("李", "李雷"),
    ];
    for (_, name) in people.iter().rev() {
        create(&daemon, name, "").await.unwrap();
    }
    let (mut request, mut listed) = (ListSubjectsRequest { page_size: 2, ..Default::default() }, Vec::new());
    while listed.is_empty() || !request.page_token.is_empty() {
        let page = daemon.client().gallery().list_subjects(request.clone()).await.unwrap().into_inner();
        listed.extend(page.subjects.into_iter().map(|subject| subject.name));
        request.page_token = page.next_page_token;
    }
    assert_eq!(listed, people.map(|(_, name)| name));
    for (search, name) in people {
        assert!(
            daemon.json(&["subjects", "list", "--search", search]).iter().map(|row| &row["name"]).eq([name]),
            "{search}"
        );
    }
}

#[tokio::test]
async fn an_expired_person_is_erased_from_the_disk() {
    let daemon = Daemon::start();
    enroll(
        &daemon,
        A,
        &[1, 2],
        &["Visitor Vee", "--external-id", "badge-4711", "--meta", "host=Hosting Henry"],
    );
    enroll(&daemon, B, &[1], &["Stays", "--expires", "1h"]);
    let secrets = ["Visitor Vee", "badge-4711", "Hosting Henry"];
    assert!(secrets.iter().all(|secret| holds(&daemon, secret)));
    assert!(
        daemon.refusal(&["subjects", "set", "Stays", "--expires", "2001-01-01"]).contains("in the future")
    );
    assert!(
        daemon
            .refusal(&["subjects", "set", "Stays", "--meta", &format!("a={}", "x".repeat(5_000))])
            .contains("metadata")
    );
    assert!(daemon.json(&["subjects", "set", "Stays", "--never-expire"])[0]["expires"].is_null());

    daemon.json(&["subjects", "set", "Visitor Vee", "--expires", "2s"]);
    eventually("they are erased", async || (daemon.subjects().await.len() == 1).then_some(())).await;
    assert_eq!(daemon.name_of(A).await, "");
    assert!(!secrets.iter().any(|secret| holds(&daemon, secret)));
    let entry = daemon.json(&["audit"]).remove(0);
    assert!(entry["actor"] == "expiry" && entry["action"] == "delete-subject", "{entry}");
}

#[tokio::test]
async fn an_expired_token_opens_nothing_and_its_stream_ends() {
    let daemon = Daemon::start();
    daemon.create_token("deputy", &["--role", "admin", "--expires", "1h"]);
    assert!(daemon.refusal(&["tokens", "revoke", "admin"]).contains("never expires"));

    let expire_time = Some((SystemTime::now() + Duration::from_secs(5)).into());
    let token = proto::Token {
        name: "door".into(),
        role: proto::Role::Camera.into(),
        expire_time,
        ..Default::default()
    };
    let created =
        daemon.client().access().create_token(proto::CreateTokenRequest { token: Some(token) }).await;
    let client = daemon.client_as(&created.unwrap().into_inner().secret);
    let mut camera = Camera::open(&client, "door").await;
    assert!(camera.show(faces::scene(&[])).await.error.is_none());
    assert_eq!(camera.ending().await.code(), Code::Unauthenticated);
    assert_refused(
        client.recognition().detect(proto::DetectRequest::default()).await,
        Code::Unauthenticated,
        "expired",
    );
}

async fn a_merge_joins_one_person_and_refuses_two(daemon: Daemon) {
    let kept = enroll(&daemon, A, &[1, 2], &["Ann", "--meta", "team=Sales"]);
    enroll(
        &daemon,
        A,
        &[2, 3, 4],
        &["A. Lee", "--force", "--external-id", "12", "--meta", "team=Old", "--meta", "floor=2"],
    );
    enroll(&daemon, C, &[1, 2], &["Cy"]);
    pass_a_camera(&daemon, C);
    assert!(daemon.refusal(&["subjects", "merge", "Cy", "Ann"]).contains("--force"));
    assert!(daemon.refusal(&["subjects", "merge", "Ann", "Ann"]).contains("itself"));

    let merged = daemon.json(&["subjects", "merge", "A. Lee", "Ann"]).remove(0);
    assert!(merged["id"] == kept["subject_id"] && merged["external_id"] == "12", "{merged}");
    assert_eq!(merged["metadata"], json!({ "team": "Sales", "floor": "2" }));
    assert_eq!(daemon.subjects().await, [("Ann".to_owned(), 4), ("Cy".to_owned(), 2)]);
    assert_eq!(daemon.name_of(A).await, "Ann");
    assert_eq!(daemon.json(&["subjects", "show", "--by", "external-id", "12"]), [merged]);

    daemon.json(&["subjects", "merge", "Cy", "Ann", "--force"]);
    assert_eq!(daemon.json(&["history", "--by", "external-id", "--subject", "12"]).len(), 1);
}

#[tokio::test]
async fn an_export_holds_all_of_one_person_and_nothing_of_another() {
    let daemon = Daemon::start();
    enroll(&daemon, A, &[1, 2, 3], &["Ann", "--external-id", "007", "--meta", "team=Sales"]);
    enroll(&daemon, B, &[1], &["Someone Else"]);
    pass_a_camera(&daemon, A);
    let folder = daemon.path("export");
    daemon.json(&["subjects", "export", "Ann", text(&folder)]);
    let written = std::fs::read_to_string(folder.join("person.json")).unwrap();
    let person: Value = serde_json::from_str(&written).unwrap();
    assert!(
        person["external_id"] == "007"
            && person["metadata"]["team"] == "Sales"
            && !written.contains("Someone")
    );
    assert!(folder.join(person["visits"][0]["file"].as_str().unwrap()).exists());
    assert_eq!(person["changes"][0]["action"], "enroll");
    assert_eq!(person["samples"].as_array().unwrap().len(), 3);
    for sample in person["samples"].as_array().unwrap() {
        let picture = std::fs::read(folder.join(sample["file"].as_str().unwrap())).unwrap();
        assert!(picture.starts_with(b"\xff\xd8") && sample["embedding"][0].is_f64());
        assert_eq!(daemon.identify(picture).await.unwrap()[0].subject, "Ann");
    }
    assert!(daemon.refusal(&["subjects", "export", "Someone Else", text(&folder)]).contains("not empty"));
}
