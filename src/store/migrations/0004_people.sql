-- What an organisation knows a person by. These columns come after the padding, so they are erased as the
-- name is, and no index covers them. The metadata is a JSON object of texts.
ALTER TABLE subjects ADD COLUMN external_id TEXT;
ALTER TABLE subjects ADD COLUMN metadata TEXT NOT NULL DEFAULT '{}';

-- When the person is erased, and when the token stops working. NULL means never.
ALTER TABLE subjects ADD COLUMN expires BIGINT;
ALTER TABLE tokens ADD COLUMN expires BIGINT;

-- For a merge, the subject who became part of the entry's subject.
ALTER TABLE audit ADD COLUMN merged_id BIGINT;
