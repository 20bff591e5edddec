//! Loads every subject, as at the start and after a restore.
//!
//! Three steps run side by side: reading a page of people, fitting the pages that have been read, and adding
//! those that have been fitted to their galleries.

use std::sync::Arc;

use tokio::sync::mpsc;
use tokio::task::spawn_blocking;

use super::Error;
use super::tasks::compute;
use crate::gallery::Galleries;
use crate::ingest::FrameError;
use crate::store::Reader;

/// This many pages may wait to be added, which bounds the memory and the threads that fitting takes.
const PAGES_AHEAD: usize = 3;

/// Fills `galleries`, which must be empty, with all the subjects that `reader` sees.
pub(super) async fn load_subjects(mut galleries: Galleries, reader: &mut Reader) -> Result<Galleries, Error> {
    let (empty, (sender, mut fittings)) = (Arc::new(galleries.clone()), mpsc::channel(PAGES_AHEAD));
    let read = async move {
        let mut after = 0;
        while let Ok(place) = sender.reserve().await
            && let Some(people) = reader.next_people(&mut after).await?
        {
            let empty = empty.clone();
            let fit = move || Vec::from_iter(people.into_iter().filter_map(|person| empty.prepare(&person)));
            place.send(spawn_blocking(fit));
        }
        Ok::<_, Error>(())
    };
    let add = async move {
        while let Some(fitting) = fittings.recv().await {
            let subjects = fitting.await.or(Err(FrameError::Panicked))?;
            galleries = compute(move || {
                subjects.into_iter().for_each(|subject| galleries.add(subject));
                galleries
            })
            .await?;
        }
        Ok(galleries)
    };
    tokio::try_join!(read, add).map(|((), galleries)| galleries)
}
