//! Reads an HLS playlist (RFC 8216), which lists either the segments of a video or other playlists.

use std::ops::Range;
use std::time::Duration;

use url::Url;

use super::challenge::parameters;
use super::client::follow;
use crate::ingest::SourceError;

/// A stated length of segments is brought within these seconds, since waits are reckoned from it.
const SEGMENT_SECONDS: (u64, u64) = (1, 30);

#[derive(Default)]
pub struct Playlist {
    /// Of the playlists that this one lists, the one with the most bits a second.
    pub best_variant: Option<Url>,
    pub segments: Vec<Segment>,
    /// How long a segment lasts, at most.
    pub segment_length: Duration,
    /// No segment will be added.
    pub complete: bool,
}

pub struct Segment {
    /// Its place in the whole video.
    pub number: u64,
    pub media: Resource,
    /// What must be read before it, in MP4.
    pub header: Option<Resource>,
    /// It does not go on from the previous one.
    pub discontinuous: bool,
}

/// A URL, or a part of what is there.
#[derive(Clone, PartialEq)]
pub struct Resource {
    pub url: Url,
    pub range: Option<Range<u64>>,
}

impl Playlist {
    /// Reads the playlist that came from `base`.
    pub fn parse(text: &str, base: &Url) -> Result<Self, SourceError> {
        let mut playlist = Self { segment_length: Duration::from_secs(SEGMENT_SECONDS.0), ..Self::default() };
        let (mut number, mut header, mut best_bandwidth, mut range_end) = (0u64, None, 0u64, 0);
        // What the tags say of the next URL.
        let (mut bandwidth, mut range, mut discontinuous, mut missing) = (None, None, false, false);
        for line in text.trim_start_matches('\u{feff}').lines().map(str::trim).filter(|line| !line.is_empty())
        {
            let (tag, value) = line.split_once(':').unwrap_or((line, ""));
            let attribute = |name: &str| parameters(value).remove(name);
            match tag {
                "#EXT-X-TARGETDURATION" => {
                    let seconds = value.parse::<f64>().unwrap_or_default().ceil() as u64;
                    playlist.segment_length =
                        Duration::from_secs(seconds.clamp(SEGMENT_SECONDS.0, SEGMENT_SECONDS.1));
                }
                "#EXT-X-MEDIA-SEQUENCE" => number = value.parse().unwrap_or_default(),
                "#EXT-X-ENDLIST" => playlist.complete = true,
                "#EXT-X-DISCONTINUITY" => discontinuous = true,
                "#EXT-X-GAP" => missing = true,
                "#EXT-X-BYTERANGE" => range = byte_range(value, range_end),
                "#EXT-X-STREAM-INF" => {
                    bandwidth = Some(attribute("bandwidth").and_then(|bits| bits.parse().ok()).unwrap_or(0));
                }
                "#EXT-X-MAP" => {
                    let url = follow(base, &attribute("uri").unwrap_or_default())?;
                    header = Some(Resource {
                        url,
                        range: attribute("byterange").and_then(|text| byte_range(&text, 0)),
                    });
                }
                "#EXT-X-KEY" if attribute("method").as_deref() != Some("NONE") => {
                    return Err(SourceError::Unsupported("its HLS segments are encrypted"));
                }
                _ if line.starts_with('#') => {}
                _ => match (follow(base, line)?, bandwidth.take()) {
                    (url, Some(bits)) if bits >= best_bandwidth => {
                        (playlist.best_variant, best_bandwidth) = (Some(url), bits)
                    }
                    (_, Some(_)) => {}
                    (url, None) => {
                        range_end = range.as_ref().map_or(0, |range: &Range<u64>| range.end);
                        let media = Resource { url, range: range.take() };
                        if !missing {
                            playlist.segments.push(Segment {
                                number,
                                media,
                                header: header.clone(),
                                discontinuous,
                            });
                        }
                        (number, discontinuous, missing) = (number.saturating_add(1), false, false);
                    }
                },
            }
        }
        Ok(playlist)
    }
}

/// Reads `LENGTH@START`, or a length alone, which starts at `previous_end`.
fn byte_range(text: &str, previous_end: u64) -> Option<Range<u64>> {
    let (length, start) = match text.split_once('@') {
        Some((length, start)) => (length, start.parse().ok()?),
        None => (text, previous_end),
    };
    Some(start..start.checked_add(length.parse().ok()?)?)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn parse(text: &str) -> Result<Playlist, SourceError> {
        Playlist::parse(text, &"https://camera/live/index.m3u8".parse().unwrap())
    }

    #[test]
    fn segments_keep_their_numbers_and_ranges_past_a_gap() {
        let text = "#EXTM3U\n#EXT-X-MEDIA-SEQUENCE:7\n#EXT-X-MAP:URI=\"init.mp4\"\n#EXT-X-GAP\ngap.mp4\n\
                    #EXT-X-BYTERANGE:10@5\nall.mp4\n#EXT-X-BYTERANGE:3\n/all.mp4\n";
        let segments = parse(text).unwrap().segments;
        let found = segments.iter().map(|it| (it.number, it.media.url.path(), it.media.range.clone()));
        assert_eq!(Vec::from_iter(found), [(8, "/live/all.mp4", Some(5..15)), (9, "/all.mp4", Some(15..18))]);
        assert_eq!(segments[1].header.as_ref().unwrap().url.path(), "/live/init.mp4");
    }

    #[test]
    fn the_richest_variant_is_chosen() {
        let variant = |bits| format!("#EXT-X-STREAM-INF:CODECS=\"a,b\",BANDWIDTH={bits}\n{bits}.m3u8\n");
        let best = parse(&[5, 90, 20].map(variant).concat()).unwrap().best_variant;
        assert_eq!(best.unwrap().path(), "/live/90.m3u8");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_playlist_on_https_leads_nowhere_else(
            tag in "(#EXT-X-STREAM-INF:\n|#EXT-X-MAP:URI=|#EXT-X-BYTERANGE:[0-9@]{1,22}\n)?",
            reference in "(file:|FILE:|http:|https:|concat:|crypto\\+https:|data:)?[/\\\\.a]{1,6}",
        ) {
            if let Ok(playlist) = parse(&format!("{tag}{reference}\nlast.ts")) {
                let resources = playlist.segments.iter().flat_map(|it| it.header.iter().chain([&it.media]));
                let mut urls = resources.map(|resource| &resource.url).chain(&playlist.best_variant);
                prop_assert!(urls.all(|url| url.scheme() == "https"));
            }
        }
    }
}
