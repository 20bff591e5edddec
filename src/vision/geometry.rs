//! Boxes, landmarks and the transforms between them. Pixel `i` spans `i` to `i + 1`.

use super::Picture;
use super::align::typical_landmarks;

/// `[x, y]`, with y downwards.
pub type Point = [f32; 2];

/// An upright rectangle.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Bounds {
    /// The left edge.
    pub x: f32,
    /// The top edge.
    pub y: f32,
    /// The extent to the right.
    pub width: f32,
    /// The extent downwards.
    pub height: f32,
}

impl Bounds {
    /// The rectangle of this size around `center`.
    pub fn around([x, y]: Point, width: f32, height: f32) -> Self {
        Self { x: x - width / 2.0, y: y - height / 2.0, width, height }
    }

    /// The smallest rectangle that holds all the points.
    pub fn spanning(points: &[Point]) -> Self {
        let extreme = |axis: usize, pick: fn(f32, f32) -> f32| {
            points.iter().map(|point| point[axis]).reduce(pick).unwrap_or_default()
        };
        let (x, y) = (extreme(0, f32::min), extreme(1, f32::min));
        Self { x, y, width: extreme(0, f32::max) - x, height: extreme(1, f32::max) - y }
    }

    /// The middle.
    pub fn center(&self) -> Point {
        [self.x + self.width / 2.0, self.y + self.height / 2.0]
    }

    /// The top left and bottom right corners.
    pub fn corners(&self) -> [Point; 2] {
        [[self.x, self.y], [self.x + self.width, self.y + self.height]]
    }

    /// Width times height.
    pub fn area(&self) -> f32 {
        self.width * self.height
    }

    /// The longer side, which for a face changes little as the head turns.
    pub fn size(&self) -> f32 {
        self.width.max(self.height)
    }

    /// Whether the point lies inside or on the edge.
    pub fn contains(&self, [x, y]: Point) -> bool {
        (self.x..=self.x + self.width).contains(&x) && (self.y..=self.y + self.height).contains(&y)
    }

    /// With `margin` added on every side.
    pub fn padded(&self, margin: f32) -> Self {
        Self::around(self.center(), self.width + 2.0 * margin, self.height + 2.0 * margin)
    }

    /// The part that also lies in `other`, if any.
    pub fn intersection(&self, other: &Self) -> Option<Self> {
        let (x, y) = (self.x.max(other.x), self.y.max(other.y));
        let width = (self.x + self.width).min(other.x + other.width) - x;
        let height = (self.y + self.height).min(other.y + other.height) - y;
        (width > 0.0 && height > 0.0).then_some(Self { x, y, width, height })
    }

    /// Intersection over union.
    pub fn overlap(&self, other: &Self) -> f32 {
        self.intersection(other).map_or(0.0, |both| both.area() / (self.area() + other.area() - both.area()))
    }

    /// The share of the smaller rectangle that lies in the other.
    pub fn enclosure(&self, other: &Self) -> f32 {
        self.intersection(other).map_or(0.0, |both| both.area() / self.area().min(other.area()))
    }
}

/// The length of the line between two points.
pub(super) fn distance(a: Point, b: Point) -> f32 {
    (a[0] - b[0]).hypot(a[1] - b[1])
}

/// The points midway between the eyes, and midway between the corners of the mouth.
pub(super) fn midline(&[left_eye, right_eye, _, left_lip, right_lip]: &[Point; 5]) -> [Point; 2] {
    [(left_eye, right_eye), (left_lip, right_lip)].map(|(a, b)| [(a[0] + b[0]) / 2.0, (a[1] + b[1]) / 2.0])
}

/// How far the nose lies to the right of the [`midline`], in units of half that line's length: zero for a
/// face that looks at the camera, and about ±0.7 for a profile.
///
/// That unit does not shrink as the head turns, unlike the distance between the eyes.
pub(super) fn nose_offset(landmarks: &[Point; 5]) -> f32 {
    let ([brow, mouth], nose) = (midline(landmarks), landmarks[2]);
    let cross = (mouth[1] - brow[1]) * (nose[0] - brow[0]) - (mouth[0] - brow[0]) * (nose[1] - brow[1]);
    2.0 * cross / distance(brow, mouth).powi(2).max(f32::MIN_POSITIVE)
}

/// A face that a detector found.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Detection {
    /// From the forehead to the chin.
    pub bounds: Bounds,
    /// The eyes, the tip of the nose and the corners of the mouth; of a pair, the picture's left first.
    pub landmarks: [Point; 5],
    /// From 0 to 1.
    pub confidence: f32,
}

impl Detection {
    /// The whole picture as one face, for clients that crop faces themselves.
    pub fn whole(picture: &Picture) -> Self {
        let bounds = picture.bounds();
        Self { bounds, landmarks: typical_landmarks(&bounds), confidence: 1.0 }
    }

    /// Whether this came from [`Detection::whole`]. No detector is ever fully confident.
    pub fn is_whole(&self, picture: &Picture) -> bool {
        self.confidence == 1.0 && self.bounds == picture.bounds()
    }

    /// The same face in other coordinates.
    pub fn mapped(&self, map: impl Fn(Point) -> Point) -> Self {
        let bounds = Bounds::spanning(&self.bounds.corners().map(&map));
        Self { bounds, landmarks: self.landmarks.map(map), confidence: self.confidence }
    }

    /// With the box cut to the picture, unless none of it is left.
    pub fn within(&self, picture: &Picture) -> Option<Self> {
        Some(Self { bounds: self.bounds.intersection(&picture.bounds())?, ..*self })
    }

    /// Whether one edge of the picture hides much of the face, as when someone walks in or out. The
    /// detector is as sure of half a face as of a whole one, so only the box's shape tells.
    pub fn is_cut_off(&self, picture: &Picture) -> bool {
        /// A whole face is about 0.8 as wide as it is high.
        const NARROWEST: f32 = 0.7;
        const WIDEST: f32 = 1.05;
        let (Bounds { x, y, width, height }, frame) = (self.bounds, picture.bounds());
        let at_one_edge = |start: f32, length: f32, side: f32| (start < 1.0) != (start + length > side - 1.0);
        (at_one_edge(x, width, frame.width) && width < NARROWEST * height)
            || (at_one_edge(y, height, frame.height) && width > WIDEST * height)
    }
}

/// Which face is meant in a picture of several.
#[derive(Clone, Copy, Debug, Eq, PartialEq, clap::ValueEnum)]
pub enum Choice {
    /// The face nearest the middle
    Center,
    /// The biggest face
    Largest,
}

impl Choice {
    /// The chosen face, if there is any.
    pub fn pick(self, faces: &[Detection], picture: &Picture) -> Option<Detection> {
        let cost = |face: &Detection| match self {
            Self::Center => distance(face.bounds.center(), picture.bounds().center()),
            Self::Largest => -face.bounds.area(),
        };
        faces.iter().copied().min_by(|a, b| cost(a).total_cmp(&cost(b)))
    }
}

/// A rotation, a uniform scaling and a shift: `p ↦ [[a, -b], [b, a]] p + shift`.
#[derive(Clone, Copy, Debug)]
pub struct Similarity {
    a: f32,
    b: f32,
    shift: Point,
}

impl Similarity {
    /// Scales about the origin, then shifts.
    pub fn scaling(scale: f32, shift: Point) -> Self {
        Self { a: scale, b: 0.0, shift }
    }

    /// The transform that takes `from` closest to `to`, by least squares.
    pub fn fit(from: &[Point], to: &[Point]) -> Self {
        let mean = |points: &[Point]| {
            [0, 1].map(|axis| points.iter().map(|point| point[axis]).sum::<f32>() / points.len() as f32)
        };
        let (from_mean, to_mean) = (mean(from), mean(to));
        let (mut along, mut across, mut spread) = (0.0, 0.0, f32::MIN_POSITIVE);
        for (p, q) in from.iter().zip(to) {
            let (p, q) = ([p[0] - from_mean[0], p[1] - from_mean[1]], [q[0] - to_mean[0], q[1] - to_mean[1]]);
            along += p[0] * q[0] + p[1] * q[1];
            across += p[0] * q[1] - p[1] * q[0];
            spread += p[0] * p[0] + p[1] * p[1];
        }
        Self { a: along / spread, b: across / spread, shift: [0.0; 2] }.pinned(from_mean, to_mean)
    }

    /// The same rotation and scale, shifted to take `from` to `to`.
    pub fn pinned(self, from: Point, to: Point) -> Self {
        let [x, y] = self.turn(from);
        Self { shift: [to[0] - x, to[1] - y], ..self }
    }

    /// With the scale multiplied by `factor`.
    pub fn zoomed(self, factor: f32) -> Self {
        Self { a: self.a * factor, b: self.b * factor, ..self }
    }

    /// How much lengths grow.
    pub fn scale(&self) -> f32 {
        self.a.hypot(self.b)
    }

    /// Transforms a point.
    pub fn apply(&self, point: Point) -> Point {
        let [x, y] = self.turn(point);
        [x + self.shift[0], y + self.shift[1]]
    }

    /// Transforms a difference of points.
    pub fn turn(&self, [x, y]: Point) -> Point {
        [self.a * x - self.b * y, self.b * x + self.a * y]
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn overlap_and_enclosure_of_nested_boxes() {
        let (outer, inner) = (Bounds::around([5.0, 5.0], 10.0, 10.0), Bounds::around([4.0, 4.0], 5.0, 5.0));
        assert_eq!((outer.overlap(&inner), outer.enclosure(&inner)), (0.25, 1.0));
        assert_eq!(outer.overlap(&Bounds::around([20.0, 5.0], 10.0, 10.0)), 0.0);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn fitting_recovers_a_similarity(a in -3f32..3.0, b in -3f32..3.0, x in -500f32..500.0, y in -500f32..500.0) {
            let truth = Similarity { a, b, shift: [x, y] };
            let points = [[0.0, 0.0], [40.0, 2.0], [20.0, 25.0], [5.0, 45.0], [35.0, 44.0]];
            let fitted = Similarity::fit(&points, &points.map(|point| truth.apply(point)));
            prop_assert!(distance(fitted.apply([90.0, -30.0]), truth.apply([90.0, -30.0])) < 0.01);
        }
    }
}
