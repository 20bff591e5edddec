//! How a request says whom it is about: by id, by external id or by name.

use std::sync::Arc;

use super::{Error, Precondition};
use crate::gallery::{Gallery, Subject};
use crate::id::SubjectId;
use crate::name::{Name, NameError};

/// The most namesakes that an error lists. Its message must fit in a header.
const MAX_LISTED: usize = 10;

/// Whom a request is about. One part is enough, and all that are given must be one person's.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct SubjectRef<'a> {
    /// Their id.
    pub id: Option<SubjectId>,
    /// Their name, unless empty.
    pub name: &'a str,
    /// Their external id, unless empty.
    pub external_id: &'a str,
}

impl<'a> SubjectRef<'a> {
    /// The one person with this name.
    pub fn named(name: &'a str) -> Self {
        Self { name, ..Self::default() }
    }

    /// The person with this id.
    pub fn with_id(id: SubjectId) -> Self {
        Self { id: Some(id), ..Self::default() }
    }

    /// The person, who must exist.
    pub(super) fn get(&self, gallery: &Gallery) -> Result<Arc<Subject>, Error> {
        self.find(gallery)?.ok_or_else(|| self.not_found())
    }

    /// The person, or `None` if they could be created: the request has a name for them, and no id.
    pub(super) fn find(&self, gallery: &Gallery) -> Result<Option<Arc<Subject>>, Error> {
        let name = Name::optional("subject's name", self.name)?;
        let external_id = Name::optional("external id", self.external_id)?;
        let found = match (self.id, &external_id, &name) {
            (Some(id), ..) => gallery.subject(id),
            (None, Some(external_id), _) => gallery.subjects().with_external_id(external_id),
            (None, None, Some(name)) => only_one_named(gallery, name)?,
            (None, None, None) => return Err(NameError::Empty("subject's name").into()),
        };
        let Some(found) = found else {
            return if self.id.is_none() && name.is_some() { Ok(None) } else { Err(self.not_found()) };
        };
        if name.is_some_and(|name| name != found.name)
            || external_id.is_some() && external_id != found.external_id
        {
            return Err(Precondition::OtherSubject(format!("{:?} with {}", &*found.name, ids(found))).into());
        }
        Ok(Some(found.clone()))
    }

    fn not_found(&self) -> Error {
        match (self.id, self.external_id.trim()) {
            (Some(id), _) => Error::NotFound("subject with the id", id.to_string()),
            (None, "") => Error::NotFound("subject", self.name.trim().to_owned()),
            (None, external_id) => Error::NotFound("subject with the external id", external_id.to_owned()),
        }
    }
}

fn only_one_named<'a>(gallery: &'a Gallery, name: &Name) -> Result<Option<&'a Arc<Subject>>, Precondition> {
    let mut named = gallery.subjects().named_like(name);
    named.retain(|subject| subject.name == *name);
    if named.len() <= 1 {
        return Ok(named.pop());
    }
    let mut listed = Vec::from_iter(named.iter().take(MAX_LISTED).map(|subject| ids(subject)));
    listed.extend((named.len() > MAX_LISTED).then(|| format!("and {} more", named.len() - MAX_LISTED)));
    Err(Precondition::AmbiguousName { name: name.clone(), people: listed.join(", ") })
}

fn ids(subject: &Subject) -> String {
    match &subject.external_id {
        Some(external_id) => format!("id {} (external id {:?})", subject.id, &**external_id),
        None => format!("id {}", subject.id),
    }
}
