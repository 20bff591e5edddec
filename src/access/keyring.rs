use std::collections::HashMap;
use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::{GalleryScope, Hash, Role, Token};
use crate::id::GalleryId;
use crate::name::Name;
use crate::store::rows;

/// The live tokens at one moment.
#[derive(Default)]
pub struct Keyring(HashMap<Hash, Arc<Token>>);

impl Keyring {
    /// The keyring that `rows` describe. The open streams and sessions of a token end if it is not live
    /// there, or is bound to another gallery.
    pub fn updated(&self, rows: Vec<rows::Token>) -> Self {
        let live = rows.into_iter().filter(|row| !row.revoked).filter_map(token).map(|token| {
            let unchanged = self.get(&token.hash).filter(|held| held.gallery == token.gallery).cloned();
            (token.hash.clone(), unchanged.unwrap_or_else(|| Arc::new(token)))
        });
        let updated = Self(live.collect());
        let is_kept =
            |token: &Arc<Token>| updated.get(&token.hash).is_some_and(|kept| Arc::ptr_eq(kept, token));
        self.iter().filter(|token| !is_kept(token)).for_each(|token| token.revoked.cancel());
        updated
    }

    /// The token whose secret has this hash.
    pub fn get(&self, hash: &Hash) -> Option<&Arc<Token>> {
        self.0.get(hash)
    }

    /// The token with this name.
    pub fn named(&self, name: &str) -> Option<&Arc<Token>> {
        self.iter().find(|token| &*token.name == name)
    }

    /// Every token, in no order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Arc<Token>> {
        self.0.values()
    }

    /// How many tokens can make other tokens, and never expire.
    pub fn managers(&self) -> usize {
        self.iter().filter(|token| token.is_lasting_manager()).count()
    }
}

/// A token with an unknown role opens nothing.
fn token(row: rows::Token) -> Option<Token> {
    Some(Token {
        name: Name::stored(&row.name),
        role: Role::named(&row.role)?,
        gallery: (!row.gallery.is_empty())
            .then(|| GalleryScope { name: Name::stored(&row.gallery), id: row.gallery_id.map(GalleryId) }),
        cameras: row.cameras.iter().map(|camera| Name::stored(camera)).collect(),
        created: row.created,
        expires: row.expires,
        hash: Hash(row.hash),
        revoked: CancellationToken::new(),
    })
}
