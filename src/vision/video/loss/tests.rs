//! Headers that FFmpeg's encoders never write, made by hand. `tests/it/lost_video.rs` has real streams.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::bits::{Bits, START_CODE};
use super::*;

/// An Exp-Golomb code, as text.
fn code(value: u32) -> String {
    let binary = format!("{:b}", value + 1);
    "0".repeat(binary.len() - 1) + &binary
}

/// A NAL unit with its start code, from bits as text. Spaces are for the reader.
fn nal(header: &[u8], bits: &str) -> Vec<u8> {
    let bits = bits.replace(' ', "") + "1";
    let mut bytes = [START_CODE, header].concat();
    for digits in bits.as_bytes().chunks(8) {
        let byte = u8::from_str_radix(&format!("{:0<8}", str::from_utf8(digits).unwrap()), 2).unwrap();
        if byte <= 3 && bytes.ends_with(&[0, 0]) {
            bytes.push(3);
        }
        bytes.push(byte);
    }
    bytes
}

/// The places of the units that follow a loss. They come a tenth of a second apart.
fn alarms(codec: Codec, units: &[Vec<u8>]) -> Vec<usize> {
    let mut detector = LossDetector::default();
    let follows_loss = |&index: &usize| {
        let unit =
            AccessUnit { codec, data: units[index].clone().into(), key_frame: false, after_gap: false };
        detector.check(&unit, Duration::from_millis(100 * index as u64)).follows_loss
    };
    (0..units.len()).filter(follows_loss).collect()
}

/// An H.264 key frame of a stream that counts in four bits, followed by P frames with these numbers.
fn h264_group(allows_gaps: bool, numbers: &[u32]) -> Vec<Vec<u8>> {
    let sequence = nal(&[0x67, 66, 0, 30], &format!("1 1 011 010 {} 1 1 1", u8::from(allows_gaps)));
    let key_frame = [sequence, nal(&[0x68], "1 1 00 1 1 1 0 00 1 1 1 000"), nal(&[0x65], "1 011 1 0000")];
    [key_frame.concat()].into_iter().chain(numbers.iter().map(|&number| h264_frame(number, "0"))).collect()
}

fn h264_frame(number: u32, marking: &str) -> Vec<u8> {
    nal(&[0x41], &format!("1 1 1 {number:04b} 0 0 {marking}"))
}

#[test]
fn h264_may_reset_its_count_without_a_key_frame() {
    for (marking, expected) in [(format!("1 {} 1 {} 1", code(1), code(5)), vec![]), ("0".into(), vec![4])] {
        let units = [h264_group(false, &[1, 2]), vec![h264_frame(3, &marking), h264_frame(1, "0")]];
        assert_eq!(alarms(Codec::H264, &units.concat()), expected);
    }
}

#[test]
fn gaps_that_h264_allows_are_losses_only_in_a_stream_that_had_none() {
    let (whole, thinned) = (h264_group(true, &[1, 2, 3]), h264_group(true, &[2, 4, 6]));
    assert!(alarms(Codec::H264, &[thinned.clone(), thinned].concat()).is_empty());
    assert_eq!(alarms(Codec::H264, &[whole, h264_group(true, &[1, 3])].concat()), [6]);
}

/// An H.265 key frame whose stream counts in four bits, may have long-term pictures, and has two sets of
/// short-term ones: the previous picture, and, by shifting that set, the previous two.
fn h265_key_frame() -> Vec<u8> {
    let sets = "011  010 1 1 1  1 1 1 1 1";
    let sequence = format!("0000 000 1 {} 1 010 1 1 0 1 1 1 0 111 111111 0 00 0 {sets} 1 1", "1".repeat(96));
    [nal(&[0x42, 1], &sequence), nal(&[0x44, 1], "1 1 0 0 000"), nal(&[0x26, 1], "1 0 1")].concat()
}

fn h265_frame(count: u32, set: u8, long_term: Option<u32>) -> Vec<u8> {
    let long_term = long_term.map_or("1".into(), |count| format!("010 {count:04b} 1 0"));
    nal(&[0x02, 1], &format!("1 1 010 {:04b} 1 {set} {long_term}", count % 16))
}

#[test]
fn h265_sets_may_be_derived_from_others_and_counts_wrap() {
    let mut units = vec![h265_key_frame(), h265_frame(1, 0, None)];
    units.extend((2..40).map(|count| h265_frame(count, 1, None)));
    assert!(alarms(Codec::H265, &units).is_empty());
    units.remove(16);
    assert_eq!(alarms(Codec::H265, &units), [16, 17]);
}

#[test]
fn an_h265_long_term_picture_lasts_while_it_is_listed() {
    let stream = |third| {
        [h265_key_frame(), h265_frame(1, 0, None), h265_frame(2, 0, third), h265_frame(3, 0, Some(0))]
    };
    assert!(alarms(Codec::H265, &stream(Some(0))).is_empty());
    assert_eq!(alarms(Codec::H265, &stream(None)), [3]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn codes_are_read_back_through_escapes(values in prop::collection::vec(0..u32::MAX, 0..20)) {
        let unit = nal(&[1], &values.iter().map(|&value| code(value)).collect::<String>());
        let mut bits = Bits::new(&nal_units(&unit).next().unwrap()[1..]);
        prop_assert!(values.iter().all(|&value| bits.code() == Some(value)));
    }

    #[test]
    fn any_bytes_leave_the_next_group_sound(
        noise in prop::collection::vec((0..128u8, prop::collection::vec(any::<u8>(), 0..60)), 0..20),
    ) {
        let noise = Vec::from_iter(noise.iter().map(|(kind, body)| [START_CODE, &[*kind, 1], body].concat()));
        let h265_group = vec![h265_key_frame(), h265_frame(1, 0, None)];
        for (codec, group) in [(Codec::H264, h264_group(false, &[1])), (Codec::H265, h265_group)] {
            let found = alarms(codec, &[&group[..], &noise, &group].concat());
            prop_assert!(found.iter().all(|index| (2..2 + noise.len()).contains(index)));
        }
    }
}
