-- Wide rows (jobs, requests, answers) are only appended, and only narrow ones are replaced:
-- updating wide rows in place slows down fifty-fold on the way to a million records.
-- Times are seconds since 1970. A job's id is its run's id * 10^9 + its number in the run.

-- What this state describes: the source, the target and the key.
CREATE TABLE binding (
    part VARCHAR NOT NULL,
    value VARCHAR NOT NULL
);

CREATE TABLE runs (
    id INTEGER NOT NULL,
    type VARCHAR NOT NULL,
    snapshot_id INTEGER NOT NULL,
    started_at DOUBLE NOT NULL,
    status VARCHAR NOT NULL,
    finished_at DOUBLE,
    jobs VARCHAR NOT NULL,  -- JSON: a count for each category
    reason VARCHAR,
    parent_id INTEGER,
    flow_run_id VARCHAR,
    notes VARCHAR NOT NULL  -- JSON: a list of texts
);

-- A job is stored before its first request. One without an outcome is, or was, in flight.
CREATE TABLE jobs (
    id BIGINT NOT NULL,
    record_key VARCHAR NOT NULL,
    event_type VARCHAR NOT NULL,
    started_at DOUBLE NOT NULL,
    source VARCHAR NOT NULL
);

-- A request is stored before it is sent. One without an answer may have arrived.
CREATE TABLE requests (
    id BIGINT NOT NULL,  -- numbered like the jobs
    job_id BIGINT NOT NULL,
    step VARCHAR NOT NULL,
    element VARCHAR NOT NULL,
    repeatable BOOLEAN NOT NULL,
    hash VARCHAR,  -- NULL for a request that only reads
    target_key VARCHAR,
    method VARCHAR NOT NULL,
    path VARCHAR NOT NULL,
    body VARCHAR NOT NULL,
    stored_at DOUBLE NOT NULL
);

CREATE TABLE answers (
    request_id BIGINT NOT NULL,
    ended_at DOUBLE NOT NULL,
    status SMALLINT,
    body VARCHAR,
    sent VARCHAR,  -- what went out, where the connector made something else of the request's body
    record VARCHAR  -- the target's record, where the body does not hold it
);

CREATE TABLE outcomes (
    job_id BIGINT NOT NULL,
    record_key VARCHAR NOT NULL,
    event_type VARCHAR NOT NULL,
    status VARCHAR NOT NULL,
    finished_at DOUBLE NOT NULL,
    target_key VARCHAR,
    step VARCHAR,
    reason VARCHAR
);

-- The narrow key table: one row for each record, step and element.
CREATE TABLE transmissions (
    record_key VARCHAR NOT NULL,
    step VARCHAR NOT NULL,
    element VARCHAR NOT NULL,
    state VARCHAR NOT NULL,
    hash VARCHAR,
    target_key VARCHAR,
    confirmed_job BIGINT,  -- its source is the transmitted snapshot
    confirmed BIGINT,  -- the request whose document the target has
    attempted BIGINT,  -- the latest request that may have arrived
    response BIGINT  -- the request whose answer later steps read
);

-- Records whose latest job did not get through.
CREATE TABLE unfinished (
    record_key VARCHAR NOT NULL,
    job_id BIGINT NOT NULL,
    event_type VARCHAR NOT NULL,
    status VARCHAR NOT NULL,
    since DOUBLE NOT NULL
);

-- Where the next incremental run starts. It holds only for the configuration that `scope` stands for.
CREATE TABLE positions (
    scope VARCHAR NOT NULL,
    stored_at DOUBLE NOT NULL,
    position VARCHAR NOT NULL
);

-- The cleanup that waits for a decision, if any, and the records that it would report.
CREATE TABLE suspension (
    run_id INTEGER NOT NULL,
    full_run_id INTEGER NOT NULL,
    dropped INTEGER NOT NULL,
    transmitted INTEGER NOT NULL
);

CREATE TABLE dropouts (
    record_key VARCHAR NOT NULL
);

-- Messages from a queue or a dispatch route that are stored and not yet through.
CREATE TABLE messages (
    number BIGINT NOT NULL,
    id VARCHAR NOT NULL,
    body VARCHAR NOT NULL
);

-- Every message ever taken, so that a repeat is known for one.
CREATE TABLE message_ids (
    id VARCHAR NOT NULL,
    received_at DOUBLE NOT NULL
);

-- Records whose open case people were told of.
CREATE TABLE alerted_cases (
    record_key VARCHAR NOT NULL
);

-- One row from a restore until a person lifts it: the target may hold records that this state does not know.
CREATE TABLE restore_mark (
    backup_at DOUBLE NOT NULL,
    first_run_id INTEGER NOT NULL  -- the first after the restore
);
