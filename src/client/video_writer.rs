//! Writes pictures to an H.264 video file.

use std::path::Path;

use ffmpeg_next::format::Pixel;
use ffmpeg_next::{Dictionary, Error, Packet, Rational, codec, encoder, format, frame};

use crate::vision::video::{convert, silence_ffmpeg};

/// An open file. Dropping it completes the file.
pub struct VideoWriter {
    file: format::context::Output,
    encoder: encoder::video::Encoder,
    /// The length of one frame, in seconds.
    interval: Rational,
    written: i64,
    finished: bool,
}

impl VideoWriter {
    /// Creates a file in the format that its extension names, at `rate` frames a second.
    pub fn create(path: &Path, rate: f64, sides: [u32; 2]) -> Result<Self, Error> {
        silence_ffmpeg();
        // An absolute path cannot be taken for one of FFmpeg's protocols.
        let absolute = std::path::absolute(path).ok().filter(|path| path.to_str().is_some());
        let mut file = format::output(&absolute.ok_or(Error::Other { errno: libc::EINVAL })?)?;
        let h264 = encoder::find(codec::Id::H264).ok_or(Error::EncoderNotFound)?;
        let interval = Rational::new(1000, (rate * 1000.0).round().max(1.0) as i32).reduce();
        let mut settings = codec::Context::new_with_codec(h264).encoder().video()?;
        let [width, height] = sides.map(|side| side.next_multiple_of(2));
        settings.set_width(width);
        settings.set_height(height);
        settings.set_format(Pixel::YUV420P);
        settings.set_time_base(interval);
        settings.set_frame_rate(Some(interval.invert()));
        if file.format().flags().contains(format::Flags::GLOBAL_HEADER) {
            settings.set_flags(codec::Flags::GLOBAL_HEADER);
        }
        let encoder = settings.open_as_with(h264, Dictionary::from_iter([("preset", "veryfast")]))?;
        let mut stream = file.add_stream(h264)?;
        stream.set_parameters(&encoder);
        stream.set_time_base(interval);
        stream.set_avg_frame_rate(interval.invert());
        file.write_header()?;
        Ok(Self { file, encoder, interval, written: 0, finished: false })
    }

    /// Appends `picture`, scaled to the video's size, `repeats` times.
    pub fn write(&mut self, picture: &frame::Video, repeats: u64) -> Result<(), Error> {
        let mut scaled =
            convert::scale(picture, Pixel::YUV420P, [self.encoder.width(), self.encoder.height()])?;
        for _ in 0..repeats {
            scaled.set_pts(Some(self.written));
            self.written += 1;
            self.encoder.send_frame(&scaled)?;
            self.store_packets()?;
        }
        Ok(())
    }

    /// Writes what the encoder holds back, and the file's index.
    pub fn finish(&mut self) -> Result<(), Error> {
        if std::mem::replace(&mut self.finished, true) {
            return Ok(());
        }
        self.encoder.send_eof()?;
        self.store_packets()?;
        self.file.write_trailer()
    }

    fn store_packets(&mut self) -> Result<(), Error> {
        let tick = self.file.stream(0).ok_or(Error::StreamNotFound)?.time_base();
        let mut packet = Packet::empty();
        while self.encoder.receive_packet(&mut packet).is_ok() {
            packet.set_duration(1);
            packet.rescale_ts(self.interval, tick);
            packet.write_interleaved(&mut self.file)?;
        }
        Ok(())
    }
}

impl Drop for VideoWriter {
    fn drop(&mut self) {
        _ = self.finish();
    }
}
