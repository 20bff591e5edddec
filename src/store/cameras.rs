//! The queries on the cameras that the daemon runs itself.

use sqlx::Row;

use super::rows::Camera;
use super::{ANSWER_TIMEOUT, Reader, Store, StoreError, Writer, within};

impl Reader {
    /// Every managed camera.
    pub async fn cameras(&mut self) -> Result<Vec<Camera>, StoreError> {
        let query = "SELECT name, gallery_id, changed, source, settings FROM cameras ORDER BY name";
        self.all(sqlx::query(query), |row| {
            Ok(Camera {
                name: row.try_get(0)?,
                gallery_id: row.try_get(1)?,
                changed: row.try_get(2)?,
                source: row.try_get(3)?,
                settings: row.try_get(4)?,
            })
        })
        .await
    }
}

impl Writer {
    /// Gives a camera the settings of `row`, and erases the old ones. A new source has not been refused.
    pub async fn update_camera(&mut self, row: Camera) -> Result<(), StoreError> {
        let update = "UPDATE cameras SET gallery_id = $1, changed = $2, source = $3, settings = $4,
                      refused = CASE WHEN source = $3 THEN refused END WHERE name = $5";
        let statement = sqlx::query(update).bind(row.gallery_id).bind(row.changed).bind(row.source);
        self.erase(statement.bind(row.settings).bind(row.name)).await.map(drop)
    }

    /// Forgets that a camera refused its password, so that it is tried again at once.
    pub async fn forget_refusal(&mut self, name: &str) -> Result<(), StoreError> {
        let statement = sqlx::query("UPDATE cameras SET refused = NULL WHERE name = $1");
        self.run(statement.bind(name.to_owned())).await.map(drop)
    }

    /// Erases a camera.
    pub async fn delete_camera(&mut self, name: &str) -> Result<(), StoreError> {
        self.erase(sqlx::query("DELETE FROM cameras WHERE name = $1").bind(name.to_owned())).await.map(drop)
    }
}

impl Store {
    /// When a camera last refused its password.
    pub async fn last_refusal(&self, name: &str) -> Result<Option<i64>, StoreError> {
        let query = sqlx::query_scalar("SELECT refused FROM cameras WHERE name = $1 AND refused IS NOT NULL");
        within(ANSWER_TIMEOUT, query.bind(name.to_owned()).fetch_optional(&*self.pool.read().await)).await
    }

    /// Notes that a camera refused its password at `time`, unless it has been changed since `changed`. This
    /// takes no version and leaves no audit entry. With SQLite, no change may be in progress.
    pub async fn note_refusal(&self, name: &str, changed: i64, time: i64) -> Result<(), StoreError> {
        let statement = sqlx::query("UPDATE cameras SET refused = $1 WHERE name = $2 AND changed = $3");
        let statement = statement.bind(time).bind(name.to_owned()).bind(changed);
        within(ANSWER_TIMEOUT, statement.execute(&*self.pool.read().await)).await.map(drop)
    }
}
