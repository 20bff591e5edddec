//! Short-lived stand-ins for tokens, so that a browser or a link never holds the token itself.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use tokio_util::sync::DropGuard;

use super::{Hash, Secret, Token};

const CODE_LIFETIME: Duration = Duration::from_secs(5 * 60);
const SESSION_LIFETIME: Duration = Duration::from_secs(12 * 60 * 60);
/// Past this, a token's oldest session makes room.
const MAX_SESSIONS_PER_TOKEN: usize = 64;

/// What a request was authenticated by.
#[derive(Clone, PartialEq)]
pub enum Credential {
    /// The token's own secret.
    Token,
    /// A one-time sign-in code, now spent.
    Code,
    /// A session, with its hash.
    Session(Hash),
}

/// The sessions and sign-in codes of this daemon, in memory only.
#[derive(Default)]
pub struct Sessions(Mutex<VecDeque<ConsoleSession>>);

struct ConsoleSession {
    hash: Hash,
    token: Arc<Token>,
    expires: SystemTime,
    /// Ends the session's open streams when it is dropped. A sign-in code has none.
    streams: Option<DropGuard>,
}

impl ConsoleSession {
    fn is_live(&self) -> bool {
        SystemTime::now() < self.expires && !self.token.revoked.is_cancelled()
    }
}

impl Sessions {
    /// Starts a session or makes a sign-in code. Returns its secret and when it expires.
    pub fn start(&self, token: &Token, one_time: bool) -> (Secret, SystemTime) {
        let secret = Secret::random();
        let expires = SystemTime::now() + if one_time { CODE_LIFETIME } else { SESSION_LIFETIME };
        let mut sessions = self.0.lock();
        let mut own = 0;
        sessions.retain(|session| {
            let same_token = session.token.hash == token.hash;
            own += usize::from(same_token);
            !same_token || own < MAX_SESSIONS_PER_TOKEN
        });
        let token = Arc::new(Token { revoked: token.revoked.child_token(), ..token.clone() });
        let streams = (!one_time).then(|| token.revoked.clone().drop_guard());
        sessions.push_front(ConsoleSession { hash: secret.hash(), token, expires, streams });
        (secret, expires)
    }

    /// The token that a secret with this hash stands in for. This spends a sign-in code.
    pub fn redeem(&self, hash: &Hash) -> Option<(Arc<Token>, Credential)> {
        let mut sessions = self.0.lock();
        let index = sessions.iter().position(|session| session.hash == *hash && session.is_live())?;
        Some(if sessions[index].streams.is_none() {
            (sessions.remove(index)?.token, Credential::Code)
        } else {
            (sessions[index].token.clone(), Credential::Session(hash.clone()))
        })
    }

    /// Ends the sessions whose time is up.
    pub fn expire(&self) {
        self.0.lock().retain(ConsoleSession::is_live);
    }

    /// Ends a session.
    pub fn end(&self, hash: &Hash) {
        self.0.lock().retain(|session| session.hash != *hash);
    }
}
