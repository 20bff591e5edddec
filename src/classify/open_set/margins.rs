//! What is taken off a score where strangers are known to score higher than in unrelated photos.

use serde::{Deserialize, Serialize};

/// Margins for faces that one camera took, which look more alike than faces in unrelated photos.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Margins {
    /// What a class loses when all its samples come from one sitting, since its probes then tend to come
    /// from the same camera.
    pub sitting: f32,
    /// What a class of one sample loses, since nothing shows whether it is from the probes' camera.
    pub single_sample: f32,
    /// What a camera's track needs above the threshold, less whatever its class has lost already. Anyone
    /// may have been enrolled from that camera, and averaging a track's looks favours a look-alike too.
    pub look_alike: f32,
}
