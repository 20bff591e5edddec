//! Choosing a face, Detect and Compare, embeddings, and the order of candidates.

use futures_util::{StreamExt, stream};
use rlrc::folders;
use rlrc::proto::{CompareRequest, FaceChoice, Image};

use crate::people::photo_file;
use crate::support::daemon::rows;
use crate::support::faces::{self, A, B, C, D, PROBE};
use crate::support::{Daemon, shared, text};

#[tokio::test]
async fn any_one_face_of_a_group_can_be_enrolled() {
    let daemon = Daemon::start();
    let group = daemon.path("group.jpg");
    std::fs::write(&group, faces::scene(&[(A, 1, 40, 160), (B, 1, 260, 160), (C, 1, 480, 160)])).unwrap();
    let group = text(&group);
    let refused = rows(&daemon.run(&["enroll", "a", group, "--json"])).remove(0);
    let detected = daemon.json(&["detect", group]).remove(0);
    let boxes = refused["faces"].as_array().unwrap();
    assert!(
        boxes.len() == 3 && detected["faces"].as_array().unwrap().iter().map(|face| &face["box"]).eq(boxes)
    );

    let leftmost = boxes.iter().position(|at| at["x"].as_i64().unwrap() < 200).unwrap();
    daemon.json(&["enroll", "a", group, "--face", &leftmost.to_string()]);
    daemon.json(&["enroll", "c", group, "--face", "460,140,140,160"]);
    for missing in ["3", "0,0,50,50"] {
        assert!(daemon.refusal(&["enroll", "b", group, "--face", missing]).contains("chosen face is not in"));
    }
    for (person, name) in [(A, "a"), (B, ""), (C, "c")] {
        assert_eq!(daemon.identify(faces::photo(person, 1)).await.unwrap()[0].subject, name);
    }
}

#[tokio::test]
async fn compare_needs_nobody_enrolled_and_only_an_admin_gets_embeddings() {
    let daemon = Daemon::start();
    let [a, a2, b] = [(A, 1), (A, 2), (B, 1)].map(|(person, photo)| photo_file(&daemon, person, photo));
    let same = daemon.json(&["compare", &a, &a2]).remove(0);
    assert_eq!(same["score"], daemon.json(&["compare", &a2, &a])[0]["score"]);
    assert!(daemon.refusal(&["compare", &a, &b]).contains("do not match"));
    std::fs::write(daemon.path("empty.jpg"), faces::scene(&[])).unwrap();
    assert!(
        daemon.refusal(&["compare", &a, text(&daemon.path("empty.jpg"))]).contains("second picture, no face")
    );

    daemon.enroll("a", A).await;
    let viewer = daemon.create_token("v", &["--role", "viewer"]);
    for command in [&["detect", &a][..], &["identify", &a], &["verify", "a", &a], &["compare", &a, &a2]] {
        assert!(daemon.json(command)[0]["faces"][0]["embedding"].is_null());
        let asking = [command, &["--embeddings"]].concat();
        let face = daemon.json(&asking)[0]["faces"][0].clone();
        let squares = face["embedding"].as_array().unwrap().iter().map(|x| x.as_f64().unwrap().powi(2));
        assert!((squares.sum::<f64>() - 1.0).abs() < 1e-3);
        assert!(
            daemon.refusal(&[&asking[..], &["--json", "--token", &viewer]].concat()).contains("viewer role")
        );
    }
}

#[tokio::test]
async fn candidates_after_the_first_come_by_falling_score() {
    let daemon = Daemon::start();
    for (place, person) in [A, B, C, D].into_iter().enumerate() {
        let photos = (1..=1 + place as u32).map(|photo| faces::photo(person, photo)).collect();
        daemon.try_enroll(&person.to_string(), photos).await.unwrap();
    }
    for (person, photo) in
        [A, B, C, D].into_iter().flat_map(|person| (PROBE..=10).map(move |photo| (person, photo)))
    {
        let face = daemon.identify(faces::photo(person, photo)).await.unwrap().remove(0);
        assert!(face.candidates.len() == 4 && face.candidates[1..].is_sorted_by(|a, b| a.score >= b.score));
        assert!(face.subject.is_empty() || face.subject_id == face.candidates[0].subject_id);
    }
}

#[tokio::test]
#[ignore = "needs ../shared"]
async fn compare_keeps_the_stranger_rate_on_lfw() {
    let daemon = Daemon::with(&["--stranger-rate", "0.01"]);
    let people = folders::people(&shared("data/lfw/enroll")).unwrap();
    let photos = Vec::from_iter(people.iter().map(|person| folders::files(&person.folder).unwrap()));
    let strangers = folders::files(&shared("data/lfw/strangers")).unwrap();
    let client = daemon.client();
    let accepted = async |pairs: Vec<[&std::path::PathBuf; 2]>| {
        let calls = stream::iter(pairs).map(async |pair| {
            let [first, second] = pair.map(|file| Some(Image::encoded(std::fs::read(file).unwrap())));
            let request =
                CompareRequest { first, second, face: FaceChoice::Center.into(), ..Default::default() };
            client.recognition().compare(request).await.is_ok_and(|response| response.get_ref().accepted)
        });
        calls.buffered(4).filter(|&accepted| std::future::ready(accepted)).count().await
    };
    let same = accepted(photos.iter().map(|own| [&own[0], &own[1]]).collect()).await;
    let others = accepted(
        photos.iter().cycle().zip(&strangers).take(600).map(|(own, stranger)| [&own[0], stranger]).collect(),
    )
    .await;
    println!("accepted {same} of {} true pairs, and {others} of 600 pairs with a stranger", photos.len());
    // At a rate of 1%, more than 12 in 600 would come by chance less than one time in a hundred.
    assert!(same * 10 >= photos.len() * 9 && others <= 12);
}
