//! Gallery searches for streams. Probes that are waiting when a search starts go in one batch,
//! which reads a large gallery once for all of them. Nothing ever waits for a batch to fill.

use std::sync::Arc;

use ndarray::{Array2, Axis};
use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::{Pool, catch_panic};
use crate::classify::open_set::Ranking;
use crate::gallery::Gallery;
use crate::ingest::FrameError;
use crate::stage::Stage;

/// The threads that search, and the probes waiting for them. Clones share both.
#[derive(Clone)]
pub struct Searcher {
    pool: Pool,
    waiting: Arc<Mutex<Vec<WaitingSearch>>>,
}

struct WaitingSearch {
    gallery: Arc<Gallery>,
    probes: Array2<f32>,
    conclude: Box<dyn FnOnce(Vec<Ranking>) + Send>,
    /// Shared with the caller, so a count of one means that the caller has gone.
    caller: Arc<()>,
}

impl Searcher {
    /// Searches on the threads of `pool`.
    pub fn new(pool: Pool) -> Self {
        Self { pool, waiting: Arc::default() }
    }

    /// Ranks the subjects of a usable gallery for each row of `probes`, and passes the rankings to
    /// `conclude` on the thread that searched. A panic in either step becomes an error.
    pub async fn search<T: Send + 'static>(
        &self,
        gallery: Arc<Gallery>,
        probes: Array2<f32>,
        conclude: impl FnOnce(Vec<Ranking>) -> T + Send + 'static,
    ) -> Result<T, FrameError> {
        let (answer, mut answered) = oneshot::channel();
        let conclude = Box::new(move |rankings| _ = answer.send(catch_panic(|| Ok(conclude(rankings)))));
        let caller = Arc::new(());
        let search = WaitingSearch { gallery: gallery.clone(), probes, conclude, caller: caller.clone() };
        self.waiting.lock().push(search);
        let waiting = self.waiting.clone();
        let turn = self.pool.run(move |_| {
            waiting.lock().retain(|search| Arc::strong_count(&search.caller) > 1);
            let same_gallery = |search: &mut WaitingSearch| Arc::ptr_eq(&search.gallery, &gallery);
            let batch: Vec<_> = waiting.lock().extract_if(.., same_gallery).collect();
            search_together(&gallery, batch);
            Ok::<_, FrameError>(())
        });
        // An earlier camera's batch may answer this search before its own turn comes.
        let answer = tokio::select! {
            answer = &mut answered => answer,
            _ = turn => answered.await,
        };
        answer.unwrap_or(Err(FrameError::Panicked))
    }
}

fn search_together(gallery: &Gallery, batch: Vec<WaitingSearch>) {
    let probes: Vec<_> = batch.iter().map(|search| search.probes.view()).collect();
    let (Ok(probes), Ok(recognizer)) = (ndarray::concatenate(Axis(0), &probes), gallery.recognizer()) else {
        return;
    };
    let timer = Stage::Classify.timer();
    let mut rankings = recognizer.identify(probes.view()).into_iter();
    drop(timer);
    for search in batch {
        (search.conclude)(rankings.by_ref().take(search.probes.nrows()).collect());
    }
}
