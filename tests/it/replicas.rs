//! Several daemons on one PostgreSQL.

use futures_util::future::join_all;
use rlrc::proto::CreateSubjectRequest;
use sqlx::Connection;
use tonic::Code;

use crate::rig::relay::Relay;
use crate::support::faces::{self, A, B, C};
use crate::support::postgres::Postgres;
use crate::support::{Camera, Daemon, assert_refused, eventually};

/// Two replicas that start at the same moment, each with a data folder of its own.
pub fn replicas(server: &Postgres, flags: &[&str]) -> [Daemon; 2] {
    let mut pair = std::thread::scope(|scope| {
        [(); 2].map(|()| scope.spawn(|| server.daemon(flags))).map(|start| start.join().unwrap())
    });
    // Only one of them made the admin token.
    pair.sort_by_key(|daemon| daemon.token.is_empty());
    assert!(!pair[0].token.is_empty() && pair[1].token.is_empty());
    pair[1].token = pair[0].token.clone();
    pair
}

async fn until_named(daemon: &Daemon, person: u32, name: &str) {
    eventually("the change arrives", async || (daemon.name_of(person).await == name).then_some(())).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn changes_through_one_replica_reach_the_other() {
    let server = Postgres::start();
    let [first, second] = replicas(&server, &[]);
    let token = first.create_token("door", &["--role", "camera"]);
    first.enroll("a", A).await;
    until_named(&second, A, "a").await;
    let mut camera = Camera::open(&second.client_as(&token), "door").await;
    assert_eq!(camera.watch(&[A]).await, ["a"]);

    first.json(&["subjects", "delete", "a"]);
    until_named(&second, A, "").await;
    assert_eq!(camera.watch(&[A]).await, [""]);
    first.json(&["tokens", "revoke", "door"]);
    assert_eq!(camera.ending().await.code(), Code::Unauthenticated);

    for round in 0..10 {
        let create = async |daemon: &Daemon| {
            let request = CreateSubjectRequest { subject: round.to_string(), ..Default::default() };
            daemon
                .client()
                .gallery()
                .create_subject(request)
                .await
                .map_or_else(|status| status.code(), |_| Code::Ok)
        };
        let codes = join_all([&first, &second].map(create)).await;
        assert!(codes.contains(&Code::Ok) && codes.contains(&Code::AlreadyExists), "{codes:?}");
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_change_whose_notice_is_lost_is_caught_up_with() {
    let server = Postgres::start();
    let daemon = server.daemon(&[]);
    daemon.enroll("a", A).await;
    assert_eq!(daemon.name_of(A).await, "a");
    // A deletion as another replica would commit it, but without the notice.
    let silent = "BEGIN; UPDATE site SET version = version + 1;
        INSERT INTO audit SELECT 1, 1, version, 'other', 'delete-subject', 'default', id, '' FROM site, subjects;
        DELETE FROM subjects; COMMIT";
    sqlx::raw_sql(silent)
        .execute(&mut sqlx::PgConnection::connect(&server.url()).await.unwrap())
        .await
        .unwrap();
    until_named(&daemon, A, "").await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn without_the_database_replicas_recognise_until_stale_and_then_recover() {
    let server = Postgres::start();
    let [tolerant, _] = replicas(&server, &[]);
    let mut strict = server.daemon(&["--max-staleness", "2s"]);
    strict.token = tolerant.token.clone();
    tolerant.enroll("a", A).await;
    until_named(&strict, A, "a").await;
    let mut camera = Camera::open(&strict.client(), "door").await;
    assert_eq!(camera.watch(&[A]).await, ["a"]);

    server.crash();
    assert_refused(tolerant.try_enroll("b", vec![faces::photo(B, 1)]).await, Code::Unavailable, "database");
    eventually("it turns unready", async || (strict.get("/readyz").await.0 == 503).then_some(())).await;
    assert!(tolerant.metric("rlrc_staleness_seconds").await.unwrap() > 1.0);
    assert_eq!((tolerant.name_of(A).await.as_str(), tolerant.get("/readyz").await.0), ("a", 200));
    assert_eq!(camera.watch(&[A]).await, [""]);
    assert_refused(strict.identify(faces::photo(A, 1)).await, Code::Unavailable, "may have missed");

    server.resume();
    eventually("it turns ready", async || (strict.get("/readyz").await.0 == 200).then_some(())).await;
    assert_eq!(camera.watch(&[A]).await, ["a"]);
    strict.enroll("c", C).await;
    strict.kill();
    until_named(&tolerant, C, "c").await;
    assert!(tolerant.subjects().await.iter().map(|subject| &subject.0).eq(["a", "c"]));
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn replicas_follow_a_failover_while_the_old_primary_still_answers() {
    let old = Postgres::start();
    let address = Relay::to(old.port);
    let url = old.url().replace(&old.port.to_string(), &address.port.to_string());
    let (writer, mut reader) = (Daemon::with(&["--database", &url]), Daemon::with(&["--database", &url]));
    reader.token = writer.token.clone();
    writer.enroll("a", A).await;
    until_named(&reader, A, "a").await;

    let new = old.standby();
    old.demote();
    let refused = async || {
        let request = CreateSubjectRequest { subject: "a".into(), ..Default::default() };
        let status = writer.client().gallery().create_subject(request).await.unwrap_err();
        (status.code() != Code::AlreadyExists).then_some(status)
    };
    assert_refused(Err::<(), _>(eventually("changes fail", refused).await), Code::Unavailable, "read-only");
    assert_eq!(writer.name_of(A).await, "a");

    new.promote();
    address.target.send_replace(new.port);
    eventually("a change succeeds", async || {
        writer.run(&["subjects", "delete", "a"]).status.success().then_some(())
    })
    .await;
    // This replica makes no change, so no error tells it that its server is out of date.
    until_named(&reader, A, "").await;

    let mut observer = sqlx::PgConnection::connect(&new.url()).await.unwrap();
    let both_listen = async || {
        let query = sqlx::query_scalar("SELECT COUNT(*) FROM pg_stat_activity WHERE query LIKE 'LISTEN%'");
        query.fetch_one(&mut observer).await.ok().filter(|&listeners: &i64| listeners == 2)
    };
    eventually("both replicas listen to the new primary", both_listen).await;
}
