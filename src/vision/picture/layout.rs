//! Where a raw frame's planes lie in its bytes. This depends on nothing else in the crate, so that it fuzzes alone.

use std::ops::Range;

/// How a raw frame stores its pixels, at one byte a sample.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum PixelFormat {
    /// One plane of brightness.
    Grey,
    /// Blue, green and red, interleaved.
    Bgr,
    /// Red, green and blue, interleaved.
    Rgb,
    /// A Y plane, then interleaved U and V at half size.
    Nv12,
    /// A Y plane, then U and V planes at half size and half the stride.
    I420,
}

/// A raw frame's description contradicts itself or its bytes.
#[derive(Debug, thiserror::Error)]
pub enum LayoutError {
    /// A side is zero.
    #[error("a raw frame needs a width and a height, but has {width}x{height}")]
    NoPixels { width: u32, height: u32 },
    /// Rows would overlap.
    #[error("the stride is {stride} bytes, but a row of this frame takes {row}")]
    Stride { stride: u32, row: u128 },
    /// There are too few bytes, or too many.
    #[error(
        "a {width}x{height} {format:?} frame with a stride of {stride} takes {expected} bytes, but has {actual}"
    )]
    Length { format: PixelFormat, width: u32, height: u32, stride: u128, expected: u128, actual: usize },
}

/// A grid of samples within a frame's bytes.
#[derive(Clone, Copy, Debug)]
pub struct Plane {
    start: usize,
    /// Bytes from one row to the next.
    pub stride: usize,
    /// Samples a row.
    pub width: usize,
    /// Rows.
    pub height: usize,
    /// Bytes a sample.
    pub channels: usize,
    /// Frame pixels a sample, along each axis.
    step: usize,
}

impl Plane {
    /// The planes of a frame of `length` bytes. A `stride` of 0 means no padding, and the last row needs none.
    pub fn all(
        format: PixelFormat,
        width: u32,
        height: u32,
        stride: u32,
        length: usize,
    ) -> Result<Vec<Self>, LayoutError> {
        if width == 0 || height == 0 {
            return Err(LayoutError::NoPixels { width, height });
        }
        let samplings: &[(u32, u32)] = match format {
            PixelFormat::Grey => &[(1, 1)],
            PixelFormat::Bgr | PixelFormat::Rgb => &[(3, 1)],
            PixelFormat::Nv12 => &[(1, 1), (2, 2)],
            PixelFormat::I420 => &[(1, 1), (1, 2), (1, 2)],
        };
        let row = u128::from(width) * u128::from(samplings[0].0);
        let first_stride = if stride == 0 { row } else { stride.into() };
        if first_stride < row {
            return Err(LayoutError::Stride { stride, row });
        }
        // Sizes are summed in 128 bits; if the total matches `length`, every cast to `usize` was exact.
        let (mut planes, mut end, mut slack) = (Vec::new(), 0, 0);
        for &(channels, step) in samplings {
            let (width, height) = (width.div_ceil(step), height.div_ceil(step));
            let row = u128::from(width) * u128::from(channels);
            let stride =
                if (channels, step) == (1, 2) { first_stride.div_ceil(2) } else { first_stride.max(row) };
            planes.push(Self {
                start: end as usize,
                stride: stride as usize,
                width: width as usize,
                height: height as usize,
                channels: channels as usize,
                step: step as usize,
            });
            end += stride * u128::from(height);
            slack = stride - row;
        }
        if (end - slack..=end).contains(&(length as u128)) {
            Ok(planes)
        } else {
            Err(LayoutError::Length {
                format,
                width,
                height,
                stride: first_stride,
                expected: end,
                actual: length,
            })
        }
    }

    /// A plane that has its `length` bytes to itself, with one sample for `step` pixels of a frame, each way.
    pub fn alone(
        width: u32,
        height: u32,
        step: u32,
        stride: u32,
        length: usize,
    ) -> Result<Self, LayoutError> {
        let (width, height) = (width.div_ceil(step), height.div_ceil(step));
        let length = length.min(stride as usize * height as usize);
        Ok(Self { step: step as usize, ..Self::all(PixelFormat::Grey, width, height, stride, length)?[0] })
    }

    /// The samples that cover these columns and rows of the frame, which must be within it and not empty.
    pub fn crop(&self, columns: &Range<usize>, rows: &Range<usize>) -> Self {
        let (left, top) = (columns.start / self.step, rows.start / self.step);
        Self {
            start: self.start + top * self.stride + left * self.channels,
            width: columns.end.div_ceil(self.step) - left,
            height: rows.end.div_ceil(self.step) - top,
            ..*self
        }
    }

    /// From the first sample to the last.
    pub fn bytes<'a>(&self, frame: &'a [u8]) -> &'a [u8] {
        &frame[self.start..][..(self.height - 1) * self.stride + self.width * self.channels]
    }
}

#[cfg(test)]
mod tests {
    use super::PixelFormat::*;
    use super::*;

    #[test]
    fn accepts_exactly_the_lengths_that_fit() {
        for (format, width, height, stride, lengths) in [
            (Grey, 4, 2, 0, 8..=8),
            (Bgr, 4, 2, 16, 28..=32),
            (Nv12, 4, 2, 0, 12..=12),
            (Nv12, 3, 3, 0, 17..=17),
            (I420, 3, 3, 0, 17..=17),
            (I420, 4, 2, 8, 22..=24),
        ] {
            for length in 0..40 {
                let planes = Plane::all(format, width, height, stride, length);
                assert_eq!(
                    planes.is_ok(),
                    lengths.contains(&length),
                    "{format:?} {width}x{height}, {length} bytes"
                );
            }
        }
    }

    #[test]
    fn refusals_name_the_numbers() {
        let refusal = |width, stride| Plane::all(Rgb, width, 2, stride, 5).unwrap_err().to_string();
        assert!(refusal(0, 0).contains("0x2"));
        assert!(refusal(4, 11).contains("11 bytes, but a row of this frame takes 12"));
        assert!(refusal(4, 0).contains("takes 24 bytes, but has 5"));
        assert!(refusal(u32::MAX, 0).contains("but has 5"));
    }
}
