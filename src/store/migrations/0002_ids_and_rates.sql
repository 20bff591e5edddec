-- A gallery's own stranger rate. NULL means the daemon's.
ALTER TABLE galleries ADD COLUMN stranger_rate DOUBLE PRECISION;

-- With its name, this tells a gallery from any other, on any site. NULL means that it is not known.
ALTER TABLE galleries ADD COLUMN created BIGINT;
UPDATE galleries SET created = (
    SELECT MAX(time) FROM audit WHERE action = 'create-gallery' AND target = galleries.name
);

-- The one gallery that a limited token opens. A token that names a gallery and has no id opens nothing.
-- There is no foreign key, because a restore can bring a deleted gallery back.
ALTER TABLE tokens ADD COLUMN gallery_id BIGINT;
UPDATE tokens SET gallery_id = (SELECT id FROM galleries WHERE galleries.name = tokens.gallery)
WHERE gallery <> '' AND NOT EXISTS (
    -- The token's own gallery is gone if one of that name has been deleted since, or made after a restore.
    SELECT 1 FROM audit AS later
    WHERE later.target = tokens.gallery AND later.time > tokens.created AND (
        later.action = 'delete-gallery'
        OR later.action = 'create-gallery' AND EXISTS (
            SELECT 1 FROM audit WHERE audit.action = 'restore' AND audit.time > tokens.created
        )
    )
);

-- The correction that took this face out of the samples. Undoing the correction puts it back.
ALTER TABLE samples ADD COLUMN set_aside_by BIGINT;
