//! The roster: which replicas share a PostgreSQL database, and which of them has claimed each camera.
//!
//! Every statement commits by itself, so a replica that vanishes leaves no lock behind. They use a connection
//! of their own, so that no other work of the daemon can hold them up.

use std::time::Duration;

use sqlx::postgres::{PgArguments, PgConnectOptions, PgRow};
use sqlx::query::Query;
use sqlx::{ConnectOptions, PgConnection, Postgres, Row};
use url::Url;

use super::{Backend, Store, StoreError, within};

/// A connection that takes longer than this to answer is replaced.
const STATEMENT_TIMEOUT: Duration = Duration::from_secs(3);

/// One replica's access to the roster.
pub struct Roster {
    /// The replica's id, which is new at each start.
    pub id: i64,
    url: Url,
    connection: Option<PgConnection>,
}

/// A replica, as the roster has it.
pub struct Member {
    /// Its id.
    pub id: i64,
    /// Its machine's name.
    pub host: String,
    /// How many times it has reported.
    pub beat: i64,
    /// What it last reported.
    pub report: String,
    /// The cameras that it has claimed.
    pub cameras: Vec<String>,
}

impl Store {
    /// The roster, unless this daemon has its database to itself.
    pub fn roster(&self) -> Option<Roster> {
        let Backend::Postgres(server) = &self.backend else { return None };
        Some(Roster { id: rand::random(), url: server.url().clone(), connection: None })
    }
}

impl Roster {
    /// Shows that this replica is alive. One that has been struck off joins again, with no cameras.
    pub async fn beat(&mut self, host: &str, report: &str) -> Result<(), StoreError> {
        let upsert = "INSERT INTO replicas (id, host, beat, report) VALUES ($1, $2, 0, $3)
                      ON CONFLICT (id) DO UPDATE SET beat = replicas.beat + 1, report = $3";
        self.run(sqlx::query(upsert).bind(self.id).bind(host).bind(report)).await.map(drop)
    }

    /// Every replica, in order of id.
    pub async fn members(&mut self) -> Result<Vec<Member>, StoreError> {
        let query = "SELECT id, host, beat, report,
                     ARRAY(SELECT camera FROM camera_claims WHERE replica_id = replicas.id)
                     FROM replicas ORDER BY id";
        let member = |row: &PgRow| {
            Ok(Member {
                id: row.try_get(0)?,
                host: row.try_get(1)?,
                beat: row.try_get(2)?,
                report: row.try_get(3)?,
                cameras: row.try_get(4)?,
            })
        };
        Ok(self.run(sqlx::query(query)).await?.iter().map(member).collect::<sqlx::Result<_>>()?)
    }

    /// Removes a replica and its claims, unless it has reported again. Returns whether it did.
    pub async fn strike_off(&mut self, member: &Member) -> Result<bool, StoreError> {
        let delete = sqlx::query("DELETE FROM replicas WHERE id = $1 AND beat = $2 RETURNING id");
        Ok(!self.run(delete.bind(member.id).bind(member.beat)).await?.is_empty())
    }

    /// Claims those of `cameras` that no replica has, and returns them.
    pub async fn claim(&mut self, cameras: &[String]) -> Result<Vec<String>, StoreError> {
        let insert = "INSERT INTO camera_claims (camera, replica_id) SELECT unnest($1::text[]), $2
                      ON CONFLICT DO NOTHING RETURNING camera";
        let rows = self.run(sqlx::query(insert).bind(cameras).bind(self.id)).await?;
        Ok(rows.iter().map(|row| row.try_get(0)).collect::<sqlx::Result<_>>()?)
    }

    /// Gives up this replica's claims to `cameras`.
    pub async fn release(&mut self, cameras: &[String]) -> Result<(), StoreError> {
        let delete = sqlx::query("DELETE FROM camera_claims WHERE camera = ANY($1) AND replica_id = $2");
        self.run(delete.bind(cameras).bind(self.id)).await.map(drop)
    }

    /// Removes this replica and its claims.
    pub async fn leave(&mut self) -> Result<(), StoreError> {
        self.run(sqlx::query("DELETE FROM replicas WHERE id = $1").bind(self.id)).await.map(drop)
    }

    /// The connection is kept only if all goes well, so the next statement follows a failover.
    async fn run(&mut self, statement: Query<'_, Postgres, PgArguments>) -> Result<Vec<PgRow>, StoreError> {
        within(STATEMENT_TIMEOUT, async {
            let mut connection = match self.connection.take() {
                Some(connection) => connection,
                None => PgConnectOptions::from_url(&self.url)?.disable_statement_logging().connect().await?,
            };
            let rows = statement.fetch_all(&mut connection).await?;
            self.connection = Some(connection);
            Ok::<_, sqlx::Error>(rows)
        })
        .await
    }
}
