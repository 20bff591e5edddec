//! Counts a video decoder's memory against the budget for streams, before FFmpeg allocates it.
//!
//! Nearly all of it is pictures that later ones refer to. FFmpeg asks a callback for each picture's
//! buffer, so they are counted as they really are, whatever the video's headers claim.

use std::ffi::{c_int, c_void};
use std::sync::Arc;

use ffmpeg_next::{codec, ffi};
use parking_lot::Mutex;

use super::coverage;
use super::loss::nal_units;
use crate::memory::{MemoryBudget, OverBudget, Reservation};

/// Beside each picture, FFmpeg keeps its motion vectors: 0.55 bytes a pixel for H.264, and up to 0.75
/// for H.265.
const MOTION_BYTES_PER_PIXEL: f64 = 0.75;
/// The tables that a decoder has once, whatever its number of pictures.
const TABLE_BYTES_PER_PIXEL: f64 = 1.5;
const CONTEXT_BYTES: usize = 1 << 20;
/// FFmpeg pads rows to a multiple of this, at most.
const ROW_ALIGNMENT: c_int = 64;
/// An access unit is copied into a packet, and once more without its escape bytes.
const COPIES_OF_A_UNIT: usize = 2;
/// FFmpeg's records of each NAL unit of an access unit, which may itself be only four bytes long.
const BYTES_PER_NAL_UNIT: usize = 5 << 10;

/// The memory of one stream's decoders, of which it has one at a time. Clones share it.
#[derive(Clone)]
pub struct DecoderMemory(Arc<Mutex<Usage>>);

struct Usage {
    reservation: Reservation,
    /// The pictures that exist now. FFmpeg keeps freed buffers for reuse, as the reservation does.
    picture_bytes: usize,
    table_bytes: usize,
    /// The most that one access unit has needed.
    unit_bytes: usize,
    /// Why the callback failed, which FFmpeg cannot pass on.
    refusal: Option<OverBudget>,
}

/// One picture's share, which FFmpeg drops with the last reference to the picture.
struct PictureShare {
    memory: DecoderMemory,
    bytes: usize,
}

impl DecoderMemory {
    /// Memory that is taken from `budget` as it is needed.
    pub fn new(budget: &Arc<MemoryBudget>) -> Self {
        let reservation = budget.reservation("this video's decoder");
        let usage = Usage { reservation, picture_bytes: 0, table_bytes: 0, unit_bytes: 0, refusal: None };
        Self(Arc::new(Mutex::new(usage)))
    }

    /// Makes a decoder count its pictures here.
    ///
    /// # Safety
    ///
    /// `self` must neither move nor be dropped while `context` lives.
    pub(super) unsafe fn attach(&self, context: &mut codec::Context) {
        // SAFETY: the context is valid, and FFmpeg leaves both fields to its user.
        let context = unsafe { &mut *context.as_mut_ptr() };
        context.opaque = std::ptr::from_ref(self).cast_mut().cast();
        context.get_buffer2 = Some(allocate_picture);
    }

    /// Reserves what FFmpeg needs to take `unit` apart.
    pub(super) fn admit_unit(&self, unit: &[u8]) -> Result<(), OverBudget> {
        let nal_units = nal_units(unit).count();
        let usage = &mut *self.0.lock();
        usage.unit_bytes =
            usage.unit_bytes.max(COPIES_OF_A_UNIT * unit.len() + BYTES_PER_NAL_UNIT * nal_units);
        usage.reserve(0)
    }

    /// Fails if a picture has been refused since the last call.
    pub(super) fn check(&self) -> Result<(), OverBudget> {
        self.0.lock().refusal.take().map_or(Ok(()), Err)
    }

    fn admit_picture(&self, plane_bytes: usize, pixels: f64) -> Option<PictureShare> {
        let bytes = plane_bytes + (MOTION_BYTES_PER_PIXEL * pixels) as usize;
        let usage = &mut *self.0.lock();
        usage.table_bytes = (TABLE_BYTES_PER_PIXEL * pixels) as usize;
        usage.reserve(bytes).map_err(|refusal| usage.refusal = Some(refusal)).ok()?;
        usage.picture_bytes += bytes;
        Some(PictureShare { memory: self.clone(), bytes })
    }
}

impl Usage {
    fn reserve(&mut self, more: usize) -> Result<(), OverBudget> {
        self.reservation
            .grow_to(CONTEXT_BYTES + self.table_bytes + self.unit_bytes + self.picture_bytes + more)
    }
}

impl Drop for PictureShare {
    fn drop(&mut self) {
        self.memory.0.lock().picture_bytes -= self.bytes;
    }
}

/// FFmpeg's `get_buffer2`: its usual allocator, if the budget allows.
unsafe extern "C" fn allocate_picture(
    context: *mut ffi::AVCodecContext,
    picture: *mut ffi::AVFrame,
    flags: c_int,
) -> c_int {
    const NO_MEMORY: c_int = ffi::AVERROR(libc::ENOMEM);
    // SAFETY: FFmpeg passes a context that `attach` has prepared, and a frame that has its size and no
    // buffers yet. `opaque_ref` is the user's, and FFmpeg releases it with the frame, also on failure.
    unsafe {
        let memory = &*(*context).opaque.cast::<DecoderMemory>();
        let (width, height) = ((*picture).width, (*picture).height);
        let size = ffi::av_image_get_buffer_size((*context).pix_fmt, width, height, ROW_ALIGNMENT);
        let Ok(plane_bytes) = usize::try_from(size) else { return size };
        let Some(share) = memory.admit_picture(plane_bytes, f64::from(width) * f64::from(height)) else {
            return NO_MEMORY;
        };
        let share = Box::into_raw(Box::new(share));
        let reference = ffi::av_buffer_create(share.cast(), 0, Some(drop_share), std::ptr::null_mut(), 0);
        if reference.is_null() {
            drop(Box::from_raw(share));
            return NO_MEMORY;
        }
        ffi::av_buffer_unref(&mut (*picture).opaque_ref);
        (*picture).opaque_ref = reference;
        let status = ffi::avcodec_default_get_buffer2(context, picture, flags);
        if status == 0 && (*context).codec_id == ffi::AVCodecID::AV_CODEC_ID_HEVC {
            coverage::mark(&*picture, (*context).pix_fmt);
        }
        status
    }
}

unsafe extern "C" fn drop_share(_opaque: *mut c_void, share: *mut u8) {
    // SAFETY: `allocate_picture` made this pointer from a box, and FFmpeg calls this once.
    drop(unsafe { Box::from_raw(share.cast::<PictureShare>()) });
}
