//! Walks a JPEG's markers. This depends on nothing else in the crate, so that it fuzzes alone.
//!
//! Decoding stops at the last row that is needed, so completeness is checked here.

const MARKER: u8 = 0xff;
const END_OF_IMAGE: u8 = 0xd9;
/// The marker that ends a JPEG.
pub const END: [u8; 2] = [MARKER, END_OF_IMAGE];
const START_OF_SCAN: u8 = 0xda;
const APP1: u8 = 0xe1;
const EXIF_PREFIX: &[u8] = b"Exif\0\0";
/// Encoders write about ten. Each costs a pass over the whole image, however short it is.
const MAX_SCANS: usize = 100;

/// What a JPEG says about itself.
#[derive(Debug)]
pub struct Outline<'a> {
    /// Width and height, as stored.
    pub sides: [u16; 2],
    /// One for grey, three for colour, four for printing inks.
    pub components: u8,
    /// The EXIF block, which starts with a TIFF header.
    pub exif: Option<&'a [u8]>,
    /// Set if there is no end marker: the length up to which the file reads as a JPEG. It may lack rows.
    pub unended_length: Option<usize>,
}

/// `None` unless there is a frame header, and then image data.
pub fn outline(file: &[u8]) -> Option<Outline<'_>> {
    let (mut rest, mut frame, mut exif, mut scans) = (file, None, None, 0);
    let unended_length = loop {
        let Some(marker) = memchr::memchr(MARKER, rest) else { break Some(file.len()) };
        rest = &rest[marker + 1..];
        let before_marker = Some(file.len() - rest.len() - 1);
        let code = match rest.first() {
            Some(&END_OF_IMAGE) => break None,
            // An escaped data byte, padding, and the markers that have no segment.
            Some(0x00 | 0x01 | 0xd0..=0xd8 | &MARKER) => continue,
            // No JPEG has these after its image data, so a trailer has begun.
            Some(0x02..=0xbf) if scans > 0 => break before_marker,
            Some(&code) => code,
            None => break before_marker,
        };
        let Some(segment) = number(rest, 1).and_then(|length| rest.get(3..1 + usize::from(length))) else {
            break before_marker;
        };
        rest = &rest[3 + segment.len()..];
        match code {
            // The frame headers; the three codes between them are tables.
            0xc0..=0xc3 | 0xc5..=0xc7 | 0xc9..=0xcb | 0xcd..=0xcf if frame.is_none() => {
                frame = Some(([number(segment, 3)?, number(segment, 1)?], *segment.get(5)?));
            }
            APP1 => exif = exif.or(segment.strip_prefix(EXIF_PREFIX)),
            START_OF_SCAN if frame.is_none() || scans == MAX_SCANS => return None,
            START_OF_SCAN => scans += 1,
            _ => {}
        }
    };
    let (sides, components) = frame.filter(|_| scans > 0)?;
    Some(Outline { sides, components, exif, unended_length })
}

fn number(bytes: &[u8], offset: usize) -> Option<u16> {
    Some(u16::from_be_bytes(*bytes.get(offset..)?.first_chunk()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    const START: &[u8] =
        b"\xff\xd8\xff\xe1\x00\x0cExif\0\0\xff\xd9II\xff\xff\xc0\x00\x08\x08\x01\xe0\x02\x80\x03";
    const SCAN: &[u8] = b"\xff\xda\x00\x02data\xff\x00\xff\xd0more";

    #[test]
    fn a_thumbnails_end_marker_does_not_complete_the_file() {
        let file = [START, SCAN, b"\xff\xd9"].concat();
        let found = outline(&file).unwrap();
        assert_eq!((found.sides, found.exif), ([640, 480], Some(&b"\xff\xd9II"[..])));
        assert!(
            (0..file.len())
                .all(|length| outline(&file[..length]).is_none_or(|cut| cut.unended_length.is_some()))
        );
        assert_eq!(found.unended_length, None);
    }

    #[test]
    fn data_after_the_end_is_ignored() {
        assert!(outline(&[START, SCAN, b"\xff\xd9 a motion photo's video \xff"].concat()).is_some());
    }

    #[test]
    fn a_flood_of_scans_is_refused() {
        assert!(outline(&[START, &SCAN.repeat(MAX_SCANS + 1), b"\xff\xd9"].concat()).is_none());
    }
}
