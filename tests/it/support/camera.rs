//! A camera that a test drives one frame at a time.

use std::time::Duration;

use rlrc::client::Client;
use rlrc::proto::{Delivery, Frame, RecognizeRequest, RecognizeResponse, StreamSetup};
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Status, Streaming};

use super::{WAIT_TIMEOUT, faces};

const INTERVAL: Duration = Duration::from_millis(100);

pub struct Camera {
    requests: Option<mpsc::Sender<RecognizeRequest>>,
    results: Streaming<RecognizeResponse>,
    /// The id of the next frame.
    pub sent: u64,
}

impl Camera {
    /// A stream in complete mode.
    pub async fn open(client: &Client, id: &str) -> Self {
        Self::with(client, setup(id, Delivery::Complete)).await.unwrap()
    }

    pub async fn with(client: &Client, setup: StreamSetup) -> Result<Self, Status> {
        let (requests, queue) = mpsc::channel(1);
        requests.send(setup.into()).await.unwrap();
        let results = client.recognition().recognize(ReceiverStream::new(queue)).await?.into_inner();
        Ok(Self { requests: Some(requests), results, sent: 0 })
    }

    /// Sends an encoded image as the next frame, a tenth of a second after the last.
    pub async fn send(&mut self, image: impl Into<bytes::Bytes>) {
        self.send_frame(Frame::encoded(self.sent, INTERVAL * self.sent as u32, image)).await;
    }

    /// A frame sent after the stream has ended is lost; [`Camera::next`] says why it ended.
    pub async fn send_frame(&mut self, frame: Frame) {
        self.sent += 1;
        _ = self.requests.as_ref().unwrap().send(frame.into()).await;
    }

    /// Says that no frame will follow.
    pub fn finish(&mut self) {
        self.requests = None;
    }

    pub async fn next(&mut self) -> Result<Option<RecognizeResponse>, Status> {
        tokio::time::timeout(WAIT_TIMEOUT, self.results.message()).await.expect("no result came")
    }

    /// The error that ends the stream, after any results.
    pub async fn ending(&mut self) -> Status {
        loop {
            match self.next().await {
                Ok(result) => assert!(result.is_some(), "the stream ended without an error"),
                Err(status) => return status,
            }
        }
    }

    /// Sends one image and returns its result.
    pub async fn show(&mut self, image: impl Into<bytes::Bytes>) -> RecognizeResponse {
        self.send(image).await;
        self.next().await.unwrap().unwrap()
    }

    /// Shows sample people for a second. Returns their names in the last frame, from left to
    /// right, with "" for no name.
    pub async fn watch(&mut self, people: &[u32]) -> Vec<String> {
        let mut faces = Vec::new();
        for _ in 0..10 {
            faces = self.show(faces::frame(people, self.sent)).await.faces;
        }
        faces.sort_by_key(|face| face.r#box.unwrap().x as i32);
        faces.into_iter().map(|face| face.subject).collect()
    }
}

pub fn setup(id: &str, delivery: Delivery) -> StreamSetup {
    StreamSetup { camera: id.to_owned(), delivery: delivery.into(), ..Default::default() }
}
