//! Folders of pictures, as people keep them: one folder a person, with stray files among the photos.

use std::io;
use std::path::{Path, PathBuf};

/// Extensions of still images. Formats that cannot be decoded are here too, so that they are
/// reported and not silently left out.
const IMAGES: &[&str] = &[
    "avif", "bmp", "heic", "heif", "jfif", "jpe", "jpeg", "jpg", "jxl", "pbm", "pgm", "png", "pnm", "ppm",
    "tif", "tiff", "webp",
];
const VIDEOS: &[&str] =
    &["3gp", "avi", "gif", "h264", "h265", "m4v", "mkv", "mov", "mp4", "mpeg", "mpg", "mts", "webm", "wmv"];
/// Folders that archivers and file servers add beside people's own.
const SYSTEM_FOLDERS: &[&str] = &[
    "__MACOSX",
    "@eaDir",
    "@Recycle",
    "@Recently-Snapshot",
    "#recycle",
    "#snapshot",
    "$RECYCLE.BIN",
    "RECYCLER",
    "lost+found",
    "System Volume Information",
];

/// A folder could not be listed.
#[derive(Debug, thiserror::Error)]
#[error("cannot read the folder {}: {cause}", path.display())]
pub struct FolderError {
    path: PathBuf,
    cause: io::Error,
}

/// One person's folder.
#[derive(Clone, Debug)]
pub struct Person {
    /// The folder's name.
    pub name: String,
    /// Where the folder is.
    pub folder: PathBuf,
}

/// The still images in `folder`, in natural order (`2.jpg` before `10.jpg`).
pub fn files(folder: &Path) -> Result<Vec<PathBuf>, FolderError> {
    entries(folder, is_image)
}

/// The still images and videos in `folder`, in natural order.
pub fn media(folder: &Path) -> Result<Vec<PathBuf>, FolderError> {
    entries(folder, |path| is_image(path) || is_video(path))
}

/// The people in a folder of one folder a person, in natural order.
pub fn people(folder: &Path) -> Result<Vec<Person>, FolderError> {
    let folders = entries(folder, Path::is_dir)?;
    Ok(folders.into_iter().map(|folder| Person { name: name_of(&folder).into_owned(), folder }).collect())
}

/// The name of the person in a file such as `Ada Lovelace.jpg`.
pub fn person_in(file: &Path) -> String {
    // The end of `J. Smith` is no extension.
    let has_known = has_extension(file, IMAGES) || has_extension(file, VIDEOS);
    if has_known { file.file_stem().unwrap_or_default().to_string_lossy() } else { name_of(file) }
        .into_owned()
}

/// Whether `path` holds a video. Content that is plainly a still image overrules the extension.
pub fn is_video(path: &Path) -> bool {
    has_extension(path, VIDEOS) && !path.is_dir() && !starts_like_a_still(path)
}

fn is_image(path: &Path) -> bool {
    !path.is_dir() && (has_extension(path, IMAGES) || starts_like_a_still(path))
}

fn starts_like_a_still(path: &Path) -> bool {
    use imagesize::ImageType::{Heif, Jpeg, Png, Tiff, Webp};
    use io::Read;

    let mut header = [0; 32];
    path.is_file()
        && std::fs::File::open(path).and_then(|mut file| file.read_exact(&mut header)).is_ok()
        && matches!(
            imagesize::image_type(&header),
            Ok(Heif(imagesize::Compression::Hevc) | Jpeg | Png | Tiff | Webp)
        )
}

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|found| extensions.iter().any(|known| found.eq_ignore_ascii_case(known)))
}

fn name_of(path: &Path) -> std::borrow::Cow<'_, str> {
    path.file_name().unwrap_or_default().to_string_lossy()
}

fn entries(folder: &Path, wanted: impl Fn(&Path) -> bool) -> Result<Vec<PathBuf>, FolderError> {
    let mut paths = std::fs::read_dir(folder)
        .and_then(|listing| listing.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>())
        .map_err(|cause| FolderError { path: folder.to_owned(), cause })?;
    paths.retain(|path| {
        let name = name_of(path);
        let is_system = SYSTEM_FOLDERS.iter().any(|system| name.eq_ignore_ascii_case(system));
        !name.starts_with('.') && !is_system && wanted(path)
    });
    paths.sort_by(|a, b| natord::compare(&name_of(a), &name_of(b)).then_with(|| a.cmp(b)));
    Ok(paths)
}
