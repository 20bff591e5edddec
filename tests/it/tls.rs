//! Self-signed certificates as `openssl req -x509` makes them, and what a failed handshake says.

use std::path::Path;
use std::process::Command;
use std::time::{Duration, SystemTime};

use rlrc::tls::ServerTrust;
use tokio_rustls::rustls::client::danger::ServerCertVerifier;
use tokio_rustls::rustls::pki_types::UnixTime;

use crate::rig::certificate::SelfSigned;
use crate::rig::process::output_of;
use crate::rig::receiver::SECRET;
use crate::rig::{Process, project};
use crate::support::{Camera, Daemon, eventually, free_port};

impl SelfSigned {
    fn daemon(&self, flags: &[&str]) -> Daemon {
        Daemon::with(&[&["--tls-cert", &self.certificate, "--tls-key", &self.key], flags].concat())
    }
}

#[test]
fn the_recipe_in_the_manual_works_and_each_failure_names_its_cause() {
    let manual = std::fs::read_to_string(project("docs/security.md")).unwrap();
    let recipe = manual[manual.find("openssl req -x509 -").unwrap()..].split("\n    rlrc").next().unwrap();
    let own =
        SelfSigned::by_command(&recipe.replace("HOST", "localhost").replace("192.168.1.10", "127.0.0.1"));
    let (daemon, other) = (own.daemon(&[]), SelfSigned::new("-subj /CN=localhost"));
    let by_name = daemon.grpc.replace("127.0.0.1", "localhost");
    for server in [&daemon.grpc, &by_name] {
        daemon.json(&["subjects", "list", "--server", server, "--ca-cert", &own.certificate]);
    }

    let plain = Daemon::start();
    let (tls_to_plain, plain_to_tls) =
        (plain.grpc.replace("http", "https"), daemon.grpc.replace("https", "http"));
    for (flags, cause) in [
        (&[][..], "is not trusted: give it, or the authority that signed it, as --ca-cert"),
        (&["--ca-cert", &other.certificate], "is not trusted"),
        (&["--ca-cert", &own.key], "holds no PEM certificate"),
        (&["--server", &tls_to_plain], "does not speak TLS"),
        (&["--server", &plain_to_tls], "https://"),
    ] {
        let refusal = daemon.refusal(&[&["subjects", "list"], flags].concat());
        assert!(refusal.contains(cause) && !refusal.contains("running"), "{flags:?}: {refusal}");
    }
}

#[test]
fn a_trusted_certificate_must_still_name_the_host() {
    for (options, accepted) in [
        ("-subj /CN=localhost", true),
        ("-subj /CN=elsewhere", false),
        ("-subj /CN=elsewhere -addext subjectAltName=DNS:localhost", true),
        ("-subj /CN=localhost -addext subjectAltName=DNS:elsewhere", false),
    ] {
        let own = SelfSigned::new(options);
        let daemon = own.daemon(&[]);
        let server = daemon.grpc.replace("127.0.0.1", "localhost");
        let output = daemon.run(&["subjects", "list", "--server", &server, "--ca-cert", &own.certificate]);
        let complaint = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.success(), accepted, "{options}: {complaint}");
        assert!(
            accepted || complaint.contains("elsewhere") && complaint.contains("not localhost"),
            "{complaint}"
        );
    }
}

#[test]
fn a_trusted_certificate_must_be_within_its_dates_and_be_meant_for_a_server() {
    const DAY: u64 = 24 * 60 * 60;
    let verdict = |options: &str, days_from_now: i64| {
        let own = SelfSigned::new(&format!("-subj /CN=localhost -days 30 {options}"));
        let path = Path::new(&own.certificate);
        let shown = rlrc::tls::read_certificates(path).unwrap().remove(0);
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs();
        let time = UnixTime::since_unix_epoch(Duration::from_secs(
            now.strict_add_signed(days_from_now * DAY as i64),
        ));
        let trust = ServerTrust::new(Some(path)).unwrap();
        let outcome = trust.verify_server_cert(&shown, &[], &"localhost".try_into().unwrap(), &[], time);
        outcome.err().and_then(|error| rlrc::tls::explain(&error, "--ca-cert"))
    };
    assert_eq!(verdict("", 29), None);
    assert!(verdict("", 31).unwrap().contains("expired at 2"));
    assert!(verdict("", -1).unwrap().contains("not valid before 2"));
    assert!(verdict("-addext extendedKeyUsage=clientAuth", 1).unwrap().contains("not for servers"));
}

#[test]
fn mutual_tls_takes_a_self_signed_client_that_it_was_given() {
    let [server, client, namesake] =
        ["127.0.0.1", "door", "door"].map(|name| SelfSigned::new(&format!("-subj /CN={name}")));
    let daemon = server.daemon(&["--tls-client-ca", &client.certificate]);
    let list = ["subjects", "list", "--ca-cert", &server.certificate];
    let [as_client, as_namesake] = [&client, &namesake]
        .map(|own| [&list[..], &["--client-cert", &own.certificate, "--client-key", &own.key]].concat());
    daemon.json(&as_client);
    for (command, cause) in
        [(&list[..], "asks for a client certificate"), (&as_namesake, "does not trust the client")]
    {
        let refusal = daemon.refusal(command);
        assert!(refusal.contains(cause) && !refusal.contains("running"), "{refusal}");
    }
}

#[tokio::test]
async fn a_webhook_trusts_a_self_signed_receiver_only_when_told_to() {
    let (own, address) = (SelfSigned::new("-subj /CN=127.0.0.1"), format!("127.0.0.1:{}", free_port()));
    // This server prints what it is sent, for as long as its input stays open.
    let (input, _kept_open) = std::io::pipe().unwrap();
    let mut server = Command::new("openssl");
    server.args(["s_server", "-accept", &address, "-cert", &own.certificate, "-key", &own.key]);
    let mut receiver = Process::with_input(&mut server, input.into());
    receiver.line(&["ACCEPT"]).await;
    let flags = ["--webhook", &format!("https://{address}/"), "--webhook-secret", SECRET];

    let distrustful = Daemon::with(&flags);
    let _camera = Camera::open(&distrustful.client(), "door").await;
    eventually("TLS fails", async || distrustful.log().contains("as --webhook-ca-cert").then_some(())).await;
    assert!(!receiver.printed().contains("webhook-signature"));

    let trusting = Daemon::with(&[&flags[..], &["--webhook-ca-cert", &own.certificate]].concat());
    let _camera = Camera::open(&trusting.client(), "door").await;
    receiver.line(&["webhook-signature"]).await;
}

#[tokio::test]
async fn the_python_example_runs_from_anywhere_and_trusts_the_given_certificate() {
    let own = SelfSigned::new("-subj /CN=localhost -addext subjectAltName=IP:127.0.0.1");
    let daemon = own.daemon(&[]);
    std::fs::copy(project("examples/camera.py"), daemon.path("camera.py")).unwrap();
    crate::support::faces::write_frames(&daemon.path("frames"), &[crate::support::faces::A], 1);
    let mut example = Command::new(crate::support::provided("RLRC_TEST_PYTHON"));
    example.current_dir(daemon.path("")).args(["camera.py", "frames/0.jpg"]);
    example.envs([("RLRC_SERVER", &daemon.grpc), ("RLRC_TOKEN", &daemon.token)]);
    assert!(!example.output().unwrap().status.success());
    assert_eq!(output_of(example.env("RLRC_CA_CERT", &own.certificate)).trim(), "frame 0: ?");
}
