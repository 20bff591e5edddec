//! Posts each event to a URL, in order, signed as the Standard Webhooks specification describes.

use std::path::Path;
use std::time::{Duration, SystemTime};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use reqwest::{Client, StatusCode, Url, redirect};
use sha2::Sha256;

use super::SinkError;
use super::outbox::{self, Outbox, SinkOutcome};
use crate::events::FeedItem;
use crate::tls::ServerTrust;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(15);
/// A 404 may mean that the receiver is being deployed, or that it has no use for this one event. So
/// the event is retried, but only up to this age, which bounds how late it makes those behind it.
const MAX_NOT_FOUND_AGE: Duration = Duration::from_secs(60);
/// The least that the Standard Webhooks specification allows.
const MIN_KEY_BYTES: usize = 24;

/// One receiver.
pub struct Webhook {
    url: Url,
    signer: Hmac<Sha256>,
    client: Client,
}

impl Webhook {
    /// Checks the settings. `secret` is base64, with or without `whsec_` in front.
    pub fn new(url: &str, secret: &str, authority: Option<&Path>) -> Result<Self, SinkError> {
        let url = Url::parse(url).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
        let key = BASE64_STANDARD.decode(secret.trim().trim_start_matches("whsec_")).unwrap_or_default();
        let signer = Hmac::new_from_slice(&key).ok().filter(|_| key.len() >= MIN_KEY_BYTES);
        let client = direct_client(authority)?;
        Ok(Self { url: url.ok_or(SinkError::WebhookUrl)?, signer: signer.ok_or(SinkError::Secret)?, client })
    }

    pub(super) async fn run(self, mut outbox: Outbox) {
        while let Some(item) = outbox.peek().await {
            match self.post(&item).await {
                Ok(status) if status.is_success() => {
                    outbox.settle(&item, SinkOutcome::Delivered);
                    continue;
                }
                Ok(status) => {
                    outbox.failed(format_args!("the receiver answered {status}"));
                    if !is_worth_retrying(status, item.event.time.elapsed().unwrap_or_default()) {
                        outbox.settle(&item, SinkOutcome::Refused);
                        continue;
                    }
                }
                // A URL's path or query is often its password.
                Err(error) => outbox.unreachable(&error.without_url().into(), "--webhook-ca-cert"),
            }
            if !outbox.pause().await {
                return;
            }
        }
    }

    async fn post(&self, item: &FeedItem) -> reqwest::Result<StatusCode> {
        let (id, body) = (item.cursor.to_string(), outbox::body(item));
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        let signature = self.signer.clone().chain_update(format!("{id}.{now}.{body}")).finalize();
        let request = self
            .client
            .post(self.url.clone())
            .header("content-type", "application/json")
            .header("webhook-id", id)
            .header("webhook-timestamp", now)
            .header("webhook-signature", format!("v1,{}", BASE64_STANDARD.encode(signature.into_bytes())));
        Ok(request.body(body).send().await?.status())
    }
}

/// A client that sends names to the URL that it is given and nowhere else: to no proxy, and on no redirect.
/// It trusts the certificates in the file `authority`, or else the system's.
pub fn direct_client(authority: Option<&Path>) -> Result<Client, SinkError> {
    let builder = Client::builder()
        .redirect(redirect::Policy::none())
        .no_proxy()
        .tls_backend_preconfigured(ServerTrust::new(authority)?.client_config())
        .timeout(REQUEST_TIMEOUT)
        .user_agent(concat!("rlrc/", env!("CARGO_PKG_VERSION")));
    Ok(builder.build()?)
}

/// Whether an event of this age that was answered with `status` may yet be accepted.
fn is_worth_retrying(status: StatusCode, age: Duration) -> bool {
    match status {
        StatusCode::NOT_FOUND => age < MAX_NOT_FOUND_AGE,
        StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS => true,
        _ => status.is_server_error(),
    }
}
