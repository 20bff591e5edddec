//! People and tokens whose time is up. The daemon erases or revokes them just as an admin would.

use std::sync::Arc;
use std::time::Duration;

use super::people::People;
use super::replica::Replica;
use super::{BadRequest, Error, SubjectRef};
use crate::access::Action;
use crate::chores::await_round;
use crate::store::rows;

/// How often the daemon looks for them.
const PERIOD: Duration = Duration::from_secs(1);
/// Who the audit log says made the change.
const ACTOR: &str = "expiry";
/// The start of the year 10000, in microseconds since 1970. The API's timestamps end there.
const END_OF_TIME: i64 = 253_402_300_800_000_000;

/// Refuses an expiry that has passed, since a slip in the year would otherwise erase someone at once.
pub(super) fn in_future(expires: Option<i64>) -> Result<Option<i64>, BadRequest> {
    let is_valid = expires.is_none_or(|expires| (rows::now()..END_OF_TIME).contains(&expires));
    if is_valid { Ok(expires) } else { Err(BadRequest::Expiry) }
}

/// Works until it is dropped. Every replica does this, and whichever comes first makes the change.
pub(super) async fn enforce(people: People) {
    let mut failing = false;
    loop {
        let outcome = revoke_tokens(&people.replica).await.and(erase_subjects(&people).await);
        if let (Err(error), false) = (&outcome, failing) {
            tracing::warn!(%error, "cannot yet erase what has expired");
        }
        failing = outcome.is_err();
        await_round(PERIOD).await;
    }
}

async fn revoke_tokens(replica: &Arc<Replica>) -> Result<(), Error> {
    let expired =
        Vec::from_iter(replica.snapshot().keyring.iter().filter(|token| token.has_expired()).cloned());
    // Their streams end even if the database cannot be written.
    expired.iter().for_each(|token| token.revoked.cancel());
    for token in expired {
        let mut change = replica.begin_change(ACTOR, Action::RevokeToken, &token.name).await?;
        if change.before.keyring.get(&token.hash).is_some() {
            change.writer.revoke_token(&token.hash.0).await?;
            change.commit().await?;
        }
    }
    Ok(())
}

async fn erase_subjects(people: &People) -> Result<(), Error> {
    let (replica, now, mut expired) = (&people.replica, rows::now(), Vec::new());
    for gallery in replica.snapshot().galleries.iter() {
        expired.extend(gallery.subjects().expired(now).map(|id| (gallery.name.clone(), id)));
    }
    for (gallery, id) in expired {
        let cleared = people.prepare_to_erase(&gallery, SubjectRef::with_id(id)).await;
        let mut change = replica.begin_change(ACTOR, Action::DeleteSubject, &gallery).await?;
        // An admin may have put the expiry off meanwhile.
        let Some(gallery) = change.before.galleries.named(&gallery).cloned() else { continue };
        if gallery.subject(id).and_then(|subject| subject.expires).is_some_and(|expires| expires <= now) {
            people.erase(&mut change, &gallery, id, cleared).await?;
            change.commit().await?;
        }
    }
    Ok(())
}
