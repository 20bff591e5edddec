//! Rations the tries of a password, since cameras lock a host out after a few wrong ones.
//!
//! The count is kept for the whole process, by host and login. So the channels of one recorder, which
//! all connect at once, make two tries between them.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use sha2::{Digest, Sha256};
use url::{Position, Url};

use super::SourceError;
use super::watchdog::{POLL_INTERVAL, Watchdog};

const MAX_TRIES: usize = 2;
/// How long a refusal counts.
const MEMORY: Duration = Duration::from_secs(15 * 60);

/// The process's logins.
pub static LOGINS: Logins = Logins::new();

pub struct Logins {
    records: Mutex<BTreeMap<Key, Record>>,
    attempt_ended: Condvar,
}

/// A hash of a host and a login.
type Key = [u8; 32];

#[derive(Default)]
struct Record {
    refusals: Vec<Instant>,
    /// Attempts that have begun, and may yet be refused.
    under_way: usize,
}

impl Logins {
    const fn new() -> Self {
        Self { records: Mutex::new(BTreeMap::new()), attempt_ended: Condvar::new() }
    }

    /// Runs `connect`, which tries the URL's password once at most, unless its tries are used up.
    pub fn attempt<T>(
        &self,
        url: &Url,
        watchdog: &Watchdog,
        connect: impl FnOnce() -> Result<T, SourceError>,
    ) -> Result<T, SourceError> {
        let key = key(url);
        while !self.begin(key, Instant::now())? {
            self.attempt_ended.wait_for(&mut self.records.lock(), POLL_INTERVAL);
            watchdog.reset();
            watchdog.check()?;
        }
        let outcome = connect();
        self.end(key, outcome.as_ref().err(), Instant::now());
        outcome
    }

    /// Notes that a login stopped working. Finding that out may have taken both tries: one with the
    /// old challenge, and one with a fresh one.
    pub fn revoked(&self, url: &Url) {
        self.records.lock().entry(key(url)).or_default().refusals.extend([Instant::now(); MAX_TRIES]);
    }

    /// Whether an attempt may begin now. If not, it must wait for the outcome of others.
    fn begin(&self, key: Key, now: Instant) -> Result<bool, SourceError> {
        let mut records = self.records.lock();
        records.retain(|_, record| {
            record.refusals.retain(|&refused| now - refused <= MEMORY);
            record.under_way > 0 || !record.refusals.is_empty()
        });
        let record = records.entry(key).or_default();
        if record.refusals.len() >= MAX_TRIES {
            return Err(SourceError::LoginWithheld);
        }
        let may_begin = record.refusals.len() + record.under_way < MAX_TRIES;
        record.under_way += usize::from(may_begin);
        Ok(may_begin)
    }

    fn end(&self, key: Key, error: Option<&SourceError>, now: Instant) {
        if let Some(record) = self.records.lock().get_mut(&key) {
            record.under_way -= 1;
            match error {
                Some(SourceError::Login | SourceError::LoginOrNoVideo) => record.refusals.push(now),
                // The password is right, so any refusal was about another channel.
                None => record.refusals.clear(),
                Some(_) => {}
            }
        }
        self.attempt_ended.notify_all();
    }
}

/// The value of a parameter with a name that cameras give to a password.
pub fn password_in_query(url: &Url) -> Option<Cow<'_, str>> {
    let is_password = |name: &str| ["pass", "pwd"].iter().any(|part| name.to_lowercase().contains(part));
    url.query_pairs().find(|(name, _)| is_password(name)).map(|(_, value)| value)
}

/// The login is in the user part or the query. If it is in neither, it may be anywhere in the path.
fn key(url: &Url) -> Key {
    let in_query = password_in_query(url);
    let login = match (&url[Position::BeforeUsername..Position::AfterPassword], &in_query) {
        ("", None) => &url[Position::BeforePath..],
        ("", Some(password)) => password,
        (user_part, _) => user_part,
    };
    Sha256::digest(format!("{} {login}", &url[Position::BeforeHost..Position::AfterPort])).into()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn channels_share_a_count_and_a_new_password_has_its_own() {
        let of = |url: &str| key(&url.parse().unwrap());
        assert_eq!(of("rtsp://a:old@nvr/1"), of("rtsp://a:old@nvr/2"));
        assert_eq!(of("http://nvr/?channel=1&password=old"), of("http://nvr/?channel=2&password=old"));
        assert_ne!(of("rtsp://a:old@nvr/1"), of("rtsp://a:new@nvr/1"));
        assert_ne!(of("rtsp://a:old@nvr/1"), of("rtsp://a:old@door/1"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_wrong_password_is_tried_twice_in_any_15_minutes(pauses in prop::collection::vec(0..400u64, 60)) {
            let (logins, mut now, mut tries) = (Logins::new(), Instant::now(), Vec::new());
            for pause in pauses {
                now += Duration::from_secs(pause);
                // Three channels ask at once.
                let begun = (0..3).filter(|_| matches!(logins.begin([0; 32], now), Ok(true))).count();
                for _ in 0..begun {
                    logins.end([0; 32], Some(&SourceError::Login), now);
                    tries.push(now);
                }
            }
            prop_assert!(tries.len() > MAX_TRIES);
            prop_assert!(tries.windows(3).all(|three| three[2] - three[0] > Duration::from_secs(900)));
        }
    }
}
