//! The ranges that the detector is rounded to bytes with.

use serde_json::Value;

use crate::support::daemon::program;
use crate::support::footage::photos;

const SHIPPED: &str = include_str!("../../assets/detector-ranges.json");

#[test]
#[ignore = "needs ../shared"]
fn the_shipped_ranges_cover_those_of_some_of_their_photos() {
    let (home, people) = (tempfile::tempdir().unwrap(), photos("lfw/enroll"));
    let mut command = program(home.path());
    let output = command
        .args(["models", "ranges", "--detector"])
        .arg(people[0][0].parent().unwrap())
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));

    let [shipped, measured] =
        [SHIPPED.as_bytes(), &output.stdout].map(|json| serde_json::from_slice::<Value>(json).unwrap());
    assert_eq!(shipped["sha256"], measured["sha256"]);
    let [shipped, measured] = [shipped, measured].map(|file| {
        let values = file["ranges"].as_object().unwrap().values();
        Vec::from_iter(
            values.flat_map(|ranges| ranges.as_array().unwrap()).map(|range| range.as_f64().unwrap()),
        )
    });
    assert_eq!(shipped.len(), measured.len());
    // A range is rounded up to a thousandth, and another processor may land on the other side of one.
    assert!(measured.iter().zip(&shipped).all(|(measured, shipped)| *measured < shipped + 0.002));
    assert!(measured.iter().sum::<f64>() > shipped.iter().sum::<f64>() / 3.0);
}
