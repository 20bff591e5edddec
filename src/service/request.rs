//! Reading which gallery a request is about.

use super::Error;
use crate::access::{Caller, GalleryScope, Permission};
use crate::gallery;
use crate::id::GalleryId;
use crate::name::Name;

/// The name of the gallery that a request means, if the caller has `permission` in it.
pub fn gallery_name(caller: &Caller, permission: Permission, gallery: &str) -> Result<Name, Error> {
    caller.token.may(permission)?;
    let name = Name::optional("gallery name", gallery)?.unwrap_or_else(|| Name::stored(gallery::DEFAULT));
    caller.token.may_use(&name)?;
    Ok(name)
}

/// The galleries that a request to view something covers.
pub struct GalleryFilter {
    /// The one gallery that the request or its token names, if either does.
    pub name: Option<Name>,
    /// The gallery that the token is limited to, if it is.
    scope: Option<GalleryScope>,
}

impl GalleryFilter {
    /// The filter of a request for `gallery`, or for all that the caller may view if that is empty.
    pub fn new(caller: &Caller, gallery: &str) -> Result<Self, Error> {
        caller.token.may(Permission::View)?;
        let scope = caller.token.gallery.as_ref();
        let name = Name::optional("gallery name", gallery)?.or_else(|| Some(scope?.name.clone()));
        name.iter().try_for_each(|name| caller.token.may_use(name))?;
        Ok(Self { name, scope: scope.cloned() })
    }

    pub fn covers(&self, id: GalleryId, name: &Name) -> bool {
        self.name.as_ref().is_none_or(|only| only == name)
            && self.scope.as_ref().is_none_or(|scope| scope.id == Some(id))
    }
}
