//! Where a camera is: at a URL, which may hold a password in its user part, its path or its query, or
//! on this machine.

use std::fmt;
use std::str::FromStr;

use sha2::{Digest, Sha256};
use url::Url;

const SCHEMES: [&str; 6] = ["rtsp", "rtsps", "rtmp", "rtmps", "http", "https"];
/// The folders in which udev gives each camera a name that lasts through a reboot.
const DEVICE_FOLDERS: [&str; 2] = ["/dev/v4l/by-id/", "/dev/v4l/by-path/"];

/// A live source. It is never a file, and it prints without any secret.
#[derive(Clone, PartialEq)]
pub enum CameraSource {
    Network(Address),
    Device(Device),
}

/// A checked URL. It prints as its host and port alone.
#[derive(Clone, PartialEq)]
pub struct Address(Url);

/// The path of a video device of this machine.
#[derive(Clone, PartialEq)]
pub struct Device(String);

/// The text is not a camera's URL. No message repeats any of it.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum AddressError {
    #[error(
        "a camera is a URL that starts with rtsp://, rtsps://, rtmp://, rtmps://, http:// or https://, or a \
         device such as 0, /dev/video0 or /dev/v4l/by-id/NAME"
    )]
    Scheme,
    #[error(
        "the camera's URL must look like rtsp://USER:PASSWORD@HOST:PORT/PATH: in a password write / as %2F, \
         ? as %3F and # as %23, and in a path write @ as %40"
    )]
    Malformed,
}

impl CameraSource {
    /// The whole text, password and all. It parses back to the same source.
    pub fn reveal(&self) -> &str {
        match self {
            Self::Network(address) => address.reveal(),
            Self::Device(device) => device.path(),
        }
    }

    /// An id that is the same at every start.
    pub fn default_id(&self) -> String {
        match self {
            Self::Network(address) => address.camera_id(),
            Self::Device(device) => device.camera_id(),
        }
    }
}

impl FromStr for CameraSource {
    type Err = AddressError;

    fn from_str(text: &str) -> Result<Self, AddressError> {
        Device::parse(text).map_or_else(|| text.parse().map(Self::Network), |device| Ok(Self::Device(device)))
    }
}

impl fmt::Display for CameraSource {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Network(address) => address.fmt(f),
            Self::Device(device) => f.write_str(device.path()),
        }
    }
}

impl Device {
    /// Takes an index, `/dev/videoN`, or a name in one of udev's folders.
    pub(super) fn parse(text: &str) -> Option<Self> {
        if let Ok(index) = text.strip_prefix("/dev/video").unwrap_or(text).parse::<u8>() {
            return Some(Self(format!("/dev/video{index}")));
        }
        let name = DEVICE_FOLDERS.iter().find_map(|folder| text.strip_prefix(folder))?;
        let is_plain = !name.starts_with('.') && !name.contains(|c: char| c == '/' || c.is_control());
        (is_plain && (1..=255).contains(&name.len())).then(|| Self(text.to_owned()))
    }

    pub(super) fn path(&self) -> &str {
        &self.0
    }

    /// udev's names are too long for an id, so they are hashed.
    fn camera_id(&self) -> String {
        match self.0.strip_prefix("/dev/video") {
            Some(index) => format!("{}-video{index}", host_name()),
            None => format!("{}-video-{}", host_name(), short_hash(&self.0)),
        }
    }
}

/// This machine's name.
pub fn host_name() -> String {
    std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default().trim().to_owned()
}

fn short_hash(text: &str) -> String {
    hex::encode(&Sha256::digest(text)[..3])
}

impl Address {
    pub(super) fn url(&self) -> &Url {
        &self.0
    }

    /// The whole URL, for connecting.
    pub fn reveal(&self) -> &str {
        self.0.as_str()
    }

    /// An id that lasts through restarts and changes of the user part, and differs between the
    /// channels of one recorder.
    pub fn camera_id(&self) -> String {
        format!("{self}-{}", short_hash(&self.0[url::Position::BeforePath..]))
    }
}

impl FromStr for Address {
    type Err = AddressError;

    fn from_str(text: &str) -> Result<Self, AddressError> {
        let scheme = text.trim().split_once("://").map(|(scheme, _)| scheme.to_lowercase());
        scheme.filter(|scheme| SCHEMES.contains(&scheme.as_str())).ok_or(AddressError::Scheme)?;
        // An @ after the host means that a part of the password was taken for the host and port.
        let sound = |url: &Url| url.has_host() && !url[url::Position::BeforePath..].contains('@');
        Url::parse(text).ok().filter(sound).map(Self).ok_or(AddressError::Malformed)
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0[url::Position::BeforeHost..url::Position::AfterPort])
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn id(url: &str) -> String {
        url.parse::<Address>().unwrap().camera_id()
    }

    #[test]
    fn the_id_follows_the_channel_and_not_the_password() {
        assert!(id("rtsp://nvr:554/1").starts_with("nvr:554-"));
        assert_eq!(id("rtsp://a:old@nvr/1"), id("RTSP://b:n@w@nvr/1"));
        assert_ne!(id("rtsp://nvr/live?channel=1"), id("rtsp://nvr/live?channel=2"));
    }

    #[test]
    fn only_camera_protocols_are_taken() {
        for text in ["file:///etc/passwd", "concat:a|b", "admin:secret@camera/live"] {
            assert_eq!(text.parse::<Address>().err(), Some(AddressError::Scheme));
        }
    }

    #[test]
    fn a_device_is_an_index_or_a_name_from_udev_and_no_other_path() {
        let path = |text: &str| text.parse::<CameraSource>().ok().map(|source| source.reveal().to_owned());
        assert_eq!(path("2").as_deref(), Some("/dev/video2"));
        for text in ["/dev/video2", "/dev/v4l/by-id/usb-046d_C270-video-index0", "/dev/v4l/by-path/pci-0:1"] {
            assert_eq!(path(text).as_deref(), Some(text));
        }
        for text in ["clip.mp4", "/dev/zero", "/dev/v4l/by-id/", "/dev/v4l/by-id/..", "/dev/v4l/by-id/a/../b"]
        {
            assert_eq!(path(text), None, "{text}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_password_is_hidden_or_refused(password in "[0-9a:/?#@% \\\\]{1,12}", scheme in "rtsp|http") {
            if let Ok(address) = format!("{scheme}://admin:{password}@camera/live").parse::<Address>() {
                prop_assert_eq!(address.to_string(), "camera");
            }
        }
    }
}
