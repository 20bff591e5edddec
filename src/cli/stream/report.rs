//! What `rlrc stream` prints: a row for each frame as JSON, or for people a line whenever a face's
//! identity changes and a table of who appeared.

use std::collections::BTreeMap;
use std::io;

use indicatif::ProgressBar;
use serde_json::json;

use crate::cli::faces::{face_json, who};
use crate::cli::output::{self, Format};
use crate::proto::{FaceState, RecognizeResponse};

/// A track that has been out of view for this many microseconds is over.
const FORGET_AFTER: u64 = 60_000_000;

/// Prints one stream's results.
pub struct Report {
    format: Format,
    /// The camera's id, where several share the output.
    camera: Option<String>,
    bar: ProgressBar,
    /// What was last printed of each track, and when it was last seen.
    tracks: BTreeMap<u64, (String, u64)>,
    appearances: BTreeMap<String, TrackSummary>,
}

struct TrackSummary {
    first: u64,
    last: u64,
    frames: u64,
}

impl Report {
    /// Starts on one camera, whose id is printed if it is given.
    pub fn new(format: Format, camera: Option<String>) -> Self {
        Self {
            format,
            camera,
            bar: ProgressBar::hidden(),
            tracks: BTreeMap::new(),
            appearances: BTreeMap::new(),
        }
    }

    /// Starts on a stream that has `length` frames, if that is known. Its tracks are new.
    pub fn begin(&mut self, length: Option<u64>) {
        self.tracks.clear();
        if let (Some(length), None) = (length, &self.camera) {
            self.bar = output::progress("Streaming", length);
        }
    }

    /// Takes the next result.
    pub fn add(&mut self, result: &RecognizeResponse) -> io::Result<()> {
        self.bar.inc(1);
        if self.format.json {
            return self.bar.suspend(|| output::line(row(result, self.camera.as_deref())));
        }
        let camera = self.camera.as_ref().map_or_else(String::new, |id| format!("{id}: "));
        if let Some(error) = &result.error {
            self.bar.suspend(|| eprintln!("{camera}frame {}: {}", result.frame_id, error.message));
        }
        let now = result.timestamp_micros;
        for face in result.faces.iter().filter(|face| face.state() != FaceState::Pending) {
            let name = who(face);
            if self.tracks.insert(face.track, (name.clone(), now)).is_none_or(|(printed, _)| printed != name)
            {
                self.bar.suspend(|| {
                    output::line(format_args!("{:>9}  {camera}track {}: {name}", seconds(now), face.track))
                })?;
            }
            let seen =
                self.appearances.entry(name).or_insert(TrackSummary { first: now, last: now, frames: 0 });
            (seen.last, seen.frames) = (now, seen.frames + 1);
        }
        self.tracks.retain(|_, (_, seen)| seen.abs_diff(now) < FORGET_AFTER);
        Ok(())
    }

    /// Prints who appeared, unless there are several cameras.
    pub fn finish(self) -> io::Result<()> {
        self.bar.finish_and_clear();
        let mut appearances = Vec::from_iter(self.appearances);
        appearances.sort_by_key(|(_, seen)| seen.first);
        match (self.format.json || self.camera.is_some(), appearances.is_empty()) {
            (true, _) => {}
            (false, true) => output::line("No face was seen well enough to judge.")?,
            (false, false) => {
                let cells = |(name, seen): (String, TrackSummary)| {
                    vec![name, seconds(seen.first), seconds(seen.last), seen.frames.to_string()]
                };
                output::line("")?;
                output::table(
                    &["who", "first seen", "last seen", "frames"],
                    appearances.into_iter().map(cells),
                )?;
            }
        }
        Ok(())
    }
}

fn row(result: &RecognizeResponse, camera: Option<&str>) -> serde_json::Value {
    let faces = result.faces.iter().map(|face| {
        let mut object = face_json(face);
        object["track"] = json!(face.track);
        object
    });
    let (faces, time) = (Vec::from_iter(faces), result.timestamp_micros as f64 / 1e6);
    let mut row =
        json!({ "frame": result.frame_id, "time": time, "dropped": result.dropped, "faces": faces });
    if let Some(error) = &result.error {
        row["error"] = json!(error.message);
    }
    if let Some(camera) = camera {
        row["camera"] = json!(camera);
    }
    row
}

fn seconds(micros: u64) -> String {
    format!("{:.1} s", micros as f64 / 1e6)
}
