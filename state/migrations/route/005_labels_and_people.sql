-- What people call the record. NULL: it has none; empty: it was erased.
ALTER TABLE jobs ADD COLUMN label VARCHAR;

-- The template that the labels were made by. Until a whole scan has ended, some come from stored records.
CREATE TABLE labelling (
    template VARCHAR NOT NULL,
    scanned BOOLEAN NOT NULL
);

-- The number by which people know a record of the target. NULL where no answer told it.
CREATE TABLE document_numbers (
    step VARCHAR NOT NULL,
    target_key VARCHAR NOT NULL,
    number VARCHAR
);

CREATE TABLE decisions (
    record_key VARCHAR NOT NULL,
    decided_at DOUBLE NOT NULL,
    decision VARCHAR NOT NULL,
    person VARCHAR NOT NULL,
    target_key VARCHAR
);

ALTER TABLE runs ADD COLUMN trouble VARCHAR;  -- the reason that most of its failed jobs give
ALTER TABLE runs ADD COLUMN started_by VARCHAR;
ALTER TABLE runs ADD COLUMN cancelled_by VARCHAR;

-- The record's job before this one had failed in the same way.
ALTER TABLE outcomes ADD COLUMN is_repeat BOOLEAN DEFAULT false;

-- `since` is the last failure, and `opened_at` the first. `failure` is a hash of the status and the reason.
CREATE TABLE unfinished_2 AS
WITH theirs AS (SELECT record_key, status, finished_at FROM outcomes SEMI JOIN unfinished USING (record_key)),
closed AS (
    SELECT record_key, max(finished_at) AS closed_at FROM theirs
    WHERE status IN ('succeeded', 'skipped', 'dismissed') GROUP BY 1
),
opened AS (
    SELECT record_key, min(finished_at) AS opened_at FROM theirs LEFT JOIN closed USING (record_key)
    WHERE finished_at > coalesce(closed_at, 0) GROUP BY 1
)
SELECT unfinished.*, coalesce(opened_at, since) AS opened_at, '' AS failure
FROM unfinished LEFT JOIN opened USING (record_key);

DROP TABLE unfinished;
ALTER TABLE unfinished_2 RENAME TO unfinished;
