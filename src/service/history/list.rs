//! Listing visits by time, camera, person and outcome, or by a photo.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use ndarray::{ArrayView1, Axis};

use super::History;
use crate::access::{Caller, Permission};
use crate::gallery::{Gallery, Match, Subject};
use crate::id::SubjectId;
use crate::ingest::FrameError;
use crate::name::Name;
use crate::pipeline::Worker;
use crate::pipeline::still::{self, Selection};
use crate::service::SubjectRef;
use crate::service::enroll::{EnrollOutcome, only_face, open};
use crate::service::page::page_size;
use crate::service::tasks::compute;
use crate::service::{BadRequest, Error, Page, limits};
use crate::store::Reader;
use crate::store::visits::{Outcome, Visit, VisitFilter, Who};
use crate::vision::{Effort, Source};

/// The most visits on a page.
pub(super) const MAX_PAGE_SIZE: usize = 1_000;
/// An unknown visit suggests a person whose threshold it misses by fewer steps than this.
const SUGGESTION_STEPS: f32 = 2.0;
/// A photo is compared closely with this many groups of unknown visits, those most like it.
const MAX_GROUPS_PER_SEARCH: usize = 32;

/// Which visits a request asks for. Empty text means any.
pub struct VisitQuery<'a> {
    /// A visit must overlap this, in microseconds since 1970.
    pub span: Range<i64>,
    /// The camera's id.
    pub camera: &'a str,
    /// The person.
    pub subject: SubjectRef<'a>,
    /// What the face was found to be.
    pub outcome: Option<Outcome>,
    /// The group of one returning stranger.
    pub group: Option<i64>,
    /// Whether to add the pictures.
    pub crops: bool,
    /// Zero for the usual size.
    pub page_size: u32,
    /// Empty for the first page.
    pub page_token: &'a str,
}

/// A visit, with the names that its gallery has now.
pub struct ListedVisit {
    /// As stored.
    pub row: Visit,
    /// Who it is, if known.
    pub subject: Option<Arc<Subject>>,
    /// For an admin, the person whom an unknown face nearly matches, with the score.
    pub suggestion: Option<(Arc<Subject>, f32)>,
    /// Its picture, if asked for.
    pub crop: Vec<u8>,
}

impl History {
    /// A page of visits, the latest first.
    pub async fn list(
        &self,
        caller: &Caller,
        gallery: &str,
        query: VisitQuery<'_>,
    ) -> Result<Page<ListedVisit>, Error> {
        let gallery = self.gallery(caller, Permission::View, gallery).await?;
        let everybody = Vec::from(Outcome::ALL.map(Who::Outcome));
        self.page(caller, gallery, everybody, query).await
    }

    /// A page of the visits of the person in a photo, be they named or not.
    pub async fn search(
        &self,
        caller: &Caller,
        gallery: &str,
        image: Result<Source, FrameError>,
        selection: Selection,
        query: VisitQuery<'_>,
    ) -> Result<Page<ListedVisit>, Error> {
        let keeper = &self.keeper;
        keeper.replica.usable_gallery(caller, Permission::View, gallery).await?;
        let gallery = self.gallery(caller, Permission::View, gallery).await?;
        keeper.groups.loaded().await;
        let mut reader = keeper.replica.store.read().await?;
        let index = keeper.groups.with_recent(&mut reader, gallery.id, gallery.recipe()?).await?;
        reader.end().await?;

        let searched = gallery.clone();
        let work = move |worker: &mut Worker| {
            let (recognizer, vision, mut picture) = (searched.recognizer()?, worker.vision()?, open(image)?);
            let face = only_face(selection, vision, &mut picture).map_err(EnrollOutcome::into_error)?;
            let look = vision.look(&mut picture, &face, searched.extractor, Effort::Still)?;
            let probe = look.features.view().insert_axis(Axis(0));
            let named = still::verdict(&look, &recognizer.identify(probe)[0], &searched).known();

            let (person, mut groups) =
                (recognizer.fit(probe), index.lock().nearest(look.features.view(), MAX_GROUPS_PER_SEARCH));
            groups.retain(|(_, first)| {
                recognizer.compare(&person, first.view()) > recognizer.claim_threshold()
            });
            let strangers = groups.into_iter().map(|(group, _)| Who::Stranger(group));
            Ok::<_, Error>(Vec::from_iter(
                strangers.chain(named.map(|matched| Who::Subject(matched.subject))),
            ))
        };
        let who = keeper.stills.run(work).await?;
        self.page(caller, gallery, who, query).await
    }

    /// A page of the visits that are of `who` and that `query` asks for.
    async fn page(
        &self,
        caller: &Caller,
        gallery: Arc<Gallery>,
        mut who: Vec<Who>,
        query: VisitQuery<'_>,
    ) -> Result<Page<ListedVisit>, Error> {
        if query.span.start > query.span.end {
            return Err(BadRequest::BackwardSpan.into());
        }
        let subject = named_subject(&gallery, query.subject)?;
        for only in
            [query.outcome.map(Who::Outcome), subject.map(Who::Subject), query.group.map(Who::Stranger)]
        {
            who = who.into_iter().filter_map(|any| only.map_or(Some(any), |only| any.and(only))).collect();
        }
        let camera = Name::optional("camera id", query.camera)?.map(|camera| camera.to_string());
        let before = read_page_token(query.page_token)?;
        let size = page_size(
            query.page_size,
            if query.crops { limits::MAX_IMAGES_PER_REQUEST } else { MAX_PAGE_SIZE },
        );

        let filter = VisitFilter { gallery: gallery.id, span: query.span, camera, who };
        let mut reader = self.keeper.replica.store.read().await?;
        let rows = reader.visits().find(&filter, before, size + 1).await?;
        let Page { items: rows, next } =
            Page::cut(rows, size, |last| format!("{}-{}", last.started, last.id));
        let mut suggestions = HashMap::new();
        if caller.token.may(Permission::Edit).is_ok() {
            suggestions = suggest(&mut reader, gallery.clone(), &rows).await?;
        }
        let crops = if query.crops { rows.len() } else { 0 };
        let mut items = ListedVisit::of(&mut reader, &gallery, rows, crops).await?;
        for item in &mut items {
            let suggestion = suggestions.get(&item.row.id);
            item.suggestion =
                suggestion.and_then(|near| Some((gallery.subject(near.subject)?.clone(), near.score)));
        }
        Ok(Page { items, next })
    }
}

impl ListedVisit {
    /// Gives `rows` their names, and the first `crops` of them their pictures.
    pub(in crate::service) async fn of(
        reader: &mut Reader,
        gallery: &Gallery,
        rows: Vec<Visit>,
        crops: usize,
    ) -> Result<Vec<Self>, Error> {
        let mut images = HashMap::new();
        if crops > 0 {
            let faces =
                reader.visits().faces(&Vec::from_iter(rows.iter().take(crops).map(|row| row.id))).await?;
            images.extend(faces.into_iter().map(|face| (face.visit_id, face.image)));
        }
        let listed = |row: Visit| Self {
            subject: row.subject_id.and_then(|id| gallery.subject(SubjectId(id)).cloned()),
            suggestion: None,
            crop: images.remove(&row.id).unwrap_or_default(),
            row,
        };
        Ok(rows.into_iter().map(listed).collect())
    }
}

/// The subject whom a request names, unless it names nobody.
pub(super) fn named_subject(gallery: &Gallery, subject: SubjectRef) -> Result<Option<SubjectId>, Error> {
    (subject != SubjectRef::default()).then(|| Ok(subject.get(gallery)?.id)).transpose()
}

/// For each unknown visit that is near somebody's threshold, that person.
async fn suggest(
    reader: &mut Reader,
    gallery: Arc<Gallery>,
    rows: &[Visit],
) -> Result<HashMap<i64, Match>, Error> {
    let unknown =
        Vec::from_iter(rows.iter().filter(|row| row.outcome() == Outcome::Unknown).map(|row| row.id));
    let Some(recipe) = gallery.recipe().ok().filter(|_| !unknown.is_empty()).cloned() else {
        return Ok(HashMap::new());
    };
    let mut faces = reader.visits().features(&unknown, &recipe.model).await?;
    faces.retain(|(_, features)| features.len() == recipe.dimensions);
    compute(move || {
        let probes = Vec::from_iter(faces.iter().map(|(_, features)| ArrayView1::from(features)));
        let rankings =
            ndarray::stack(Axis(0), &probes).map(|probes| recipe.recognizer.identify(probes.view()));
        let least = recipe.recognizer.threshold() - SUGGESTION_STEPS * recipe.recognizer.step();
        let ranked = faces.iter().zip(rankings.unwrap_or_default());
        let near = ranked.filter_map(|((id, features), ranking)| {
            let first = Match::from(ranking.candidates.first()?);
            (first.score > least && !gallery.bars(first.subject, ArrayView1::from(features)))
                .then_some((*id, first))
        });
        near.collect()
    })
    .await
}

/// The start and the id of the last item on the page before, if there is one.
pub(super) fn read_page_token(token: &str) -> Result<Option<(i64, i64)>, BadRequest> {
    let parse = || {
        let (started, id) = token.split_once('-')?;
        Some((started.parse::<i64>().ok()?, id.parse::<i64>().ok()?))
    };
    (!token.is_empty()).then(|| parse().ok_or(BadRequest::PageToken)).transpose()
}
