//! Raw frames. Only the part asked for is converted, and only after it has been scaled down.

use std::ops::Range;

use bytes::Bytes;
use opencv::core::{self, Mat, MatTraitConst, Size, Vector};
use opencv::imgproc;

use super::layout::{PixelFormat, Plane};
use super::reduce::{MAX_REDUCTION, reduce};
use super::resize::resize;
use crate::vision::error::Result;

/// The levels from black to white in video's limited range, and the span of its colour differences.
const BLACK: f64 = 16.0;
const BRIGHTNESS_SPAN: f64 = 219.0;
const COLOUR_SPAN: f64 = 224.0;

/// A decoded picture of a video in 4:2:0 sampling, at one byte a sample, where its decoder left it.
#[derive(Clone)]
pub struct Planes {
    /// In pixels.
    pub width: u32,
    /// In pixels.
    pub height: u32,
    /// Black is 0 and white is 255, in place of 16 and 235.
    pub full_range: bool,
    /// Y, U and V, each with the bytes from one of its rows to the next.
    pub planes: [(Bytes, usize); 3],
}

pub(super) struct RawFrame {
    format: PixelFormat,
    /// Each plane, and the bytes that it lies in.
    planes: Vec<(Plane, Bytes)>,
    full_range: bool,
}

impl RawFrame {
    pub fn new(format: PixelFormat, width: u32, height: u32, stride: u32, data: Bytes) -> Result<Self> {
        let planes = Plane::all(format, width, height, stride, data.len())?;
        let planes = planes.into_iter().map(|plane| (plane, data.clone())).collect();
        Ok(Self { format, planes, full_range: false })
    }

    pub fn from_planes(Planes { width, height, full_range, planes }: Planes) -> Result<Self> {
        let plane = |((data, stride), step): ((Bytes, usize), u32)| {
            Ok((Plane::alone(width, height, step, stride as u32, data.len())?, data))
        };
        let planes = planes.into_iter().zip([1, 2, 2]).map(plane).collect::<Result<_>>()?;
        Ok(Self { format: PixelFormat::I420, planes, full_range })
    }

    /// The whole frame's grey levels at `size`, if it has a plane of them.
    pub fn brightness(&self, size: Size) -> Result<Option<Mat>> {
        let (plane, data) = &self.planes[0];
        Ok(match self.format {
            PixelFormat::Bgr | PixelFormat::Rgb => None,
            PixelFormat::Nv12 | PixelFormat::I420 if !self.full_range => {
                let gain = 255.0 / BRIGHTNESS_SPAN;
                Some(scaled(&resized(*plane, data, size)?, gain, -BLACK * gain)?)
            }
            _ => Some(resized(*plane, data, size)?),
        })
    }

    /// Cuts must start, and sizes be, at multiples of this, so that colour stays aligned with brightness.
    pub fn grid(&self) -> usize {
        self.planes.len().min(2)
    }

    /// A cut at `scale` is quickest and most exact if it is made of whole cells of this many pixels a side.
    pub fn reduction(&self, scale: f32) -> usize {
        if self.planes[0].0.channels == 1 { reduction_within(scale.recip()) } else { 1 }
    }

    /// The given part of the frame as BGR, at `size`.
    pub fn cut(&self, columns: &Range<usize>, rows: &Range<usize>, size: Size) -> Result<Mat> {
        let plane = |index: usize, size| {
            let (plane, data) = &self.planes[index];
            let samples = resized(plane.crop(columns, rows), data, size)?;
            // OpenCV converts only the limited range.
            let span = if index == 0 { BRIGHTNESS_SPAN } else { COLOUR_SPAN };
            if self.full_range { scaled(&samples, span / 255.0, BLACK) } else { Ok(samples) }
        };
        let (first, half) = (plane(0, size)?, size / 2);
        let mut image = Mat::default();
        let chroma = match self.format {
            PixelFormat::Bgr => return Ok(first),
            PixelFormat::Grey | PixelFormat::Rgb => {
                let grey = self.format == PixelFormat::Grey;
                let code = if grey { imgproc::COLOR_GRAY2BGR } else { imgproc::COLOR_RGB2BGR };
                imgproc::cvt_color_def(&first, &mut image, code)?;
                return Ok(image);
            }
            PixelFormat::Nv12 => plane(1, half)?,
            PixelFormat::I420 => {
                let mut chroma = Mat::default();
                core::merge(&Vector::<Mat>::from_iter([plane(1, half)?, plane(2, half)?]), &mut chroma)?;
                chroma
            }
        };
        let code = imgproc::COLOR_YUV2BGR_NV12;
        opencv::opencv_has_inherent_feature_algorithm_hint! {
            { imgproc::cvt_color_two_plane_def(&first, &chroma, &mut image, code)?; }
            else { imgproc::cvt_color_two_plane(&first, &chroma, &mut image, code)?; }
        }
        Ok(image)
    }
}

fn resized(plane: Plane, data: &[u8], size: Size) -> Result<Mat> {
    let (bytes, sides) = (plane.bytes(data), [plane.width, plane.height]);
    let reduction =
        reduction_within((sides[0] as f32 / size.width as f32).min(sides[1] as f32 / size.height as f32));
    if reduction > 1 && plane.channels == 1 {
        let (means, [columns, rows]) = (
            reduce(bytes, plane.stride, sides, reduction),
            sides.map(|side| side.div_ceil(reduction) as i32),
        );
        return resize(&Mat::new_rows_cols_with_data(rows, columns, &means)?, size);
    }
    let kind = core::CV_MAKETYPE(core::CV_8U, plane.channels as i32);
    // SAFETY: `bytes` spans every row of the plane and outlives the matrix, which is only read.
    let borrowed = unsafe {
        let start = bytes.as_ptr().cast_mut().cast();
        Mat::new_rows_cols_with_data_unsafe(
            plane.height as i32,
            plane.width as i32,
            kind,
            start,
            plane.stride,
        )?
    };
    resize(&borrowed, size)
}

/// The largest power of two that a plane can be reduced by at once, on its way to being reduced by `factor`.
fn reduction_within(factor: f32) -> usize {
    (1 << (factor as usize).max(1).ilog2()).min(MAX_REDUCTION)
}

/// Each sample times `gain`, plus `offset`.
fn scaled(samples: &Mat, gain: f64, offset: f64) -> Result<Mat> {
    let mut scaled = Mat::default();
    samples.convert_to(&mut scaled, core::CV_8U, gain, offset)?;
    Ok(scaled)
}
