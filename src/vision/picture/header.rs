//! What an image file says about itself. Only formats listed here ever reach a decoder.

use std::io::Cursor;

use bytes::Bytes;
use exif::{Context, Exif, In, Tag};
use imagesize::{Compression, ImageType};

use super::orientation::Orientation;
use super::{MAX_PIXELS, jpeg, libheif, libjpeg};
use crate::vision::VisionError;
use crate::vision::error::Result;

const CMYK: u8 = 4;
const PNG_END: &[u8] = b"\0\0\0\0IEND\xae\x42\x60\x82";
/// Formats that OpenCV recognises by a mark deep in the file, which any other format could carry too.
const FOREIGN_MARKS: [(usize, &[u8]); 2] = [(128, b"DICM"), (140, b"DTED")];

/// The formats that are decoded.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) enum Format {
    Jpeg,
    /// A JPEG of printing inks, which only OpenCV turns into colours.
    CmykJpeg,
    Heic,
    Png,
    Webp,
    Bmp,
    Tiff,
    Pnm,
}

impl Format {
    fn of(file: &[u8]) -> Result<Self> {
        let unsupported = |format, command| Err(VisionError::Unsupported { format, command });
        match imagesize::image_type(file) {
            _ if file.is_empty() => Err(VisionError::Empty),
            Ok(ImageType::Jpeg) => Ok(Self::Jpeg),
            Ok(ImageType::Png) => Ok(Self::Png),
            _ if FOREIGN_MARKS
                .iter()
                .any(|(at, mark)| file.get(*at..).is_some_and(|rest| rest.starts_with(mark))) =>
            {
                Err(VisionError::UnknownFormat)
            }
            Ok(ImageType::Webp) => Ok(Self::Webp),
            Ok(ImageType::Bmp) => Ok(Self::Bmp),
            Ok(ImageType::Tiff) => Ok(Self::Tiff),
            Ok(ImageType::Pnm) => Ok(Self::Pnm),
            Ok(ImageType::Heif(Compression::Av1)) => unsupported("AVIF", "heif-convert photo.avif photo.jpg"),
            Ok(ImageType::Heif(_)) => Ok(Self::Heic),
            Ok(ImageType::Jxl) => unsupported("JPEG XL", "djxl photo.jxl photo.jpg"),
            Ok(ImageType::Gif) => unsupported("GIF", "ffmpeg -i photo.gif -frames:v 1 photo.png"),
            _ => Err(VisionError::UnknownFormat),
        }
    }

    pub fn damaged(self) -> VisionError {
        VisionError::Damaged(match self {
            Self::Jpeg | Self::CmykJpeg => "JPEG",
            Self::Heic => "HEIC",
            Self::Png => "PNG",
            Self::Webp => "WebP",
            Self::Bmp => "BMP",
            Self::Tiff => "TIFF",
            Self::Pnm => "PNM",
        })
    }
}

pub(super) struct Header {
    pub format: Format,
    /// The width and height that the decoder will produce.
    pub sides: [u64; 2],
    /// What remains to be done to the decoder's output.
    pub orientation: Orientation,
    /// For a JPEG with no end marker, how many of its bytes may be the picture's.
    unended_length: Option<usize>,
}

impl Header {
    pub fn read(file: &[u8]) -> Result<Self> {
        let format = Format::of(file)?;
        let mut exif_reader = exif::Reader::new();
        exif_reader.continue_on_error(true);
        if format == Format::Jpeg {
            let outline = jpeg::outline(file).ok_or(format.damaged())?;
            let tags = outline.exif.and_then(|block| salvaged(exif_reader.read_raw(block.to_vec())));
            let orientation = orientation(tags);
            let format = if outline.components == CMYK { Format::CmykJpeg } else { format };
            let (sides, unended_length) = (outline.sides.map(u64::from), outline.unended_length);
            return Ok(Self { format, sides, orientation, unended_length });
        }
        if format == Format::Heic {
            let sides = libheif::sides(file).ok_or(format.damaged())?.map(u64::from);
            // Where the file has a turn of its own, libheif applies it, and the EXIF tag only repeats it.
            let tags = || salvaged(exif_reader.read_from_container(&mut Cursor::new(file)));
            let orientation = orientation((!libheif::has_own_turn(file)).then(tags).flatten());
            return Ok(Self { format, sides, orientation, unended_length: None });
        }
        let size = imagesize::blob_size(file).map_err(|_| format.damaged())?;
        let sides = [size.width as u64, size.height as u64];
        let tags = || salvaged(exif_reader.read_from_container(&mut Cursor::new(file)));
        let (sides, orientation) = match format {
            // A negative height means that the top row comes first.
            Format::Bmp => ([sides[0], (sides[1] as i32).unsigned_abs().into()], Orientation::default()),
            // OpenCV turns a TIFF upright whatever it is told.
            Format::Tiff => {
                let tags = tags().filter(is_sound_tiff).ok_or(format.damaged())?;
                (orientation(Some(tags)).sides(sides), Orientation::default())
            }
            Format::Png | Format::Webp => (sides, orientation(tags())),
            Format::Jpeg | Format::CmykJpeg | Format::Heic | Format::Pnm => (sides, Orientation::default()),
        };
        Ok(Self { format, sides, orientation, unended_length: None })
    }

    /// The file as its decoder needs it, unless it is cut short. Check the limits on its size first.
    pub fn complete(&self, file: Bytes) -> Result<Bytes> {
        if let Some(length) = self.unended_length {
            // Some makers write a trailer of their own in place of the end marker. Only decoding down to
            // the last row tells such a file from one that lacks rows.
            const REDUCTION: u8 = 8;
            let ended = [&file[..length], &jpeg::END].concat();
            let last_row = (self.sides[1].div_ceil(REDUCTION.into()) - 1) as u16;
            let corner = libjpeg::Area { x: 0, y: last_row, width: 1, height: 1 };
            let is_whole = libjpeg::decode(&ended, REDUCTION, &corner, &mut [0; 3]);
            return if is_whole { Ok(ended.into()) } else { Err(self.format.damaged()) };
        }
        // libpng would complain about a truncated file on standard error.
        let truncated = self.format == Format::Png && memchr::memmem::rfind(&file, PNG_END).is_none();
        if truncated { Err(self.format.damaged()) } else { Ok(file) }
    }
}

/// Cameras and editors often write faulty EXIF, so whatever can be read of it counts.
fn salvaged(tags: std::result::Result<Exif, exif::Error>) -> Option<Exif> {
    tags.or_else(|error| error.distill_partial_result(drop)).ok()
}

fn orientation(tags: Option<Exif>) -> Orientation {
    let value = tags.and_then(|tags| tags.get_field(Tag::Orientation, In::PRIMARY)?.value.get_uint(0));
    value.map(Orientation::from_exif).unwrap_or_default()
}

/// False if the decoder could be made to allocate past the limit: by a second size, or by a huge tile.
fn is_sound_tiff(tags: &Exif) -> bool {
    const TILE_SIDES: [Tag; 2] = [Tag(Context::Tiff, 322), Tag(Context::Tiff, 323)];
    let values = |tag| {
        let fields = tags.fields().filter(move |field| field.tag == tag && field.ifd_num == In::PRIMARY);
        fields.map(|field| u64::from(field.value.get_uint(0).unwrap_or(u32::MAX)))
    };
    let tile: u64 = TILE_SIDES.map(|tag| values(tag).max().unwrap_or(0)).iter().product();
    tile <= MAX_PIXELS && [Tag::ImageWidth, Tag::ImageLength].iter().all(|&tag| values(tag).count() == 1)
}
