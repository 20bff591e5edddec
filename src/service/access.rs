//! Tokens, sessions and the audit log.

use std::sync::Arc;
use std::time::SystemTime;

use super::change::Change;
use super::expiry::in_future;
use super::limits::{self, at_most};
use super::page::page_size;
use super::replica::Replica;
use super::{BadRequest, Error, Page, Precondition};
use crate::access::{Action, Caller, Credential, Denied, Hash, Permission, Role, Secret, Sessions, Token};
use crate::gallery::Gallery;
use crate::name::Name;
use crate::store::rows::{self, AuditEntry, Record};

/// The name of the token that the first start makes.
const FIRST_ADMIN: &str = "admin";

/// A token that is asked for.
pub struct NewToken<'a> {
    /// Unique among live tokens.
    pub name: &'a str,
    /// What it is for.
    pub role: Option<Role>,
    /// The only gallery that it may use, unless empty.
    pub gallery: &'a str,
    /// The only camera ids that it may stream as, unless empty.
    pub cameras: &'a [String],
    /// When it stops working, in microseconds since 1970.
    pub expires: Option<i64>,
}

/// The operations on tokens, sessions and the audit log. Clones share the sessions.
#[derive(Clone)]
pub struct Access {
    replica: Arc<Replica>,
    sessions: Arc<Sessions>,
}

impl Access {
    pub(super) fn new(replica: Arc<Replica>) -> Self {
        Self { replica, sessions: Arc::default() }
    }

    /// Finds who presented `secret`.
    pub fn authenticate(&self, secret: &str, request_key: Option<&[u8]>) -> Result<Caller, Error> {
        let hash = Hash::of(secret);
        let snapshot = self.replica.snapshot();
        let own = snapshot.keyring.get(&hash).map(|token| (token.clone(), Credential::Token));
        let (token, credential) = own.or_else(|| self.sessions.redeem(&hash)).ok_or(Error::BadToken)?;
        if token.has_expired() {
            return Err(Error::BadToken);
        }
        snapshot.check_scope(&token)?;
        Ok(Caller { token, credential, request_key: request_key.map(Hash::of) })
    }

    /// Makes `secret` the admin token if the site has no admin, or in place of the first admin
    /// token if `reset`. `keep` must save the secret, and runs before it is committed. Returns
    /// whether the token was made.
    pub async fn ensure_admin(
        &self,
        secret: &Secret,
        reset: bool,
        keep: impl FnOnce() -> Result<(), String>,
    ) -> Result<bool, Error> {
        if self.replica.snapshot().keyring.managers() > 0 && !reset {
            return Ok(false);
        }
        let mut change = self.replica.begin_change("rlrc serve", Action::CreateToken, FIRST_ADMIN).await?;
        let keyring = change.before.keyring.clone();
        if keyring.managers() > 0 && !reset || keyring.get(&secret.hash()).is_some() {
            return Ok(false);
        }
        if change.writer.tokens().await?.iter().any(|row| row.hash == secret.hash().0) {
            return Err(Precondition::RevokedAdminToken.into());
        }
        if let Some(old) = keyring.named(FIRST_ADMIN) {
            change.writer.revoke_token(&old.hash.0).await?;
        }
        keep().map_err(Precondition::AdminTokenNotSaved)?;
        insert_token(&mut change, secret, FIRST_ADMIN, Role::Admin, None, &[], None).await?;
        change.commit().await.map(|_| true)
    }

    /// Makes a token. Its secret is not kept.
    pub async fn create_token(
        &self,
        caller: &Caller,
        new: NewToken<'_>,
    ) -> Result<(Arc<Token>, Secret), Error> {
        caller.token.may(Permission::Manage)?;
        let (name, gallery) =
            (Name::parse("token's name", new.name)?, Name::optional("gallery name", new.gallery)?);
        let (role, expires) = (new.role.ok_or(BadRequest::NoRole)?, in_future(new.expires)?);
        at_most(limits::MAX_CAMERAS_PER_REQUEST, "camera ids", new.cameras.len())?;
        let cameras =
            new.cameras.iter().map(|id| Name::parse("camera id", id)).collect::<Result<Vec<_>, _>>()?;
        if role != Role::Camera && !cameras.is_empty() {
            return Err(BadRequest::CamerasOnOtherRole.into());
        }

        let (secret, exists) = (Secret::random(), || Error::Exists("token", name.to_string()));
        let created = self.replica.change(caller, Action::CreateToken, &name, async |change| {
            if change.before.keyring.named(&name).is_some() {
                return Err(exists());
            }
            at_most(limits::MAX_TOKENS, "tokens", change.before.keyring.iter().len() + 1)?;
            let gallery = gallery.map(|name| change.before.gallery(&name)).transpose()?;
            insert_token(change, &secret, &name, role, gallery, &cameras, expires).await
        });
        // A repeated request finds no token with this secret. The first one's cannot be shown again.
        let token = created.await?.after.keyring.get(&secret.hash()).cloned().ok_or_else(exists)?;
        Ok((token, secret))
    }

    /// The live tokens, in order of name, each with whether the gallery that it is limited to is gone.
    pub fn list_tokens(&self, caller: &Caller) -> Result<Vec<(Arc<Token>, bool)>, Error> {
        caller.token.may(Permission::Manage)?;
        self.replica.check_fresh()?;
        let snapshot = self.replica.snapshot();
        let listed = |token: &Arc<Token>| (token.clone(), snapshot.check_scope(token).is_err());
        let mut tokens: Vec<_> = snapshot.keyring.iter().map(listed).collect();
        tokens.sort_by(|a, b| a.0.name.cmp(&b.0.name));
        Ok(tokens)
    }

    /// Revokes a token, with its open streams and sessions.
    pub async fn revoke_token(&self, caller: &Caller, name: &str) -> Result<(), Error> {
        caller.token.may(Permission::Manage)?;
        let name = Name::parse("token's name", name)?;
        let revoked = self.replica.change(caller, Action::RevokeToken, &name, async |change| {
            let keyring = change.before.keyring.clone();
            let token = keyring.named(&name).ok_or_else(|| Error::NotFound("token", name.to_string()))?;
            if token.is_lasting_manager() && keyring.managers() == 1 {
                return Err(Precondition::OnlyAdminToken.into());
            }
            Ok(change.writer.revoke_token(&token.hash.0).await?)
        });
        revoked.await.map(drop)
    }

    /// Starts a console session, or makes a one-time code that starts one.
    pub fn create_session(&self, caller: &Caller, one_time: bool) -> Result<(Secret, SystemTime), Error> {
        caller.token.may(Permission::View)?;
        match (&caller.credential, one_time) {
            (Credential::Token, _) | (Credential::Code, false) => {
                Ok(self.sessions.start(&caller.token, one_time))
            }
            _ => Err(Denied::Session.into()),
        }
    }

    /// Ends the caller's session, if it called with one.
    pub fn delete_session(&self, caller: &Caller) -> Result<(), Error> {
        caller.token.may(Permission::View)?;
        if let Credential::Session(hash) = &caller.credential {
            self.sessions.end(hash);
        }
        Ok(())
    }

    pub(super) fn expire_sessions(&self) {
        self.sessions.expire();
    }

    /// A page of the audit log, newest first.
    pub async fn list_audit(
        &self,
        caller: &Caller,
        size: u32,
        token: &str,
    ) -> Result<Page<AuditEntry>, Error> {
        caller.token.may(Permission::Manage)?;
        let before = match token.split_once(':') {
            None if token.is_empty() => Some((i64::MAX, 0)),
            parts => parts.and_then(|(time, id)| time.parse().ok().zip(id.parse().ok())),
        };
        let (before, size) = (before.ok_or(BadRequest::PageToken)?, page_size(size, limits::MAX_PAGE_SIZE));
        let entries = self.replica.store.read().await?.audit(before, size as i64 + 1).await?;
        Ok(Page::cut(entries, size, |last| format!("{}:{}", last.time, last.id)))
    }
}

async fn insert_token(
    change: &mut Change,
    secret: &Secret,
    name: &str,
    role: Role,
    gallery: Option<Arc<Gallery>>,
    cameras: &[Name],
    expires: Option<i64>,
) -> Result<(), Error> {
    let row = rows::Token {
        hash: secret.hash().0,
        name: name.to_owned(),
        role: role.name().to_owned(),
        gallery: gallery.as_ref().map(|gallery| gallery.name.to_string()).unwrap_or_default(),
        gallery_id: gallery.map(|gallery| gallery.id.0),
        cameras: cameras.iter().map(Name::to_string).collect(),
        created: rows::now(),
        revoked: false,
        expires,
    };
    Ok(change.writer.insert(vec![Record::Token(row)]).await?)
}
