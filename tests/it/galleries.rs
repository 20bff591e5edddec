//! Admin calls, on both databases.

use rlrc::proto::{
    CreateGalleryRequest, CreateSubjectRequest, DeleteGalleryRequest, DeleteSampleRequest,
    DeleteSubjectRequest, EnrollRequest, GetSubjectRequest, ListSubjectsRequest, Outcome,
    RenameSubjectRequest,
};
use tonic::{Code, Request};

use crate::support::faces::{self, A, B, C, PROBE};
use crate::support::postgres::on_both_databases;
use crate::support::{Daemon, assert_refused, text};

on_both_databases!(
    a_bad_call_names_its_cause_and_changes_nothing,
    any_name_is_plain_text,
    a_retried_call_changes_nothing_more,
    pages_list_every_subject_once,
    samples_are_listed_checked_and_deleted,
    galleries_are_separate_and_keep_their_features,
);

fn create(name: &str) -> CreateSubjectRequest {
    CreateSubjectRequest { subject: name.to_owned(), ..Default::default() }
}

fn delete(name: &str) -> DeleteSubjectRequest {
    DeleteSubjectRequest { subject: name.to_owned(), ..Default::default() }
}

fn rename(name: &str, new_name: &str) -> RenameSubjectRequest {
    RenameSubjectRequest { subject: name.to_owned(), new_name: new_name.to_owned(), ..Default::default() }
}

fn keyed<T>(key: &str, message: T) -> Request<T> {
    let mut request = Request::new(message);
    request.metadata_mut().insert("idempotency-key", key.parse().unwrap());
    request
}

async fn a_bad_call_names_its_cause_and_changes_nothing(daemon: Daemon) {
    use Code::{AlreadyExists, FailedPrecondition, InvalidArgument, NotFound, ResourceExhausted};
    let mut api = daemon.client().gallery();
    daemon.enroll("a", A).await;
    api.create_subject(create("b")).await.unwrap();
    let before = (daemon.subjects().await, daemon.json(&["audit"]));

    assert_refused(api.create_subject(create("a")).await, AlreadyExists, "already a subject \"a\"");
    assert_refused(api.create_subject(create(" ")).await, InvalidArgument, "empty");
    assert_refused(api.create_subject(create("a\0b")).await, InvalidArgument, "control character");
    assert_refused(api.create_subject(create(&"x".repeat(257))).await, InvalidArgument, "longer than 256");
    assert_refused(api.rename_subject(rename("a", "b")).await, AlreadyExists, "\"b\"");
    assert_refused(api.rename_subject(rename("z", "y")).await, NotFound, "no subject \"z\"");
    assert_refused(api.delete_subject(delete("z")).await, NotFound, "no subject \"z\"");
    let elsewhere = GetSubjectRequest { gallery: "other".into(), subject: "a".into(), ..Default::default() };
    assert_refused(api.get_subject(elsewhere).await, NotFound, "no gallery \"other\"");
    let sample_id = daemon.json(&["samples", "list", "a"])[0]["id"].as_i64().unwrap();
    let not_theirs = DeleteSampleRequest { subject: "b".into(), sample_id, ..Default::default() };
    assert_refused(api.delete_sample(not_theirs).await, NotFound, "no sample");
    let odd_page = ListSubjectsRequest { page_token: "!".into(), ..Default::default() };
    assert_refused(api.list_subjects(odd_page).await, InvalidArgument, "page token");
    let odd_features =
        CreateGalleryRequest { gallery: "g".into(), features: "wavelets".into(), ..Default::default() };
    assert_refused(api.create_gallery(odd_features).await, InvalidArgument, "wavelets");
    assert_refused(api.delete_gallery(DeleteGalleryRequest::default()).await, FailedPrecondition, "default");
    let odd_choice = EnrollRequest { subject: "c".into(), face: 99, ..Default::default() };
    assert_refused(api.enroll(odd_choice).await, InvalidArgument, "99");
    assert_refused(daemon.try_enroll("c", vec![]).await, InvalidArgument, "no images");
    assert_refused(daemon.try_enroll("c", vec![vec![0]; 129]).await, ResourceExhausted, "limit is 128");

    let two = faces::scene(&[(B, 1, 100, 100), (C, 1, 400, 100)]);
    let refused = daemon.try_enroll("c", vec![b"text".to_vec(), faces::scene(&[]), two]).await.unwrap();
    let outcomes = refused.verdicts.iter().map(|verdict| verdict.outcome());
    assert!(
        refused.subject.is_none()
            && outcomes.eq([Outcome::Unreadable, Outcome::NoFace, Outcome::SeveralFaces])
    );
    assert_eq!((daemon.subjects().await, daemon.json(&["audit"])), before);
}

async fn any_name_is_plain_text(mut daemon: Daemon) {
    let mut names =
        ["S\u{e1}nchez", "李雷", "[test]", "a/b", "O'Brien", "<b>", "%", "$1", "\"; DROP TABLE subjects; --"];
    names.sort_by_key(|name| (rlrc::name::folded(name), *name));
    for name in names {
        daemon.client().gallery().create_subject(create(name)).await.unwrap();
    }
    daemon.enroll("Sa\u{301}nchez", A).await;
    daemon.restart();
    assert!(daemon.json(&["subjects", "list"]).iter().map(|row| row["name"].as_str().unwrap()).eq(names));
    assert_eq!(daemon.name_of(A).await, "S\u{e1}nchez");
    assert_eq!(daemon.json(&["subjects", "list", "--search", "SANCH"]).len(), 1);
    assert_eq!(daemon.json(&["subjects", "list", "--search", "%"]).len(), 1);
    for name in names {
        let mut api = daemon.client().gallery();
        api.rename_subject(rename(name, &format!("{name}/..'"))).await.unwrap();
        api.delete_subject(delete(&format!("{name}/..'"))).await.unwrap();
    }
    assert_eq!(daemon.subjects().await, []);
}

async fn a_retried_call_changes_nothing_more(mut daemon: Daemon) {
    let photos = vec![faces::photo(A, 1), faces::photo(A, 1)];
    let (first, second) =
        tokio::join!(daemon.try_enroll("a", photos.clone()), daemon.try_enroll("a", photos));
    let verdicts = [first.unwrap().verdicts, second.unwrap().verdicts].concat();
    assert_eq!(verdicts.iter().filter(|verdict| verdict.outcome() == Outcome::AlreadyEnrolled).count(), 3);
    assert!(verdicts.iter().all(|verdict| verdict.sample_id == verdicts[0].sample_id));

    let mut api = daemon.client().gallery();
    for _ in 0..2 {
        api.create_subject(keyed("1", create("b"))).await.unwrap();
    }
    for _ in 0..2 {
        api.rename_subject(keyed("2", rename("b", "c"))).await.unwrap();
    }
    api.delete_subject(keyed("3", delete("c"))).await.unwrap();
    api.create_subject(create("c")).await.unwrap();
    daemon.restart();
    // The late retry must not delete the new person of that name.
    daemon.client().gallery().delete_subject(keyed("3", delete("c"))).await.unwrap();
    assert_eq!(daemon.subjects().await, [("a".to_owned(), 1), ("c".to_owned(), 0)]);
}

async fn pages_list_every_subject_once(mut daemon: Daemon) {
    // More than are loaded at a time.
    let names = Vec::from_iter((0..300).map(|number| format!("{number:03}")));
    let mut api = daemon.client().gallery();
    for name in names.iter().rev() {
        api.create_subject(create(name)).await.unwrap();
    }
    daemon.restart();
    let (mut request, mut listed) = (ListSubjectsRequest::default(), Vec::new());
    for pages_left in (0..6).rev() {
        let page = daemon.client().gallery().list_subjects(request.clone()).await.unwrap().into_inner();
        assert_eq!((page.total_size, page.next_page_token.is_empty()), (300, pages_left == 0));
        listed.extend(page.subjects.into_iter().map(|subject| subject.name));
        request.page_token = page.next_page_token;
    }
    assert_eq!(listed, names);
    assert_eq!(daemon.json(&["audit", "--limit", "20000"]).len(), 301);
}

async fn samples_are_listed_checked_and_deleted(daemon: Daemon) {
    daemon.enroll("a", A).await;
    daemon.enroll("b", B).await;
    let misfiled = daemon.path("b.jpg");
    std::fs::write(&misfiled, faces::photo(B, PROBE)).unwrap();
    assert!(daemon.refusal(&["enroll", "a", text(&misfiled)]).contains("another enrolled person, b"));
    daemon.json(&["enroll", "a", text(&misfiled), "--force"]);

    let mut samples = daemon.json(&["samples", "list", "a"]);
    let flagged = samples.pop().unwrap();
    assert!(flagged["fits_better"] == "b" && samples.iter().all(|sample| sample["fits_better"].is_null()));
    daemon.json(&["samples", "delete", "a", &flagged["id"].to_string()]);
    assert_eq!(daemon.json(&["samples", "list", "a"]), samples);
    assert_eq!(daemon.json(&["verify", "b", text(&misfiled)])[0]["accepted"], true);
    assert!(daemon.refusal(&["verify", "a", text(&misfiled)]).contains("do not match"));

    for sample in samples {
        daemon.json(&["samples", "delete", "a", &sample["id"].to_string()]);
    }
    assert_eq!([daemon.name_of(A).await, daemon.name_of(B).await], ["", "b"]);
}

async fn galleries_are_separate_and_keep_their_features(mut daemon: Daemon) {
    daemon.json(&["gallery", "create", "lab", "--features", "pixels"]);
    let in_lab = |daemon: &Daemon, command: &[&str], person, photo| {
        daemon
            .json(&[command, &[text(&faces::file(person, photo)), "--cropped", "--gallery", "lab"]].concat())
    };
    for (name, person) in [("a", A), ("b", B)] {
        (1..=3).for_each(|photo| _ = in_lab(&daemon, &["enroll", name], person, photo));
    }
    daemon.json(&["gallery", "refit", "lab"]);
    daemon.restart();
    assert_eq!(in_lab(&daemon, &["identify"], B, 2)[0]["faces"][0]["subject"], "b");
    assert_eq!(in_lab(&daemon, &["identify"], A, PROBE)[0]["faces"][0]["candidates"][0]["subject"], "a");
    assert!(in_lab(&daemon, &["identify"], C, PROBE)[0]["faces"][0]["subject"].is_null());
    assert_eq!(daemon.name_of(A).await, "");

    let crops = daemon.path("crops");
    std::fs::create_dir(&crops).unwrap();
    for (index, person) in [A, C, B].into_iter().enumerate() {
        std::fs::copy(faces::file(person, 1), crops.join(format!("{index}.pgm"))).unwrap();
    }
    let rows = daemon.json(&["stream", text(&crops), "--cropped", "--gallery", "lab"]);
    assert!(rows.iter().map(|row| row["faces"][0]["subject"].as_str()).eq([Some("a"), None, Some("b")]));

    assert!(daemon.refusal(&["gallery", "delete", "lab"]).contains("2 subjects"));
    daemon.json(&["gallery", "delete", "lab", "--force"]);
    assert_eq!(daemon.json(&["gallery", "list"]).len(), 1);
    assert!(!daemon.get("/metrics").await.1.contains("\"lab\""));
}
