use tokio_util::sync::CancellationToken;

use super::Hash;
use crate::id::GalleryId;
use crate::name::Name;
use crate::store::rows;

/// What a token is for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// Streams frames and identifies stills, without candidates.
    Camera,
    /// Reads galleries, events, previews and sightings, and identifies stills.
    Viewer,
    /// Does everything.
    Admin,
}

/// What an operation needs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Permission {
    /// Stream frames.
    Stream,
    /// Name the faces in a still.
    Identify,
    /// See who is enrolled and what cameras see.
    View,
    /// Change who is enrolled.
    Edit,
    /// Change what is not within one gallery: the list of galleries, tokens, managed cameras and backups.
    Manage,
}

/// A live token.
#[derive(Clone)]
pub struct Token {
    /// Shown in the audit log.
    pub name: Name,
    /// What it is for.
    pub role: Role,
    /// The only gallery that it may use.
    pub gallery: Option<GalleryScope>,
    /// The only camera ids that it may stream as, unless empty.
    pub cameras: Vec<Name>,
    /// Microseconds since 1970.
    pub created: i64,
    /// When it stops working, likewise.
    pub expires: Option<i64>,
    /// The hash of its secret.
    pub hash: Hash,
    /// Cancelled when the token is revoked. A session's copy is also cancelled when the session ends.
    pub revoked: CancellationToken,
}

/// The one gallery that a token is limited to. A later gallery of the same name is another gallery.
#[derive(Clone, PartialEq)]
pub struct GalleryScope {
    /// Its name, which never changes.
    pub name: Name,
    /// Its id. A token that came from another site, or from an older release, after its gallery had been
    /// deleted has none.
    pub id: Option<GalleryId>,
}

/// The token does not allow the call.
#[derive(Debug, thiserror::Error)]
pub enum Denied {
    #[error("a token with the {} role may not make this call", .0.name())]
    Role(Role),
    #[error("this token is limited to gallery {0:?}")]
    Gallery(String),
    #[error("this token is limited to a gallery {0:?} that has since been deleted or replaced")]
    GalleryGone(String),
    #[error("this token may not stream as camera {0:?}")]
    Camera(String),
    #[error("cross-site requests are refused")]
    CrossSite,
    #[error("a session cannot start another session")]
    Session,
}

impl Role {
    /// Every role.
    pub const ALL: [Self; 3] = [Self::Camera, Self::Viewer, Self::Admin];

    /// The role with this stored name.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|role| role.name() == name)
    }

    /// The stored name.
    pub fn name(self) -> &'static str {
        match self {
            Self::Camera => "camera",
            Self::Viewer => "viewer",
            Self::Admin => "admin",
        }
    }
}

impl Token {
    /// Whether its time is up.
    pub fn has_expired(&self) -> bool {
        self.expires.is_some_and(|expires| expires <= rows::now())
    }

    /// Whether it can make other tokens, and never expires. A site always keeps one such token.
    pub fn is_lasting_manager(&self) -> bool {
        self.expires.is_none() && self.may(Permission::Manage).is_ok()
    }

    /// Checks the role.
    pub fn may(&self, permission: Permission) -> Result<(), Denied> {
        match (self.role, permission, &self.gallery) {
            (Role::Admin, Permission::Manage, Some(only)) => Err(Denied::Gallery(only.name.to_string())),
            (Role::Admin, ..)
            | (Role::Viewer, Permission::View | Permission::Identify, _)
            | (Role::Camera, Permission::Stream | Permission::Identify, _) => Ok(()),
            _ => Err(Denied::Role(self.role)),
        }
    }

    /// Checks the gallery's name. Whoever looks that name up must also check that the token's own gallery
    /// still exists.
    pub fn may_use(&self, gallery: &Name) -> Result<(), Denied> {
        match &self.gallery {
            Some(only) if only.name != *gallery => Err(Denied::Gallery(only.name.to_string())),
            _ => Ok(()),
        }
    }

    /// Checks the camera id.
    pub fn may_stream_as(&self, camera: &Name) -> Result<(), Denied> {
        let allowed = self.cameras.is_empty() || self.cameras.contains(camera);
        if allowed { Ok(()) } else { Err(Denied::Camera(camera.to_string())) }
    }
}
