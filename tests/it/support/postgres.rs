//! A PostgreSQL server of a test's own, on loopback.

use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use super::{Daemon, free_port};

/// PostgreSQL refuses to run as root, so root runs it as this user.
const NOBODY: u32 = 65534;

pub struct Postgres {
    folder: TempDir,
    pub port: u16,
}

impl Postgres {
    fn without_data() -> Self {
        let server = Self { folder: TempDir::new().unwrap(), port: free_port() };
        if is_root() {
            std::os::unix::fs::chown(server.folder.path(), Some(NOBODY), Some(NOBODY)).unwrap();
        }
        server
    }

    pub fn start() -> Self {
        let server = Self::without_data();
        assert!(server.tool(
            "initdb",
            &["--no-sync", "--auth=trust", "--username=rlrc", "--encoding=UTF8", "--no-locale"]
        ));
        server.resume();
        server
    }

    /// A read-only server that follows this one.
    pub fn standby(&self) -> Self {
        let standby = Self::without_data();
        let copy = [
            "--dbname",
            &self.url(),
            "--pgdata=data",
            "--write-recovery-conf",
            "--checkpoint=fast",
            "--no-sync",
        ];
        assert!(standby.tool("pg_basebackup", &copy));
        standby.resume();
        standby
    }

    /// Makes a standby the primary.
    pub fn promote(&self) {
        assert!(self.tool("pg_ctl", &["promote"]));
    }

    /// Makes it read-only, and leaves its connections open.
    pub fn demote(&self) {
        let setting = "ALTER SYSTEM SET default_transaction_read_only = on";
        assert!(self.tool("psql", &[&self.url(), "-c", setting, "-c", "SELECT pg_reload_conf()"]));
    }

    pub fn url(&self) -> String {
        format!("postgres://rlrc@127.0.0.1:{}/postgres", self.port)
    }

    /// A daemon that uses this server.
    pub fn daemon(&self, flags: &[&str]) -> Daemon {
        Daemon::with(&[&["--database", &self.url()], flags].concat())
    }

    /// Stops it as a crash would.
    pub fn crash(&self) {
        self.tool("pg_ctl", &["stop", "--mode=immediate"]);
    }

    pub fn resume(&self) {
        let options = format!("-p {} -c listen_addresses=127.0.0.1 -c unix_socket_directories=''", self.port);
        assert!(self.tool("pg_ctl", &["start", "--log=log", "-o", &options]));
    }

    fn tool(&self, name: &str, args: &[&str]) -> bool {
        let versions = std::fs::read_dir("/usr/lib/postgresql").expect("PostgreSQL is installed");
        let newest: PathBuf = versions.map(|entry| entry.unwrap().path()).max().unwrap();
        let mut command = Command::new(newest.join("bin").join(name));
        command.args(args).current_dir(self.folder.path()).env("PGDATA", self.folder.path().join("data"));
        if is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command.output().unwrap().status.success()
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.crash();
    }
}

fn is_root() -> bool {
    // SAFETY: `geteuid` takes nothing and cannot fail.
    unsafe { libc::geteuid() == 0 }
}

/// Makes two tests of each `async fn(Daemon)`: one on SQLite and one on PostgreSQL. Attributes before
/// a name go on the first.
macro_rules! on_both_databases {
    ($($(#[$attribute:meta])* $test:ident),+ $(,)?) => {$(
        mod $test {
            #[tokio::test]
            $(#[$attribute])*
            async fn sqlite() {
                super::$test(crate::support::Daemon::start()).await;
            }

            #[tokio::test]
            #[ignore = "needs PostgreSQL"]
            async fn postgres() {
                let server = crate::support::postgres::Postgres::start();
                super::$test(server.daemon(&[])).await;
            }
        }
    )+};
}
pub(crate) use on_both_databases;
