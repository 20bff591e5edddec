//! Who is calling, and what they may do.

mod audit;
mod keyring;
mod secret;
mod sessions;
mod token;

use std::sync::Arc;

pub use audit::Action;
pub use keyring::Keyring;
pub use secret::{Hash, Secret};
pub use sessions::{Credential, Sessions};
pub use token::{Denied, GalleryScope, Permission, Role, Token};

/// The authenticated author of a request.
#[derive(Clone)]
pub struct Caller {
    /// The token that the request carried, or that its session stands in for.
    pub token: Arc<Token>,
    /// What the request carried.
    pub credential: Credential,
    /// The hash of the request's idempotency key, if it had one.
    pub request_key: Option<Hash>,
}
