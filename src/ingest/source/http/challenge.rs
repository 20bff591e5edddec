//! Answers a server's request for a login: Basic (RFC 7617), or Digest with MD5 or SHA-256 (RFC 7616).

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use md5::Md5;
use sha2::{Digest, Sha256};

/// A user name and a password.
pub struct Login {
    pub user: String,
    pub password: String,
}

/// What a `WWW-Authenticate` header asks for.
pub struct Challenge {
    /// The digest's hash. A Basic login has none.
    hash: Option<Hash>,
    parameters: BTreeMap<String, String>,
    /// How often it has been answered.
    answers: u32,
}

#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd)]
enum Hash {
    Md5,
    Sha256,
}

impl Challenge {
    /// Reads the first challenge of a header, if it is one that can be answered.
    pub fn parse(header: &str) -> Option<Self> {
        let (scheme, rest) = header.trim().split_once(' ').unwrap_or((header.trim(), ""));
        let parameters = parameters(rest);
        let algorithm =
            parameters.get("algorithm").map_or_else(|| "md5".to_owned(), |name| name.to_lowercase());
        let hash = match (scheme.to_lowercase().as_str(), algorithm.trim_end_matches("-sess")) {
            ("basic", _) => None,
            ("digest", "md5") => Some(Hash::Md5),
            ("digest", "sha-256") => Some(Hash::Sha256),
            _ => return None,
        };
        Some(Self { hash, parameters, answers: 0 })
    }

    /// Of those that a server offers, the one that shows least of the password.
    pub(super) fn strongest<'a>(headers: impl Iterator<Item = &'a str>) -> Option<Self> {
        headers.filter_map(Self::parse).max_by_key(|challenge| challenge.hash)
    }

    pub fn is_md5(&self) -> bool {
        self.hash == Some(Hash::Md5)
    }

    /// Whether the server makes up a value for it, which expires.
    pub(super) fn can_expire(&self) -> bool {
        self.hash.is_some()
    }

    /// The `Authorization` header of a GET of `target`. `own_nonce` must be random.
    pub(super) fn answer(
        &mut self,
        Login { user, password }: &Login,
        target: &str,
        own_nonce: &str,
    ) -> String {
        let Some(kind) = self.hash else {
            return format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}")));
        };
        self.answers += 1;
        let hash = |parts: &[&str]| match kind {
            Hash::Md5 => hex::encode(Md5::digest(parts.join(":"))),
            Hash::Sha256 => hex::encode(Sha256::digest(parts.join(":"))),
        };
        let given = |name: &str| self.parameters.get(name).map(String::as_str);
        let (realm, nonce) = (given("realm").unwrap_or_default(), given("nonce").unwrap_or_default());
        let mut secret = hash(&[user, realm, password]);
        if given("algorithm").is_some_and(|name| name.to_lowercase().ends_with("-sess")) {
            secret = hash(&[&secret, nonce, own_nonce]);
        }
        let (request, count) = (hash(&["GET", target]), format!("{:08x}", self.answers));
        let mut fields = vec![
            quoted("username", user),
            quoted("realm", realm),
            quoted("nonce", nonce),
            quoted("uri", target),
        ];
        let response = if given("qop").is_some() {
            fields.extend(["qop=auth".to_owned(), format!("nc={count}"), quoted("cnonce", own_nonce)]);
            hash(&[&secret, nonce, &count, own_nonce, "auth", &request])
        } else {
            hash(&[&secret, nonce, &request])
        };
        fields.push(quoted("response", &response));
        fields.extend(given("algorithm").map(|name| format!("algorithm={name}")));
        fields.extend(given("opaque").map(|value| quoted("opaque", value)));
        format!("Digest {}", fields.join(", "))
    }
}

fn quoted(name: &str, value: &str) -> String {
    let value = value.replace(char::is_control, "").replace('\\', "\\\\").replace('"', "\\\"");
    format!("{name}=\"{value}\"")
}

/// Reads `name=value, name="value"`, which HLS uses too. Names come in lower case, and the first of two
/// equal ones counts.
pub(super) fn parameters(text: &str) -> BTreeMap<String, String> {
    let (mut found, mut characters) = (BTreeMap::new(), text.chars());
    while !characters.as_str().is_empty() {
        let (mut field, mut in_quotes) = (String::new(), false);
        while let Some(character) = characters.next() {
            match character {
                '"' => in_quotes = !in_quotes,
                '\\' if in_quotes => field.extend(characters.next()),
                ',' if !in_quotes => break,
                other => field.push(other),
            }
        }
        if let Some((name, value)) = field.split_once('=') {
            found.entry(name.trim().to_lowercase()).or_insert_with(|| value.trim().to_owned());
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn the_examples_of_rfc_7616_are_answered() {
        let login = Login { user: "Mufasa".to_owned(), password: "Circle of Life".to_owned() };
        for (algorithm, expected) in [
            ("MD5", "8ca523f5e9506fed4657c9700eebdbec"),
            ("SHA-256", "753927fa0e85d155564e2e272a28d1802ca10daf4496794697cf8db5856cb6c1"),
        ] {
            let header = format!(
                "Digest realm=\"http-auth@example.org\", qop=\"auth, auth-int\", algorithm={algorithm}, \
                 nonce=\"7ypf/xlj9XXwfDPEoM4URrv/xwf94BcCAzFZH4GiTo0v\""
            );
            let mut challenge = Challenge::strongest([header.as_str(), "Basic realm=x"].into_iter()).unwrap();
            let answer =
                challenge.answer(&login, "/dir/index.html", "f2/wE4q74E6zIJEtWaHKaf5wv/H5QzzpXusqGemxURZJ");
            assert_eq!(parameters(&answer)["response"], expected);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_quoted_value_is_read_back_whole(values in prop::collection::vec("[a=,\"\\\\é]{0,8}", 2)) {
            let read = parameters(&format!("{}, {}", quoted("One", &values[0]), quoted("two", &values[1])));
            prop_assert_eq!(Vec::from_iter(read.into_values()), values);
        }
    }
}
