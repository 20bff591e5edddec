//! Records as `INSERT` statements, many rows to a statement: a trip to the database costs more
//! than a row does.

use serde_json::json;
use sqlx::{AnyConnection, AssertSqlSafe};

use super::read::Statement;
use super::rows::Record;
use super::sqlite;

const ROWS_PER_STATEMENT: usize = 32;

/// Each table and its columns, with what follows the rows. A table comes after those it refers to.
const TABLES: [(&str, &str); 10] = [
    ("galleries (id, name, extractor, stranger_rate, created)", ""),
    ("subjects (id, gallery_id, created, name, external_id, metadata, expires)", ""),
    ("samples (id, subject_id, created, rejected, quality, model, features, set_aside_by)", ""),
    ("crops (sample_id, geometry, image)", ""),
    (
        "tokens (hash, name, role, gallery, cameras, created, revoked, gallery_id, expires)",
        "ON CONFLICT DO NOTHING",
    ),
    (
        "audit (time, id, version, actor, action, target, subject_id, request_key, merged_id)",
        "ON CONFLICT DO NOTHING",
    ),
    ("retentions (gallery_id, upgraded, max_age, max_bytes)", ""),
    (
        "visits (id, gallery_id, camera, track, live, started, ended, outcome, subject_id, linked_id, named, \
         confirmed, group_id, liveness, pictured, quality, model, bytes, link_key)",
        "ON CONFLICT DO NOTHING",
    ),
    ("visit_faces (visit_id, features, geometry, image)", "ON CONFLICT DO NOTHING"),
    ("cameras (name, gallery_id, changed, source, settings)", ""),
];

/// The statements that add `records` through `connection`. Audit entries get `version`.
pub fn statements(records: Vec<Record>, version: i64, connection: &AnyConnection) -> Vec<Statement> {
    // To bind a numbered parameter, SQLite searches through all of them.
    let numbered = !sqlite::is_connection(connection);
    let place = |number: usize| if numbered { format!("${number}") } else { "?".to_owned() };
    let mut by_table: [Vec<Record>; TABLES.len()] = Default::default();
    for record in records {
        by_table[table(&record)].push(record);
    }
    let mut statements = Vec::new();
    for (records, (table, ending)) in by_table.into_iter().zip(TABLES) {
        let (mut records, columns) = (records.into_iter(), table.split(',').count());
        while let rows @ 1.. = records.len().min(ROWS_PER_STATEMENT) {
            let row = |row| Vec::from_iter((1..=columns).map(|n| place(row * columns + n))).join(", ");
            let places = Vec::from_iter((0..rows).map(row)).join("), (");
            let statement =
                sqlx::query(AssertSqlSafe(format!("INSERT INTO {table} VALUES ({places}) {ending}")));
            statements
                .push(records.by_ref().take(rows).fold(statement, |sql, record| bind(sql, record, version)));
        }
    }
    statements
}

/// Numbers as a column holds them.
pub fn blob(numbers: &[f32]) -> Vec<u8> {
    numbers.iter().flat_map(|number| number.to_le_bytes()).collect()
}

/// A record's place in [`TABLES`].
fn table(record: &Record) -> usize {
    match record {
        Record::Gallery(_) => 0,
        Record::Subject(_) => 1,
        Record::Sample(_) => 2,
        Record::Crop(_) => 3,
        Record::Token(_) => 4,
        Record::Audit(_) => 5,
        Record::Retention(_) => 6,
        Record::Visit(_) => 7,
        Record::VisitFace(_) => 8,
        Record::Camera(_) => 9,
    }
}

fn bind(sql: Statement, record: Record, version: i64) -> Statement {
    match record {
        Record::Gallery(row) => {
            sql.bind(row.id).bind(row.name).bind(row.extractor).bind(row.stranger_rate).bind(row.created)
        }
        Record::Subject(row) => sql
            .bind(row.id)
            .bind(row.gallery_id)
            .bind(row.created)
            .bind(row.name)
            .bind(row.external_id)
            .bind(json!(row.metadata).to_string())
            .bind(row.expires),
        Record::Sample(row) => sql
            .bind(row.id)
            .bind(row.subject_id)
            .bind(row.created)
            .bind(i64::from(row.rejected))
            .bind(f64::from(row.quality))
            .bind(row.model)
            .bind(blob(&row.features))
            .bind(row.set_aside_by),
        Record::Crop(row) => sql.bind(row.sample_id).bind(blob(&row.geometry)).bind(row.image),
        Record::Token(row) => sql
            .bind(row.hash)
            .bind(row.name)
            .bind(row.role)
            .bind(row.gallery)
            .bind(row.cameras.join("\n"))
            .bind(row.created)
            .bind(i64::from(row.revoked))
            .bind(row.gallery_id)
            .bind(row.expires),
        Record::Audit(row) => sql
            .bind(row.time)
            .bind(row.id)
            .bind(version)
            .bind(row.actor)
            .bind(row.action)
            .bind(row.target)
            // The column holds zero for no subject.
            .bind(row.subject_id.unwrap_or(0))
            .bind(row.request_key)
            .bind(row.merged_id),
        Record::Retention(row) => {
            sql.bind(row.gallery_id).bind(i64::from(row.upgraded)).bind(row.max_age).bind(row.max_bytes)
        }
        Record::Visit(row) => sql
            .bind(row.id)
            .bind(row.gallery_id)
            .bind(row.camera.clone())
            .bind(row.track)
            .bind(i64::from(row.live))
            .bind(row.started)
            .bind(row.ended)
            .bind(row.outcome().name())
            .bind(row.subject_id)
            .bind(row.linked_id)
            .bind(i64::from(row.named))
            .bind(i64::from(row.confirmed))
            .bind(row.group_id)
            .bind(row.liveness)
            .bind(row.pictured)
            .bind(f64::from(row.quality))
            .bind(row.model)
            .bind(row.bytes)
            .bind(row.link_key),
        Record::VisitFace(row) => {
            sql.bind(row.visit_id).bind(blob(&row.features)).bind(blob(&row.geometry)).bind(row.image)
        }
        Record::Camera(row) => {
            sql.bind(row.name).bind(row.gallery_id).bind(row.changed).bind(row.source).bind(row.settings)
        }
    }
}
