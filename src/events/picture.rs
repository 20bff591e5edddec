//! Links to visits' pictures, for notifications.
//!
//! A link is signed with a key that belongs to its one visit and is stored with it. So it opens no other
//! picture, works at any replica, and is dead once the visit is erased.

use std::time::{Duration, SystemTime};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;
use url::Url;

use crate::id::VisitId;

/// How long after its event a link works. An event may take ten minutes to be delivered.
const LIFETIME: Duration = Duration::from_secs(15 * 60);

/// What an event knows of its visit.
#[derive(Clone, Copy, Debug)]
pub struct VisitRef {
    /// The visit.
    pub id: VisitId,
    /// Signs the links to its picture.
    pub link_key: [u8; 16],
}

/// The part of a link after its `?`.
#[derive(Default, serde::Deserialize)]
#[serde(default)]
pub struct LinkProof {
    /// Seconds since 1970.
    expires: u64,
    signature: String,
}

impl VisitRef {
    /// The link to the visit's picture for an event at `time`. `base` is the daemon's HTTP address.
    pub fn link(&self, base: &Url, time: SystemTime) -> String {
        let expires = seconds(time + LIFETIME);
        let signature =
            URL_SAFE_NO_PAD.encode(signer(&self.link_key, self.id, expires).finalize().into_bytes());
        let base = base.as_str().trim_end_matches('/');
        format!("{base}/pictures/{}?expires={expires}&signature={signature}", self.id)
    }
}

impl LinkProof {
    /// Whether the link's time has yet to run out.
    pub fn is_current(&self) -> bool {
        self.expires > seconds(SystemTime::now())
    }

    /// Whether it was made for this visit, with this key.
    pub fn is_signed_for(&self, id: VisitId, link_key: &[u8]) -> bool {
        let signature = URL_SAFE_NO_PAD.decode(&self.signature);
        signature.is_ok_and(|signature| signer(link_key, id, self.expires).verify_slice(&signature).is_ok())
    }
}

fn signer(key: &[u8], id: VisitId, expires: u64) -> Hmac<Sha256> {
    let signer = Hmac::<Sha256>::new_from_slice(key).expect("HMAC takes a key of any length");
    signer.chain_update(format!("{id}.{expires}"))
}

fn seconds(time: SystemTime) -> u64 {
    time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_runs_out() {
        let visit = VisitRef { id: VisitId(7), link_key: [1; 16] };
        let proof = |age| {
            let link = Url::parse(&visit.link(&"http://rlrc.test".parse().unwrap(), SystemTime::now() - age));
            let values = Vec::from_iter(link.unwrap().query_pairs().map(|(_, value)| value.into_owned()));
            LinkProof { expires: values[0].parse().unwrap(), signature: values[1].clone() }
        };
        let (fresh, old) = (proof(LIFETIME / 2), proof(LIFETIME));
        assert!(fresh.is_current() && fresh.is_signed_for(visit.id, &visit.link_key));
        assert!(!old.is_current() && old.is_signed_for(visit.id, &visit.link_key));
    }
}
