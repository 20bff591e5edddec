use opencv::core::{self, CV_8UC3, Mat, Rect, Scalar, Vec3b, Vector};
use opencv::prelude::*;
use opencv::{imgcodecs, imgproc};
use proptest::prelude::*;

use super::*;
use crate::vision::Fault;

const WIDTH: i32 = 202;
const HEIGHT: i32 = 150;

/// Green grows to the right and red downwards, so a pixel's colour tells where it came from.
fn gradient() -> Mat {
    let mut image = Mat::new_rows_cols_with_default(HEIGHT, WIDTH, CV_8UC3, Scalar::default()).unwrap();
    for (index, pixel) in image.data_typed_mut::<Vec3b>().unwrap().iter_mut().enumerate() {
        *pixel = [90, 20 + (index as i32 % WIDTH) as u8, 20 + (index as i32 / WIDTH) as u8].into();
    }
    image
}

fn encoded(extension: &str, image: &Mat) -> Vec<u8> {
    let mut file = Vector::new();
    imgcodecs::imencode_def(extension, image, &mut file).unwrap();
    file.to_vec()
}

fn converted(code: i32) -> Vec<u8> {
    let mut image = Mat::default();
    imgproc::cvt_color_def(&gradient(), &mut image, code).unwrap();
    image.data_bytes().unwrap().to_vec()
}

fn padded(rows: &[u8], length: usize, padding: usize) -> Vec<u8> {
    rows.chunks(length).flat_map(|row| [row, &vec![255; padding]].concat()).collect()
}

/// The gradient in every form that keeps its colours.
fn sources() -> Vec<Source> {
    let (width, planes) = (WIDTH as usize, converted(imgproc::COLOR_BGR2YUV_I420));
    let (luma, chroma) = planes.split_at(width * HEIGHT as usize);
    let (u, v) = chroma.split_at(chroma.len() / 2);
    let interleaved: Vec<u8> = u.iter().zip(v).flat_map(|(u, v)| [*u, *v]).collect();
    let raw = |format, stride: usize, data: Vec<u8>| Source::Raw {
        format,
        width: WIDTH as u32,
        height: HEIGHT as u32,
        stride: stride as u32,
        data: data.into(),
    };
    vec![
        Source::Encoded(encoded(".jpg", &gradient()).into()),
        Source::Encoded(encoded(".png", &gradient()).into()),
        raw(PixelFormat::Bgr, 0, gradient().data_bytes().unwrap().to_vec()),
        raw(PixelFormat::Rgb, 3 * width + 5, padded(&converted(imgproc::COLOR_BGR2RGB), 3 * width, 5)),
        raw(PixelFormat::Nv12, width + 6, padded(&[luma, &interleaved].concat(), width, 6)),
        raw(PixelFormat::I420, width + 6, [padded(luma, width, 6), padded(chroma, width / 2, 3)].concat()),
    ]
}

fn refusal(file: Vec<u8>) -> (Fault, String) {
    let decoded = Picture::open(Source::Encoded(file.into()), Rotation::None)
        .and_then(|mut picture| picture.preview(999));
    let error = decoded.unwrap_err();
    (error.fault(), error.to_string())
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn a_view_shows_the_area_that_it_names(
        source in 0..6usize,
        turns in 0..4usize,
        requests in prop::collection::vec((-30f32..140.0, -30f32..140.0, 50f32..220.0, 0.1f32..2.0), 1..4),
    ) {
        let rotation = [Rotation::None, Rotation::Quarter, Rotation::Half, Rotation::ThreeQuarters][turns];
        let mut picture = Picture::open(sources().swap_remove(source), rotation).unwrap();
        let mut upright = gradient();
        for _ in 0..turns {
            core::rotate(&std::mem::take(&mut upright), &mut upright, core::ROTATE_90_CLOCKWISE).unwrap();
        }
        prop_assert_eq!([picture.width(), picture.height()], [upright.cols() as u32, upright.rows() as u32]);
        for (x, y, side, scale) in requests {
            let view = picture.view(&Bounds { x, y, width: side, height: side }, scale).unwrap();
            let [columns, rows] = view.sides();
            let (column, row) = (columns / 4, rows / 3);
            let [x, y] = view.to_picture([column as f32 + 0.5, row as f32 + 0.5]);
            let expected = upright.at_2d::<Vec3b>(y as i32, x as i32).unwrap();
            for (found, expected) in view.pixels()[row * columns + column].iter().zip(expected.0) {
                // Colour is kept at half the view's size, so it can come from a neighbouring pixel.
                prop_assert!(f32::from(found.abs_diff(expected)) <= 4.0 + 1.0 / scale, "{found} for {expected}");
            }
        }
    }

    #[test]
    fn any_raw_frame_that_is_accepted_can_be_viewed(
        format in prop::sample::select(&[PixelFormat::Grey, PixelFormat::Rgb, PixelFormat::Nv12, PixelFormat::I420][..]),
        (width, height, stride) in (1..12u32, 1..12u32, 36..40u32),
        (x, y, scale) in (0f32..1.0, 0f32..1.0, 0.01f32..3.0),
    ) {
        let open = |length| Picture::open(Source::Raw { format, width, height, stride, data: vec![7; length].into() }, Rotation::Quarter);
        let mut shortest = (0..).find_map(|length| open(length).ok()).unwrap();
        let area = Bounds { x: x * height as f32, y: y * width as f32, width: 5.0, height: 5.0 };
        let view = shortest.view(&area, scale).unwrap();
        prop_assert!(view.pixels().iter().all(|pixel| *pixel == view.pixels()[0]));
    }
}

#[test]
fn part_of_a_jpeg_has_the_pixels_that_opencv_decodes() {
    let mut noise = gradient();
    core::randu(&mut noise, &Scalar::all(0.0), &Scalar::all(255.0)).unwrap();
    let file = encoded(".jpg", &noise);
    let whole = imgcodecs::imdecode(&&file[..], imgcodecs::IMREAD_COLOR).unwrap();
    let mut picture = Picture::open(Source::Encoded(file.into()), Rotation::None).unwrap();
    let view = picture.view(&Bounds { x: 101.0, y: 67.0, width: 30.0, height: 20.0 }, 1.0).unwrap();
    let expected = whole.roi(Rect::new(101, 67, 30, 20)).unwrap().try_clone().unwrap();
    assert_eq!(view.pixels().as_flattened(), expected.data_bytes().unwrap());
}

#[test]
fn a_view_is_saved_as_opencv_would_save_it() {
    let mut image = gradient();
    core::randu(&mut image, &Scalar::all(0.0), &Scalar::all(255.0)).unwrap();
    let view = View { image, area: Bounds { x: 0.0, y: 0.0, width: WIDTH as f32, height: HEIGHT as f32 } };
    // OpenCV's own quality is 95.
    assert_eq!(view.jpeg(95).unwrap(), encoded(".jpg", &view.image));
    assert_eq!(decoded(view.png().unwrap()).pixels(), view.pixels());
}

#[test]
fn a_truncated_file_is_an_error_in_every_format() {
    for extension in [".jpg", ".png", ".webp", ".bmp", ".tif", ".ppm"] {
        let file = encoded(extension, &gradient());
        let (fault, message) = refusal(file[..file.len() * 9 / 10].to_vec());
        assert!(fault == Fault::BadInput && message.contains("cut short"), "{extension}: {message}");
    }
}

fn decoded(file: Vec<u8>) -> View {
    let mut picture = Picture::open(Source::Encoded(file.into()), Rotation::None).unwrap();
    picture.view(&picture.bounds(), 1.0).unwrap()
}

#[test]
fn a_whole_jpeg_needs_no_end_marker_but_needs_every_row() {
    for setting in [
        [imgcodecs::IMWRITE_JPEG_PROGRESSIVE, 0],
        [imgcodecs::IMWRITE_JPEG_PROGRESSIVE, 1],
        [imgcodecs::IMWRITE_JPEG_RST_INTERVAL, 4],
    ] {
        let mut file = Vector::<u8>::new();
        imgcodecs::imencode(".jpg", &gradient(), &mut file, &Vector::from_slice(&setting)).unwrap();
        let file = file.to_vec();
        for trailer in [&b""[..], b"a trailer", b"\0\0\xff\x31SEFT", b"\xff\xe5\x7f\x7f"] {
            let with_trailer = |length| [&file[..length], trailer].concat();
            assert_eq!(decoded(with_trailer(file.len() - 2)).pixels(), decoded(file.clone()).pixels());
            let cut =
                Picture::open(Source::Encoded(with_trailer(file.len() * 9 / 10).into()), Rotation::None);
            assert!(cut.is_err(), "{setting:?} {trailer:?}");
        }
    }
}

/// A HEIC file of the gradient, which libheif's own encoder makes from `picture`.
fn heic(name: &str, picture: Vec<u8>) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(name), picture).unwrap();
    let mut encoder = std::process::Command::new("heif-enc");
    let made = encoder.current_dir(&folder).args(["-q", "90", "-o", "made.heic", name]).output().unwrap();
    assert!(made.status.success(), "{made:?}");
    std::fs::read(folder.path().join("made.heic")).unwrap()
}

#[test]
fn a_heic_file_shows_what_its_jpeg_shows_also_when_turned() {
    let plain = encoded(".jpg", &gradient());
    let exif = b"\xff\xe1\0\x22Exif\0\0MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0";
    let turned = [&plain[..2], exif, &plain[2..]].concat();
    // An iPhone writes both the EXIF tag and a box that turns the picture. Here that replaces an optional box.
    let mut as_iphone = heic("photo.jpg", turned.clone());
    let optional = memchr::memmem::find(&as_iphone, b"pixi").unwrap();
    as_iphone[optional..optional + 5].copy_from_slice(b"irot\x03");
    for (heic, jpeg) in [
        (heic("photo.jpg", plain.clone()), plain),
        (heic("photo.jpg", turned.clone()), turned.clone()),
        (as_iphone, turned),
    ] {
        let (found, expected) = (decoded(heic), decoded(jpeg));
        assert_eq!(found.sides(), expected.sides());
        let pairs = found.pixels().as_flattened().iter().zip(expected.pixels().as_flattened());
        assert!(pairs.map(|(a, b)| a.abs_diff(*b)).max().unwrap() <= 8);
    }
}

#[test]
fn a_heic_file_is_held_to_the_limits_and_must_be_whole() {
    let mut file = heic("photo.png", encoded(".png", &gradient()));
    assert!(refusal(file[..file.len() * 9 / 10].to_vec()).1.contains("cut short"));
    for size in Vec::from_iter(memchr::memmem::find_iter(&file, b"ispe")) {
        file[size + 8..size + 16].copy_from_slice(&[20_000u32.to_be_bytes(); 2].concat());
    }
    let (fault, message) = refusal(file);
    assert!(fault == Fault::TooLarge && message.contains("20000x20000"), "{message}");
}

#[test]
fn a_jpeg_with_a_hole_in_it_is_an_error() {
    let file = encoded(".jpg", &gradient());
    assert!(refusal([&file[..file.len() / 2], &file[file.len() - 20..]].concat()).1.contains("damaged"));
}

#[test]
fn a_header_past_the_limits_is_refused_before_decoding() {
    let mut png = encoded(".png", &gradient());
    png[16..24].copy_from_slice(&[60_000u32.to_be_bytes(); 2].concat());
    for (file, size) in [(png, "60000x60000"), (b"P5 40000 2 255 ..".to_vec(), "40000x2")] {
        let (fault, message) = refusal(file);
        assert!(fault == Fault::TooLarge && message.contains(size), "{message}");
    }
}

#[test]
fn other_formats_are_named_or_refused_and_reach_no_decoder() {
    let heic = b"\0\0\0\x18ftypheic\0\0\0\0mif1heic\0\0\0\0meta".to_vec();
    assert!(refusal(heic).1.contains("HEIC image is damaged"));
    let avif = b"\0\0\0\x18ftypavif\0\0\0\0mif1avif\0\0\0\0meta".to_vec();
    assert!(refusal(avif).1.starts_with("AVIF images are not supported: convert to JPEG"));
    assert!(refusal(Vec::new()).1.contains("empty"));
    let mut disguised = encoded(".bmp", &gradient());
    disguised[128..132].copy_from_slice(b"DICM");
    for file in [encoded(".ras", &gradient()), encoded(".pam", &gradient()), disguised, b"hello".to_vec()] {
        assert!(refusal(file).1.starts_with("not an image in a known format"));
    }
}

#[test]
fn a_top_down_bitmap_is_read() {
    let mut file = encoded(".bmp", &gradient());
    file[22..26].copy_from_slice(&(-HEIGHT).to_le_bytes());
    let mut picture = Picture::open(Source::Encoded(file.into()), Rotation::None).unwrap();
    assert_eq!(picture.view(&picture.bounds(), 1.0).unwrap().pixels()[0], [90, 20, 19 + HEIGHT as u8]);
}

#[test]
fn a_tiff_cannot_hide_its_size_behind_a_second_one_or_a_tile() {
    let opens = |entries: &[(u16, u32)]| {
        let mut file = [&b"II*\0\x08\0\0\0"[..], &(entries.len() as u16).to_le_bytes()].concat();
        for (tag, value) in entries {
            file.extend([&tag.to_le_bytes()[..], b"\x04\0\x01\0\0\0", &value.to_le_bytes()].concat());
        }
        file.extend([0; 4]);
        Picture::open(Source::Encoded(file.into()), Rotation::None).is_ok()
    };
    assert!(opens(&[(256, 9), (257, 9), (322, 16), (323, 16)]));
    assert!(!opens(&[(256, 900_000), (256, 9), (257, 9)]));
    assert!(!opens(&[(256, 9), (257, 9), (322, 16_000), (323, 16_000)]));
}
