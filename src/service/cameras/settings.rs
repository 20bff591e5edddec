//! A managed camera as it is stored, and what an edit makes of it.

use std::collections::BTreeMap;
use std::sync::Arc;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};
use url::Url;

use crate::id::GalleryId;
use crate::ingest::{CameraSource, DeliveryMode, SourceOptions, SourceSettings};
use crate::name::Name;
use crate::pipeline::LivenessRule;
use crate::pipeline::tracker::TrackerConfig;
use crate::service::limits::{self, at_most};
use crate::service::stream::{StreamSetup, rotation};
use crate::service::{BadRequest, Error};
use crate::store::{StoreError, rows};
use crate::vision::Bounds;

/// A camera that the daemon runs itself. It has no `Debug`, since its source holds a password.
#[derive(Clone, PartialEq)]
pub struct ManagedCamera {
    /// Unique on the site.
    pub id: Name,
    /// The gallery that it searches.
    pub gallery: GalleryId,
    /// When it was added or last changed, which tells these settings from its earlier ones.
    pub changed: i64,
    /// Everything else but its source.
    pub settings: CameraSettings,
    source: String,
}

/// A camera's settings, as `cameras.proto` describes them. In a stored camera, one that is `None` has its
/// default. In an edit, it stays as it is. They are stored as JSON, so a released name never changes.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CameraSettings {
    pub paused: Option<bool>,
    pub rotation: Option<u32>,
    pub min_face: Option<u32>,
    /// Each zone is x, y, width and height.
    pub zones: Option<Vec<[f32; 4]>>,
    pub ignore: Option<Vec<[f32; 4]>>,
    /// In an edit, `Some(None)` brings back the default.
    pub liveness: Option<Option<LivenessRule>>,
    pub every_frame: Option<bool>,
    pub cropped: Option<bool>,
    pub host: Option<String>,
    pub rtsp_transport: Option<String>,
    pub video_size: Option<String>,
    pub pixel_aspect: Option<String>,
    pub snapshot_rate: Option<f64>,
    pub trust_certificate: Option<String>,
    pub pin_certificate: Option<String>,
}

/// What a request sets. The rest stays as it is.
#[derive(Default)]
pub struct CameraEdit {
    /// A URL or a device.
    pub source: Option<String>,
    /// The user name, in place of the URL's.
    pub user: Option<String>,
    /// The password, likewise.
    pub password: Option<String>,
    /// A gallery's name.
    pub gallery: Option<String>,
    /// Everything else.
    pub settings: CameraSettings,
}

/// The site's managed cameras.
#[derive(Default)]
pub struct ManagedCameras(BTreeMap<Name, Arc<ManagedCamera>>);

impl ManagedCameras {
    pub(in crate::service) fn load(rows: Vec<rows::Camera>) -> Result<Self, StoreError> {
        let entry = |row| ManagedCamera::from_row(row).map(|camera| (camera.id.clone(), Arc::new(camera)));
        rows.into_iter().map(entry).collect::<Result<_, _>>().map(Self)
    }

    /// All of them, in order of id.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Arc<ManagedCamera>> {
        self.0.values()
    }

    /// The one with this id.
    pub fn get(&self, id: &str) -> Option<&Arc<ManagedCamera>> {
        self.0.get(id)
    }

    /// Whether one of them has this id in this gallery.
    pub fn has(&self, gallery: GalleryId, id: &str) -> bool {
        self.get(id).is_some_and(|camera| camera.gallery == gallery)
    }
}

impl ManagedCamera {
    /// A camera that has yet to be given a source.
    pub(super) fn blank(id: Name, gallery: GalleryId) -> Self {
        Self { id, gallery, changed: 0, settings: CameraSettings::default(), source: String::new() }
    }

    fn from_row(row: rows::Camera) -> Result<Self, StoreError> {
        let damaged =
            |_| StoreError::Damaged(format!("the settings of camera {:?} cannot be read", row.name));
        let settings = serde_json::from_str(&row.settings).map_err(damaged)?;
        let (id, gallery) = (Name::stored(&row.name), GalleryId(row.gallery_id));
        Ok(Self { id, gallery, changed: row.changed, settings, source: row.source })
    }

    pub(super) fn to_row(&self) -> rows::Camera {
        rows::Camera {
            name: self.id.to_string(),
            gallery_id: self.gallery.0,
            changed: self.changed,
            source: self.source.clone(),
            settings: serde_json::json!(self.settings).to_string(),
        }
    }

    /// Whether a backup's record holds a camera that could have been added.
    pub(in crate::service) fn is_sound(row: &rows::Camera) -> bool {
        Self::from_row(row.clone()).is_ok_and(|camera| camera.source().is_ok())
    }

    /// Whether it is to be left alone.
    pub fn is_paused(&self) -> bool {
        self.settings.paused.unwrap_or_default()
    }

    /// The only host that may run it, if there are replicas.
    pub(super) fn host(&self) -> Option<&str> {
        self.settings.host.as_deref().filter(|host| !host.is_empty())
    }

    /// What may be shown of its source: a device's path, or a URL's scheme, host and port.
    pub fn address(&self) -> String {
        match (self.source.parse::<CameraSource>(), self.source.split_once("://")) {
            (Ok(source @ CameraSource::Network(_)), Some((scheme, _))) => format!("{scheme}://{source}"),
            (source, _) => source.map(|source| source.to_string()).unwrap_or_default(),
        }
    }

    /// Where its frames come from, and how to read them.
    pub(super) fn source(&self) -> Result<(CameraSource, SourceOptions), BadRequest> {
        Ok((self.source.parse()?, self.source_settings().check()?))
    }

    /// Whether the two get the same frames.
    pub(super) fn reads_as(&self, other: &Self) -> bool {
        self.source == other.source && self.source_settings() == other.source_settings()
    }

    fn source_settings(&self) -> SourceSettings {
        let settings = self.settings.clone();
        SourceSettings {
            rtsp_transport: settings.rtsp_transport.unwrap_or_default(),
            trust_certificate: settings.trust_certificate.unwrap_or_default(),
            pin_certificate: settings.pin_certificate.unwrap_or_default(),
            video_size: settings.video_size.unwrap_or_default(),
            pixel_aspect: settings.pixel_aspect.unwrap_or_default(),
            snapshot_rate: settings.snapshot_rate.unwrap_or_default(),
        }
    }

    /// The set-up of its streams, given its gallery's name.
    pub(super) fn setup(&self, gallery: &Name) -> Result<StreamSetup, BadRequest> {
        let settings = &self.settings;
        let bounds = |zones: &Option<Vec<[f32; 4]>>| {
            zones.iter().flatten().map(|&[x, y, width, height]| Bounds { x, y, width, height }).collect()
        };
        Ok(StreamSetup {
            camera: self.id.to_string(),
            gallery: gallery.to_string(),
            delivery: DeliveryMode::Live,
            cropped: settings.cropped.unwrap_or_default(),
            rotation: rotation(settings.rotation.unwrap_or_default())?,
            tracker: TrackerConfig {
                every_frame: settings.every_frame.unwrap_or_default(),
                min_face: settings.min_face.filter(|&width| width > 0),
                zones: bounds(&settings.zones),
                ignore: bounds(&settings.ignore),
            },
            liveness: settings.liveness.flatten(),
        })
    }

    /// This camera with the source and settings of `edit`. A device that it names is one of `this_host`.
    pub(super) fn edited(&self, edit: CameraEdit, this_host: &str) -> Result<Self, Error> {
        let source = edited_source(&self.source, &edit)?;
        at_most(limits::MAX_SOURCE_BYTES, "bytes in a camera's source", source.reveal().len())?;
        let mut settings = edit.settings;
        settings.host.iter().try_for_each(|host| Name::optional("host", host).map(drop))?;
        let is_device = |source: &CameraSource| matches!(source, CameraSource::Device(_));
        if is_device(&source) {
            let keeps_host = settings.host.is_none() && edit.source.is_none();
            if !keeps_host && settings.host.as_deref().is_none_or(str::is_empty) {
                settings.host = Some(this_host.to_owned());
            }
        } else if self.source.parse().is_ok_and(|stored| is_device(&stored)) {
            settings.host.get_or_insert_default();
        }
        // One way to trust a camera replaces the other.
        if [&settings.trust_certificate, &settings.pin_certificate]
            .into_iter()
            .flatten()
            .any(|text| !text.is_empty())
        {
            settings.trust_certificate.get_or_insert_default();
            settings.pin_certificate.get_or_insert_default();
        }
        let settings = settings.or(self.settings.clone());
        let edited = Self { settings, source: source.reveal().to_owned(), ..self.clone() };
        let size = edited.to_row().settings.len();
        at_most(limits::MAX_CAMERA_SETTINGS_BYTES, "bytes in a camera's settings", size)?;
        edited.source()?;
        Ok(edited)
    }
}

impl CameraSettings {
    /// These settings, with `stored` filling in for those that are left out.
    fn or(self, stored: Self) -> Self {
        Self {
            paused: self.paused.or(stored.paused),
            rotation: self.rotation.or(stored.rotation),
            min_face: self.min_face.or(stored.min_face),
            zones: self.zones.or(stored.zones),
            ignore: self.ignore.or(stored.ignore),
            liveness: self.liveness.or(stored.liveness).filter(Option::is_some),
            every_frame: self.every_frame.or(stored.every_frame),
            cropped: self.cropped.or(stored.cropped),
            host: self.host.or(stored.host),
            rtsp_transport: self.rtsp_transport.or(stored.rtsp_transport),
            video_size: self.video_size.or(stored.video_size),
            pixel_aspect: self.pixel_aspect.or(stored.pixel_aspect),
            snapshot_rate: self.snapshot_rate.or(stored.snapshot_rate),
            trust_certificate: self.trust_certificate.or(stored.trust_certificate),
            pin_certificate: self.pin_certificate.or(stored.pin_certificate),
        }
    }
}

/// The source that `edit` makes of the `stored` one. The stored user and password pass to a new URL only if it
/// has none of its own and leads to the same scheme, host and port. The stored path and query never do.
fn edited_source(stored: &str, edit: &CameraEdit) -> Result<CameraSource, BadRequest> {
    let source = match edit.source.as_deref().unwrap_or(stored) {
        "" => return Err(BadRequest::Empty("source")),
        text => text.parse::<CameraSource>()?,
    };
    let Ok(mut url) = Url::parse(source.reveal()) else {
        let has_login = [&edit.user, &edit.password].into_iter().flatten().any(|text| !text.is_empty());
        return if has_login { Err(BadRequest::DeviceLogin) } else { Ok(source) };
    };
    let same_server =
        |old: &Url| (old.scheme(), old.host(), old.port()) == (url.scheme(), url.host(), url.port());
    let has_own_login = !url.username().is_empty() || url.password().is_some();
    let login =
        Url::parse(stored).ok().filter(|old| !has_own_login && same_server(old)).unwrap_or(url.clone());
    let escaped = |text: &String| utf8_percent_encode(text, NON_ALPHANUMERIC).to_string();
    let user = edit.user.as_ref().map_or(login.username().to_owned(), escaped);
    let password = edit.password.as_ref().map(escaped).or(login.password().map(str::to_owned));
    // These fail only for a URL without a host.
    _ = url.set_username(&user);
    _ = url.set_password(password.as_deref().filter(|password| !password.is_empty()));
    Ok(url.as_str().parse()?)
}

#[cfg(test)]
mod tests {
    use percent_encoding::percent_decode_str;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const STORED: &str = "rtsps://admin:secret@camera:322/secret?key=secret";

    fn with_source(camera: &ManagedCamera, source: &str) -> ManagedCamera {
        let edit = CameraEdit { source: Some(source.to_owned()), ..Default::default() };
        camera.edited(edit, "here").unwrap()
    }

    fn stored() -> ManagedCamera {
        with_source(&ManagedCamera::blank(Name::stored("door"), GalleryId(1)), STORED)
    }

    #[test]
    fn the_password_follows_a_new_path_but_no_new_scheme_host_or_port() {
        let source = |new| with_source(&stored(), new).source;
        assert_eq!(source("rtsps://camera:322/sub"), "rtsps://admin:secret@camera:322/sub");
        for new in
            ["rtsp://camera:322/a", "rtsps://other:322/a", "rtsps://camera/a", "rtsps://me@camera:322/a"]
        {
            assert_eq!(source(new), new);
        }
        assert_eq!(stored().address(), "rtsps://camera:322");
    }

    #[test]
    fn a_device_belongs_to_the_host_that_was_given_it() {
        let device = with_source(&stored(), "/dev/video0");
        assert_eq!(device.edited(CameraEdit::default(), "elsewhere").unwrap().host(), Some("here"));
        assert_eq!(with_source(&device, STORED).host(), None);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_password_is_stored_as_given_and_changes_nothing_else(password in "[a4:/?#@% \\\\é]{1,12}") {
            let edit = CameraEdit { password: Some(password.clone()), ..Default::default() };
            let mut url = Url::parse(&stored().edited(edit, "here").unwrap().source).unwrap();
            let kept = percent_decode_str(url.password().unwrap()).decode_utf8().unwrap().into_owned();
            prop_assert_eq!(kept, password);
            url.set_password(Some("secret")).unwrap();
            prop_assert_eq!(url.as_str(), STORED);
        }
    }
}
