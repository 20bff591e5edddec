//! Tokens, roles, TLS, and what never leaks.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use prost_reflect::DescriptorPool;
use rlrc::client::Client;
use rlrc::proto::{
    self, Delivery, IdentifyRequest, Image, ListSubjectsRequest, StreamSetup, WatchEventsRequest,
};
use tonic::transport::{Channel, Endpoint};
use tonic::{Code, Request};

use crate::support::camera::setup;
use crate::support::daemon::http_client;
use crate::support::faces::{self, A, PROBE};
use crate::support::{Camera, Daemon, assert_refused, text};

/// Who may call each method, besides an admin of the whole site. A new method fails the test
/// until it is listed.
fn allowed(method: &str) -> &'static [&'static str] {
    match method {
        "Recognize" => &["camera", "gallery admin"],
        "Identify" | "Detect" | "Compare" => &["camera", "viewer", "gallery admin"],
        "Verify" | "ListGalleries" | "GetSubject" | "ListSubjects" | "ListSamples" | "ListCorrections"
        | "WatchEvents" | "ListCameras" | "GetUsage" | "ListSightings" | "ListVisits" | "SearchVisits"
        | "ListStrangers" | "DescribeHistory" | "ListAttendance" | "GetRetention" | "CreateSession"
        | "DeleteSession" | "ListEvents" => &["viewer", "gallery admin"],
        "UpdateSubject" | "MergeSubjects" | "ExportSubject" | "RefitGallery" | "CreateSubject"
        | "RenameSubject" | "DeleteSubject" | "Enroll" | "DeleteSample" | "EnrollSightings"
        | "RejectSighting" | "NameVisits" | "DeleteVisits" | "SetRetention" | "UndoCorrection"
        | "SetStrangerRate" => &["gallery admin"],
        "CreateGallery" | "DeleteGallery" | "CreateToken" | "ListTokens" | "RevokeToken"
        | "ListAuditEntries" | "Backup" | "Restore" => &[],
        "AddCamera" | "ListManagedCameras" | "UpdateCamera" | "RemoveCamera" | "TestCamera" => &[],
        other => panic!("say who may call {other}"),
    }
}

/// The code that an empty request gets over gRPC.
async fn grpc_code(channel: &Channel, path: &str, token: Option<&str>) -> Code {
    let mut request = Request::new(tokio_stream::once(()));
    if let Some(token) = token {
        request.metadata_mut().insert("authorization", format!("Bearer {token}").parse().unwrap());
    }
    let mut grpc = tonic::client::Grpc::new(channel.clone());
    grpc.ready().await.unwrap();
    let response =
        grpc.streaming(request, path.parse().unwrap(), tonic_prost::ProstCodec::<(), ()>::default());
    let first = async { response.await?.into_inner().message().await }.await;
    first.err().map_or(Code::Ok, |status| status.code())
}

async fn http_status(daemon: &Daemon, path: &str, token: Option<&str>) -> u16 {
    let request = http_client().post(format!("{}/api{path}", daemon.http));
    let request = token.into_iter().fold(request, |request, token| request.bearer_auth(token));
    request.header("content-type", "application/json").body("{}").send().await.unwrap().status().as_u16()
}

#[tokio::test]
async fn every_method_is_closed_to_all_but_its_roles() {
    let daemon = Daemon::start();
    let tokens = [
        ("camera", daemon.create_token("c", &["--role", "camera"])),
        ("viewer", daemon.create_token("v", &["--role", "viewer"])),
        ("gallery admin", daemon.create_token("g", &["--role", "admin", "--gallery", "default"])),
        ("admin", daemon.token.clone()),
    ];
    let channel = Endpoint::from_shared(daemon.grpc.clone()).unwrap().connect().await.unwrap();
    let descriptors = DescriptorPool::decode(proto::DESCRIPTORS).unwrap();
    let methods =
        Vec::from_iter(descriptors.services().flat_map(|service| Vec::from_iter(service.methods())));
    assert!(methods.len() >= 29);
    for method in methods {
        let path = format!("/{}/{}", method.parent_service().full_name(), method.name());
        for token in [None, Some("rlrc_wrong"), Some("")] {
            assert_eq!(grpc_code(&channel, &path, token).await, Code::Unauthenticated, "{path}");
            assert_eq!(http_status(&daemon, &path, token).await, 401, "{path}");
        }
        for (role, token) in &tokens {
            let denied = *role != "admin" && !allowed(method.name()).contains(role);
            let code = grpc_code(&channel, &path, Some(token)).await;
            assert!(
                !matches!(code, Code::Unauthenticated | Code::Unimplemented | Code::Internal),
                "{path}: {code}"
            );
            assert_eq!(code == Code::PermissionDenied, denied, "{path} as {role}: {code}");
            let status = http_status(&daemon, &path, Some(token)).await;
            if method.is_client_streaming() {
                assert_eq!(status, 501, "{path}");
            } else {
                assert_eq!(status == 403, denied, "{path} as {role}: {status}");
            }
        }
    }
    assert_eq!(grpc_code(&channel, "/rlrc.v1.GalleryService/Future", None).await, Code::Unauthenticated);
    assert_eq!(grpc_code(&channel, "/grpc.health.v1.Health/Check", None).await, Code::Ok);
    for open in ["/metrics", "/healthz", "/readyz", "/"] {
        assert_eq!(daemon.get(open).await.0, 200, "{open}");
    }
    for other in [
        "/api",
        "/api/rlrc.v1.GalleryService/ListSubjects",
        "/rlrc.v1.GalleryService/ListSubjects",
        "/admin.token",
    ] {
        assert!(daemon.get(other).await.0 >= 400, "{other}");
    }
}

#[tokio::test]
async fn a_camera_token_is_bound_to_its_ids_and_sees_no_candidates() {
    let daemon = Daemon::start();
    daemon.enroll("a", A).await;
    let client = daemon.client_as(&daemon.create_token("door", &["--role", "camera", "--camera", "door"]));
    assert_eq!(Camera::open(&client, "door").await.watch(&[A]).await, ["a"]);
    assert_eq!(Camera::open(&client, "yard").await.ending().await.code(), Code::PermissionDenied);

    let request =
        IdentifyRequest { image: Some(Image::encoded(faces::photo(A, PROBE))), ..Default::default() };
    let answer = client.recognition().identify(request).await.unwrap().into_inner();
    assert!(
        answer.faces[0].subject == "a" && answer.faces[0].candidates.is_empty() && answer.threshold == 0.0
    );
}

#[tokio::test]
async fn a_token_limited_to_a_gallery_sees_nothing_of_the_others() {
    let daemon = Daemon::start();
    daemon.json(&["gallery", "create", "shop"]);
    let token = daemon.create_token("shop", &["--role", "admin", "--gallery", "shop"]);
    let client = daemon.client_as(&token);
    assert_refused(
        client.gallery().list_subjects(ListSubjectsRequest::default()).await,
        Code::PermissionDenied,
        "shop",
    );
    assert_eq!(daemon.json(&["gallery", "list", "--token", &token]).len(), 1);

    let mut events = client.events().watch_events(WatchEventsRequest::default()).await.unwrap().into_inner();
    events.message().await.unwrap();
    let mut other = Camera::open(&daemon.client(), "door").await;
    other.show(faces::scene(&[])).await;
    let namesake = StreamSetup { gallery: "shop".into(), ..setup("door", Delivery::Live) };
    Camera::with(&client, namesake).await.unwrap().show(faces::scene(&[])).await;
    assert_eq!(events.message().await.unwrap().unwrap().event.unwrap().gallery, "shop");
    assert!(other.show(faces::scene(&[])).await.error.is_none());
    let cameras =
        client.events().list_cameras(proto::ListCamerasRequest::default()).await.unwrap().into_inner();
    assert!(cameras.cameras.iter().map(|camera| &*camera.gallery).eq(["shop"]));
}

#[tokio::test]
async fn revoking_a_token_ends_its_open_streams() {
    let mut daemon = Daemon::start();
    let client = daemon.client_as(&daemon.create_token("second", &["--role", "admin"]));
    let mut camera = Camera::open(&client, "door").await;
    camera.show(faces::scene(&[])).await;
    let mut events = client.events().watch_events(WatchEventsRequest::default()).await.unwrap().into_inner();
    events.message().await.unwrap();

    daemon.json(&["tokens", "revoke", "second"]);
    assert_eq!(camera.ending().await.code(), Code::Unauthenticated);
    assert_refused(events.message().await, Code::Unauthenticated, "revoked");
    assert!(daemon.refusal(&["tokens", "revoke", "admin"]).contains("only admin token"));

    let old = daemon.token.clone();
    daemon.flags.push("--reset-admin-token".into());
    daemon.restart();
    assert!(daemon.refusal(&["subjects", "list", "--token", &old]).contains("not valid"));
    assert_eq!(daemon.json(&["tokens", "list"]).len(), 1);
}

#[tokio::test]
async fn names_and_secrets_stay_out_of_logs_metrics_and_the_audit_log() {
    const NAME: &str = "Zebedee";
    let daemon = Daemon::with(&["--log-level", "debug"]);
    let secret = daemon.create_token("helper", &["--role", "admin"]);
    daemon.enroll(NAME, A).await;
    let id = daemon.json(&["subjects", "list"])[0]["id"].clone();
    faces::write_frames(&daemon.path(NAME), &[A], 10);
    assert_eq!(daemon.json(&["stream", text(&daemon.path(NAME))])[9]["faces"][0]["subject"], NAME);
    daemon.refusal(&["subjects", "rename", "Zebedee the absent", NAME]);
    let metrics = daemon.get("/metrics").await.1;
    daemon.json(&["subjects", "delete", NAME, "--token", &secret]);

    let audit = daemon.json(&["audit"]);
    let summary =
        Vec::from_iter(audit.iter().map(|entry| ["actor", "action"].map(|key| entry[key].as_str().unwrap())));
    assert_eq!(summary[..3], [["helper", "delete-subject"], ["admin", "enroll"], ["admin", "create-token"]]);
    assert!(audit[0]["subject_id"] == id && audit[1]["subject_id"] == id);
    for output in [daemon.log(), metrics.clone(), format!("{audit:?}")] {
        assert!(![NAME, &secret, &daemon.token].iter().any(|private| output.contains(private)), "{output}");
    }
    let mut series = metrics.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    assert!(series.all(|line| line.starts_with("rlrc_") || line.starts_with("process_")));

    assert_eq!(daemon.path("data").metadata().unwrap().permissions().mode() & 0o777, 0o700);
    for file in daemon.path("data").read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600, "{file:?}");
        assert!(!String::from_utf8_lossy(&std::fs::read(file).unwrap()).contains(&secret));
    }
}

#[test]
fn listening_beyond_loopback_needs_tls_or_a_proxy() {
    for flag in ["--listen", "--http"] {
        let refusal = Daemon::try_with(&[flag, "0.0.0.0:0"]).err().unwrap();
        assert!(refusal.contains("--tls-cert") && refusal.contains("--behind-tls-proxy"), "{refusal}");
    }
}

/// Makes `NAME.pem` and `NAME.key`: an authority, or a certificate for 127.0.0.1 that `ca` signs.
fn certificate(folder: &Path, name: &str, ca: Option<&str>) {
    let mut line = format!(
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name} -keyout {name}.key -out {name}.pem"
    );
    if let Some(ca) = ca {
        line += &format!(
            " -CA {ca}.pem -CAkey {ca}.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
        );
    }
    assert!(
        Command::new("openssl").args(line.split(' ')).current_dir(folder).output().unwrap().status.success()
    );
}

#[tokio::test]
async fn mutual_tls_admits_only_clients_that_its_authority_signed() {
    let folder = tempfile::tempdir().unwrap();
    for (name, ca) in [
        ("ca", None),
        ("rogue-ca", None),
        ("server", Some("ca")),
        ("client", Some("ca")),
        ("rogue", Some("rogue-ca")),
    ] {
        certificate(folder.path(), name, ca);
    }
    let file = |name: &str| text(&folder.path().join(name)).to_owned();
    let identity = ["--tls-cert", &file("server.pem"), "--tls-key", &file("server.key")].map(str::to_owned);
    let identity = identity.each_ref().map(String::as_str);
    let list = |daemon: &Daemon, ca: &str, client: Option<&str>| {
        let mut command = daemon.command(&["subjects", "list", "--ca-cert", &file(ca)]);
        for name in client.iter() {
            command.args([
                "--client-cert",
                &file(&format!("{name}.pem")),
                "--client-key",
                &file(&format!("{name}.key")),
            ]);
        }
        command.output().unwrap().status.success()
    };

    let one_way = Daemon::with(&identity);
    assert!(list(&one_way, "ca.pem", None) && !list(&one_way, "rogue-ca.pem", None));
    let plain =
        Client::new(&one_way.grpc.replace("https", "http"), &one_way.token, Default::default()).unwrap();
    assert!(plain.gallery().list_subjects(ListSubjectsRequest::default()).await.is_err());

    let mutual = Daemon::with(&[&identity[..], &["--tls-client-ca", &file("ca.pem")]].concat());
    assert!(list(&mutual, "ca.pem", Some("client")));
    assert!(!list(&mutual, "ca.pem", None) && !list(&mutual, "ca.pem", Some("rogue")));

    // The HTTP address is no way round it, and still answers probes.
    let pem = |name: String| std::fs::read(file(&name)).unwrap();
    for (daemon, name, api, probe) in [
        (&one_way, None, Some(200), Some(200)),
        (&mutual, Some("client"), Some(200), Some(200)),
        (&mutual, None, Some(401), Some(200)),
        (&mutual, Some("rogue"), None, None),
    ] {
        let ca = reqwest::Certificate::from_pem(&pem("ca.pem".into())).unwrap();
        let mut builder = reqwest::Client::builder().no_proxy().tls_certs_only([ca]);
        if let Some(name) = name {
            let both = [pem(format!("{name}.pem")), pem(format!("{name}.key"))].concat();
            builder = builder.identity(reqwest::Identity::from_pem(&both).unwrap());
        }
        let client = builder.build().unwrap();
        let call = client.post(format!("{}/api/rlrc.v1.GalleryService/ListSubjects", daemon.http));
        let call = call.bearer_auth(&daemon.token).header("content-type", "application/json").body("{}");
        for (request, status) in [(call, api), (client.get(format!("{}/readyz", daemon.http)), probe)] {
            assert_eq!(request.send().await.ok().map(|reply| reply.status().as_u16()), status, "{name:?}");
        }
    }
    assert!(Daemon::try_with(&identity[..2]).err().unwrap().contains("--tls-key"));
}
