//! Frigate's HTTP API, with its login.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow, bail, ensure};
use bytes::Bytes;
use http::header::{CONTENT_TYPE, COOKIE, SET_COOKIE};
use http::{HeaderValue, Method, StatusCode};
use http_body_util::{BodyExt, Limited};
use percent_encoding::percent_decode_str;
use reqwest::{Body, Client, Response, Url};
use serde::Deserialize;
use serde_json::{Value, json};

use super::FrigateError;
use super::health::Link;
use super::message::SubLabel;
use crate::backoff::Backoff;
use crate::events::sinks::webhook::direct_client;

/// Room for a 4K snapshot.
const MAX_ANSWER_BYTES: usize = 16 << 20;
/// Frigate can be set to lock out an address after a few refused logins, so they are this far apart.
const PAUSE_AFTER_REFUSAL: Duration = Duration::from_secs(5 * 60);
/// The whole frame at its own size, whatever Frigate's settings for snapshots are.
const WHOLE_FRAME: &str = "crop=0&height=0&timestamp=0&quality=90";

/// One Frigate. No error here repeats a URL or an answer, which may hold a password or a name.
pub struct Api {
    /// It ends with `/api/`.
    base: Url,
    client: Client,
    /// The body of a login, if the URL has a user.
    login: Option<Value>,
    session: tokio::sync::Mutex<Session>,
    link: Link,
}

/// A call failed, and may be tried again. The cause has been logged.
pub struct Failed;

/// What a call gives, which is `None` if Frigate does not know the object.
pub type Answer<T> = Result<Option<T>, Failed>;

#[derive(Default)]
struct Session {
    cookie: Option<HeaderValue>,
    refused: Option<Instant>,
}

#[derive(Deserialize)]
struct StoredEvent {
    sub_label: Option<SubLabel>,
}

impl Api {
    /// Checks the settings. `url` is Frigate's own, with any user and password.
    pub fn new(url: &str, authority: Option<&Path>) -> Result<Self, FrigateError> {
        let is_plain =
            |url: &Url| ["http", "https"].contains(&url.scheme()) && url.query().or(url.fragment()).is_none();
        let mut base = Url::parse(url).ok().filter(is_plain).ok_or(FrigateError::Url)?;
        let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let login = (!base.username().is_empty()).then(
            || json!({"user": decoded(base.username()), "password": decoded(base.password().unwrap_or_default())}),
        );
        base.set_username("").and(base.set_password(None)).or(Err(FrigateError::Url))?;
        base.path_segments_mut().or(Err(FrigateError::Url))?.pop_if_empty().extend(["api", ""]);
        let client = direct_client(authority)?;
        Ok(Self { base, client, login, session: Default::default(), link: Link::new("api") })
    }

    /// Asks until Frigate answers, so that a wrong setting shows in the log before anybody comes by.
    pub async fn greet(&self) {
        let mut pauses = Backoff::default();
        loop {
            match self.try_call(Method::GET, "profile", None).await {
                Ok(Some(_)) => return self.link.worked(),
                Ok(None) => _ = self.failed(anyhow!("there is no Frigate API at this URL")),
                Err(error) => _ = self.failed(error),
            }
            tokio::time::sleep(pauses.pause()).await;
        }
    }

    /// The object's best frame so far, with its box drawn on it if `outlined`.
    pub async fn snapshot(&self, id: &str, outlined: bool) -> Answer<Bytes> {
        let path = format!("events/{id}/snapshot.jpg?{WHOLE_FRAME}&bbox={}", u8::from(outlined));
        self.call(Method::GET, &path, None).await
    }

    /// The sub label in Frigate's database, which holds only the objects that have a clip or a saved snapshot.
    pub async fn stored_sub_label(&self, id: &str) -> Answer<Option<SubLabel>> {
        let Some(body) = self.call(Method::GET, &format!("events/{id}"), None).await? else {
            return Ok(None);
        };
        let event = serde_json::from_slice::<StoredEvent>(&body);
        Ok(Some(event.map_err(|_| self.failed(anyhow!("its answer is not an event")))?.sub_label))
    }

    /// Sets the object's sub label. An empty one clears it.
    pub async fn set_sub_label(&self, id: &str, text: &str) -> Answer<Bytes> {
        self.call(Method::POST, &format!("events/{id}/sub_label"), Some(&json!({"subLabel": text}))).await
    }

    async fn call(&self, method: Method, path: &str, body: Option<&Value>) -> Answer<Bytes> {
        let answer = self.try_call(method, path, body).await;
        answer.inspect(|_| self.link.worked()).map_err(|error| self.failed(error))
    }

    fn failed(&self, error: anyhow::Error) -> Failed {
        self.link.failed(&error, "--frigate-ca-cert");
        Failed
    }

    async fn try_call(
        &self,
        method: Method,
        path: &str,
        body: Option<&Value>,
    ) -> anyhow::Result<Option<Bytes>> {
        let cookie = self.session.lock().await.cookie.clone();
        let mut response = self.send(method.clone(), path, body, cookie.clone()).await?;
        if response.status() == StatusCode::UNAUTHORIZED {
            response = self.send(method, path, body, Some(self.log_in(cookie).await?)).await?;
        }
        match response.status() {
            StatusCode::NOT_FOUND => return Ok(None),
            StatusCode::FORBIDDEN => bail!("it does not allow this user the call: give them the admin role"),
            status => ensure!(status.is_success(), "it answered {status}"),
        }
        let body = Limited::new(Body::from(response), MAX_ANSWER_BYTES).collect().await;
        Ok(Some(body.map_err(anyhow::Error::from_boxed)?.to_bytes()))
    }

    /// A session's cookie, other than the `refused` one.
    async fn log_in(&self, refused: Option<HeaderValue>) -> anyhow::Result<HeaderValue> {
        const REFUSED: &str = "it refused the user name or the password";
        let login = self.login.as_ref().context("it asks for a login: put USER:PASSWORD@ in --frigate")?;
        let mut session = self.session.lock().await;
        // Another call may have logged in meanwhile.
        if let Some(newer) = session.cookie.clone().filter(|cookie| Some(cookie) != refused.as_ref()) {
            return Ok(newer);
        }
        ensure!(session.refused.is_none_or(|refused| refused.elapsed() >= PAUSE_AFTER_REFUSAL), REFUSED);
        let response = self.send(Method::POST, "login", Some(login), None).await?;
        if response.status().is_client_error() {
            session.refused = Some(Instant::now());
            bail!(REFUSED);
        }
        ensure!(response.status().is_success(), "it answered {} to a login", response.status());
        // The cookie's name is a setting of Frigate, so whatever it sets is sent back.
        let set = response.headers().get_all(SET_COOKIE).iter();
        let pairs = Vec::from_iter(set.filter_map(|cookie| cookie.to_str().ok()?.split(';').next()));
        let mut cookie = HeaderValue::from_str(&pairs.join("; "))?;
        cookie.set_sensitive(true);
        Ok(session.cookie.insert(cookie).clone())
    }

    async fn send(
        &self,
        method: Method,
        path: &str,
        body: Option<&Value>,
        cookie: Option<HeaderValue>,
    ) -> anyhow::Result<Response> {
        let mut request = self.client.request(method, self.base.join(path)?);
        if let Some(cookie) = cookie {
            request = request.header(COOKIE, cookie);
        }
        if let Some(body) = body {
            request = request.header(CONTENT_TYPE, "application/json").body(body.to_string());
        }
        Ok(request.send().await.map_err(reqwest::Error::without_url)?)
    }
}
