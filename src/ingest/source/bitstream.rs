//! Puts H.264 and H.265 in the form that the daemon takes, without decoding them: Annex B, in which
//! each part (a NAL unit) follows a start code, with the parameter sets in front of every key frame.

use std::ffi::CString;
use std::ptr;

use bytes::Bytes;
use ffmpeg_next::packet::Mut;
use ffmpeg_next::{Error, Packet, codec, ffi};

use crate::vision::video::{Codec, START_CODE, nal_units};

/// Writes one stream's access units.
pub struct UnitWriter {
    codec: Codec,
    /// FLV and MP4 put lengths in place of start codes.
    to_annex_b: Filter,
    /// Some cameras send these only when asked to describe their stream.
    parameter_sets: Vec<u8>,
    /// Writes the shape of the pixels into the parameter sets, where any decoder finds it.
    set_pixel_aspect: Option<Filter>,
}

impl UnitWriter {
    pub fn new(
        codec: Codec,
        parameters: &codec::Parameters,
        pixel_aspect: Option<f64>,
    ) -> Result<Self, Error> {
        let name = parameters.id().name();
        let to_annex_b = Filter::new(&format!("{name}_mp4toannexb"), parameters)?;
        let mut bare = codec::Parameters::new();
        bare.set_id(parameters.id());
        let set_pixel_aspect = pixel_aspect
            .map(|aspect| Filter::new(&format!("{name}_metadata=sample_aspect_ratio={aspect:.4}"), &bare));
        let parameter_sets = to_annex_b.extradata();
        Ok(Self { codec, to_annex_b, parameter_sets, set_pixel_aspect: set_pixel_aspect.transpose()? })
    }

    /// The access unit in `packet`, unless it is malformed.
    pub fn write(&mut self, packet: Packet) -> Option<Bytes> {
        let packet = self.to_annex_b.apply(packet)?;
        let (codec, data) = (self.codec, packet.data()?);
        let lacks_sets = packet.is_key() && !nal_units(data).any(|nal| describes_sequence(codec, nal));
        let unit = [if lacks_sets { &self.parameter_sets[..] } else { &[] }, data].concat();
        let Some(filter) = &mut self.set_pixel_aspect else { return Some(unit.into()) };
        // The filter refuses a unit with any part that is against the standard, so it gets only its own.
        let mut rewritten = Vec::with_capacity(unit.len());
        for nal in nal_units(&unit) {
            let part = [START_CODE, nal].concat();
            let changed = describes_sequence(codec, nal).then(|| filter.apply(Packet::copy(&part))).flatten();
            rewritten.extend_from_slice(changed.as_ref().and_then(Packet::data).unwrap_or(&part));
        }
        Some(rewritten.into())
    }
}

/// Whether a part is a sequence parameter set, or the video parameter set that H.265 puts before one.
fn describes_sequence(codec: Codec, nal: &[u8]) -> bool {
    nal.first().is_some_and(|header| match codec {
        Codec::H264 => header & 0x1f == 7,
        Codec::H265 => matches!(header >> 1, 32 | 33),
    })
}

/// One of FFmpeg's bitstream filters that give a packet for each packet.
struct Filter(*mut ffi::AVBSFContext);

// SAFETY: the context belongs to this value alone, and FFmpeg does not tie it to a thread.
unsafe impl Send for Filter {}

impl Filter {
    fn new(description: &str, input: &codec::Parameters) -> Result<Self, Error> {
        let description = CString::new(description).or(Err(Error::BsfNotFound))?;
        let check = |status| if status < 0 { Err(Error::from(status)) } else { Ok(()) };
        let mut filter = Self(ptr::null_mut());
        // SAFETY: the context is used only after it was made, and `drop` frees it or ignores a null.
        unsafe {
            check(ffi::av_bsf_list_parse_str(description.as_ptr(), &mut filter.0))?;
            check(ffi::avcodec_parameters_copy((*filter.0).par_in, input.as_ptr()))?;
            check(ffi::av_bsf_init(filter.0))?;
        }
        Ok(filter)
    }

    fn apply(&mut self, mut packet: Packet) -> Option<Packet> {
        // To a filter, an empty packet is the end of the stream.
        packet.data().filter(|data| !data.is_empty())?;
        // SAFETY: both are valid. The first call empties the packet, and the second fills it.
        let done = unsafe {
            ffi::av_bsf_send_packet(self.0, packet.as_mut_ptr()) == 0
                && ffi::av_bsf_receive_packet(self.0, packet.as_mut_ptr()) == 0
        };
        done.then_some(packet)
    }

    /// The parameter sets that describe the filter's output.
    fn extradata(&self) -> Vec<u8> {
        // SAFETY: the context is initialised, and `extradata` is null or `extradata_size` bytes long.
        unsafe {
            let output = &*(*self.0).par_out;
            if output.extradata.is_null() {
                return Vec::new();
            }
            std::slice::from_raw_parts(output.extradata, output.extradata_size as usize).to_vec()
        }
    }
}

impl Drop for Filter {
    fn drop(&mut self) {
        // SAFETY: the pointer is null, or a context that nothing else frees.
        unsafe { ffi::av_bsf_free(&mut self.0) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_frame_gets_the_parameter_sets_unless_it_has_its_own() {
        for (codec, id, sets, slice) in
            [(Codec::H264, codec::Id::H264, 0x67, 0x65), (Codec::H265, codec::Id::HEVC, 0x42, 0x26)]
        {
            let (described, own, slice) = ([0, 0, 1, sets, 1], [0, 0, 1, sets, 2], [0, 0, 1, slice, 9]);
            let mut parameters = codec::Parameters::new();
            parameters.set_id(id);
            let mut writer = UnitWriter::new(codec, &parameters, None).unwrap();
            writer.parameter_sets = described.to_vec();
            let mut sent = |data: &[u8], flags| {
                let mut packet = Packet::copy(data);
                packet.set_flags(flags);
                writer.write(packet).unwrap()
            };
            let (key, plain) = (codec::packet::Flags::KEY, codec::packet::Flags::empty());
            assert_eq!(sent(&slice, key), [described, slice].concat());
            assert_eq!(sent(&[own, slice].concat(), key), [own, slice].concat());
            assert_eq!(sent(&slice, plain), slice.to_vec());
        }
    }
}
