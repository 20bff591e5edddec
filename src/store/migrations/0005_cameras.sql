-- The cameras that the daemon runs itself. The source holds a password, so it comes after the padding and is
-- erased as a person's name is. The settings are a JSON object.
CREATE TABLE cameras (
    name TEXT PRIMARY KEY,
    gallery_id BIGINT NOT NULL REFERENCES galleries (id) ON DELETE CASCADE,
    changed BIGINT NOT NULL,
    -- When the camera last refused this source's password.
    refused BIGINT,
    {padding}
    source TEXT NOT NULL,
    settings TEXT NOT NULL
);

-- The daemons that share a PostgreSQL database. Each adds one to its `beat` every second, and reports its
-- cameras' states as JSON.
CREATE TABLE replicas (
    id {id},
    host TEXT NOT NULL,
    beat BIGINT NOT NULL,
    report TEXT NOT NULL
);

-- Which of them runs each camera. It has no foreign key to the cameras, so that no change to them holds it up.
CREATE TABLE camera_claims (
    camera TEXT PRIMARY KEY,
    replica_id BIGINT NOT NULL REFERENCES replicas (id) ON DELETE CASCADE
);
