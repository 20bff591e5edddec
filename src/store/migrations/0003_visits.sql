-- A visit is one person's stay in front of one camera. Ids rise with time, and are made by the daemons.
CREATE TABLE visits (
    id {id},
    gallery_id BIGINT NOT NULL REFERENCES galleries (id) ON DELETE CASCADE,
    camera TEXT NOT NULL,
    track BIGINT NOT NULL,
    -- Zero for a recording.
    live BIGINT NOT NULL,
    started BIGINT NOT NULL,
    ended BIGINT NOT NULL,
    -- 'known' if it has a subject, or else 'unknown' or 'spoof'.
    outcome TEXT NOT NULL,
    -- Whose name it shows: the linked subject's, if it is named and no correction says otherwise.
    subject_id BIGINT,
    -- The last subject that it was taken for. It may show their face, so it is erased with them.
    linked_id BIGINT REFERENCES subjects (id) ON DELETE CASCADE,
    named BIGINT NOT NULL,
    -- An admin has said who it is, so its camera no longer changes its name or its picture.
    confirmed BIGINT NOT NULL,
    -- The id of the first visit of the same unknown face.
    group_id BIGINT NOT NULL,
    liveness TEXT NOT NULL,
    -- When its picture was taken, how good that is, and what computed its features.
    pictured BIGINT NOT NULL,
    quality DOUBLE PRECISION NOT NULL,
    model TEXT NOT NULL,
    -- About how much room it takes.
    bytes BIGINT NOT NULL,
    -- Signs the links to its picture.
    link_key {blob} NOT NULL
);
CREATE INDEX visits_by_time ON visits (gallery_id, outcome, started, bytes);
CREATE INDEX visits_by_camera ON visits (camera, gallery_id, outcome, started);
CREATE INDEX visits_by_subject ON visits (subject_id, started, ended, camera) WHERE subject_id IS NOT NULL;
CREATE INDEX visits_by_link ON visits (linked_id) WHERE linked_id IS NOT NULL;
CREATE INDEX visits_by_group ON visits (group_id, started, gallery_id, outcome) WHERE outcome = 'unknown';
CREATE INDEX corrected_visits ON visits (linked_id) WHERE named = 1 AND subject_id IS NULL;
CREATE INDEX long_visits ON visits (gallery_id, ended) WHERE ended - started > 600000000;

CREATE TABLE visit_faces (
    visit_id {id} REFERENCES visits (id) ON DELETE CASCADE,
    {padding}
    features {blob} NOT NULL,
    geometry {blob} NOT NULL,
    image {blob} NOT NULL
);

-- How long a gallery keeps its visits. NULL, or no row, means the default.
CREATE TABLE retentions (
    gallery_id {id} REFERENCES galleries (id) ON DELETE CASCADE,
    -- The gallery is from before visits were stored, so its default is the hour that it had then.
    upgraded BIGINT NOT NULL,
    max_age BIGINT,
    max_bytes BIGINT
);
-- A database that is being created has had no change yet.
INSERT INTO retentions (gallery_id, upgraded) SELECT id, 1 FROM galleries WHERE (SELECT version FROM site) > 0;
