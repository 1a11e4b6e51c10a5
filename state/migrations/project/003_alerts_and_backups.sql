-- What an incident's alert said, for the alert that tells of its end.
ALTER TABLE alerted_incidents ADD COLUMN message VARCHAR DEFAULT '';
ALTER TABLE alerted_incidents ADD COLUMN raised_at DOUBLE DEFAULT 0;

-- One row for each alert and each channel that has yet to take it.
CREATE TABLE unsent_alerts (
    channel VARCHAR NOT NULL,
    kind VARCHAR NOT NULL,
    subject VARCHAR NOT NULL,
    message VARCHAR NOT NULL,
    raised_at DOUBLE NOT NULL,
    is_over BOOLEAN NOT NULL
);

-- A channel without a row works, as far as is known.
CREATE TABLE channel_problems (
    channel VARCHAR NOT NULL,
    reason VARCHAR NOT NULL,
    since DOUBLE NOT NULL
);

-- The files that the schedule has made and not yet removed, and its last try if that failed.
CREATE TABLE scheduled_backups (
    made_at DOUBLE NOT NULL,
    path VARCHAR,  -- NULL for a try that made no file; relative to the project unless the settings say otherwise
    bytes BIGINT NOT NULL,
    lacks VARCHAR NOT NULL,  -- JSON: the names of the state's files that could not be copied
    failure VARCHAR
);
