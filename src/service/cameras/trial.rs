//! Testing a camera, stored or not, by taking one picture from it.

use std::time::{Duration, Instant};

use super::admin::{CameraAdmin, blank, camera_id, find};
use super::reader::FrameReader;
use super::settings::{CameraEdit, ManagedCamera};
use super::status::{CameraFault, Failures, Problem};
use crate::access::{Caller, Permission};
use crate::ingest::{
    CameraSource, DeliveryMode, FrameBatch, FrameContent, FrameDecoder, FrameError, FrameStamp, Outcome,
    SourceFrame, host_name,
};
use crate::name::Name;
use crate::service::Error;
use crate::service::stream::rotation;
use crate::vision::{Picture, Rotation};

/// Time enough for a camera's own timeout, or for a slow start and the wait for a key frame.
const TEST_TIMEOUT: Duration = Duration::from_secs(25);
/// The longer side of the picture that a test returns, in pixels.
const PICTURE_SIDE: u32 = 1280;

/// What a camera sees.
pub struct TestPicture {
    /// The upright picture, reduced if it is large.
    pub jpeg: Vec<u8>,
    /// Its width and height before that.
    pub size: (u32, u32),
}

impl CameraAdmin {
    /// Takes a picture with the settings of `edit`, over those of the stored camera `id` unless that is empty.
    /// The inner error is the camera's, and the outer one the request's.
    pub async fn test(
        &self,
        caller: &Caller,
        id: &str,
        edit: CameraEdit,
    ) -> Result<Result<TestPicture, Problem>, Error> {
        caller.token.may(Permission::Manage)?;
        self.runner.replica.check_fresh()?;
        let site = self.runner.replica.snapshot();
        let stored = match id {
            "" => blank(&site, Name::stored(""))?.into(),
            _ => find(&site, &camera_id(caller, id)?)?.0,
        };
        let camera = self.edited(&stored, edit, &site)?;
        let rotation = rotation(camera.settings.rotation.unwrap_or_default())?;
        let _slot = self.tests.take()?;
        let reader = match self.reader(&stored, &camera) {
            Ok(reader) => reader,
            Err(problem) => return Ok(Err(problem)),
        };
        let picture = tokio::time::timeout(TEST_TIMEOUT, self.first_picture(reader, rotation)).await;
        let late =
            format!("the camera sent no picture, or no key frame, in {} seconds", TEST_TIMEOUT.as_secs());
        picture.unwrap_or(Ok(Err(CameraFault::NoVideo.because(late))))
    }

    /// A device cannot be opened twice, and many cameras allow few connections. So a camera that is running
    /// here is not connected to again.
    fn reader(&self, stored: &ManagedCamera, camera: &ManagedCamera) -> Result<FrameReader, Problem> {
        let running = self.runner.cameras.running(stored).filter(|_| camera.reads_as(stored));
        if let Some(tap) = running.and_then(|entry| FrameReader::tap(&entry)) {
            return Ok(tap);
        }
        let is_device = matches!(camera.source(), Ok((CameraSource::Device(_), _)));
        match camera.host().filter(|&host| self.runner.replica.store.is_shared() && host != host_name()) {
            Some(host) if is_device => {
                Err(CameraFault::Daemon.because(format!("only a replica on {host:?} can open the device")))
            }
            _ => FrameReader::start(camera, None),
        }
    }

    async fn first_picture(
        &self,
        mut reader: FrameReader,
        rotation: Rotation,
    ) -> Result<Result<TestPicture, Problem>, Error> {
        let mut decoder = FrameDecoder::new(DeliveryMode::Complete, self.runner.streams.memory());
        let (mut failures, mut started) = (Failures::default(), false);
        while let Some(item) = reader.next().await {
            let frame = match item {
                Ok(frame) => frame,
                Err(problem) => return Ok(Err(problem)),
            };
            // Until a key frame comes, there is nothing for a worker to do.
            started |= !matches!(&frame.content, FrameContent::Video(unit) if !unit.key_frame);
            if !started {
                continue;
            }
            let decoded =
                self.stills.run(move |_| Ok::<_, Error>((decode(&mut decoder, frame, rotation)?, decoder)));
            let outcome;
            (outcome, decoder) = decoded.await?;
            match outcome {
                Some(Ok(picture)) => return Ok(Ok(picture)),
                Some(Err(error)) => failures.add(&error, Instant::now()),
                None => {}
            }
            if let Some(problem) = failures.problem() {
                return Ok(Err(problem));
            }
        }
        Ok(Err(CameraFault::Daemon.because("the camera was stopped, or the daemon is too busy: try again")))
    }
}

/// The first picture that one more frame gives, or else the last error. Video may give neither for a while.
fn decode(
    decoder: &mut FrameDecoder,
    frame: SourceFrame,
    rotation: Rotation,
) -> Result<Option<Result<TestPicture, FrameError>>, Error> {
    let stamp = FrameStamp { id: 0, time: frame.time, arrived: Instant::now() };
    decoder.load(FrameBatch { frames: [(stamp, frame.content)].into(), dropped: 0, last: false })?;
    let mut outcome = None;
    while !matches!(outcome, Some(Ok(_)))
        && let Some(decoded) = decoder.pop()
    {
        let source = match decoded.outcome {
            Outcome::Picture(source) => Ok(source),
            Outcome::Failed(error) => Err(error),
            Outcome::Unchanged | Outcome::Gap => continue,
        };
        outcome = Some(source.and_then(|source| {
            let mut picture = Picture::open(source, rotation)?;
            Ok(TestPicture {
                jpeg: picture.preview(PICTURE_SIDE)?,
                size: (picture.width(), picture.height()),
            })
        }));
    }
    Ok(outcome)
}
