-- Rows are only ever added. The last activation names the active snapshot.
CREATE TABLE snapshots (
    id INTEGER NOT NULL,
    created_at DOUBLE NOT NULL,
    content VARCHAR NOT NULL
);

CREATE TABLE activations (
    number INTEGER NOT NULL,
    snapshot_id INTEGER NOT NULL,
    activated_at DOUBLE NOT NULL
);

-- A connection without a row is available.
CREATE TABLE connection_holds (
    connection VARCHAR NOT NULL,
    kind VARCHAR NOT NULL,  -- paused by a person, or blocked by a refused login
    reason VARCHAR NOT NULL,
    since DOUBLE NOT NULL,
    settings_digest VARCHAR NOT NULL  -- salted and slow: it only tells whether the settings have changed
);

-- A route without a row has its automation paused.
CREATE TABLE automated_routes (
    route VARCHAR NOT NULL,
    since DOUBLE NOT NULL
);

CREATE TABLE tokens (
    digest VARCHAR NOT NULL,
    name VARCHAR NOT NULL,
    configuration VARCHAR,
    execution VARCHAR,
    created_at DOUBLE NOT NULL
);

-- Why Waybill itself, and no person, paused a route.
CREATE TABLE pause_reasons (
    route VARCHAR NOT NULL,
    reason VARCHAR NOT NULL
);

-- Incidents that people were told of, for as long as they last.
CREATE TABLE alerted_incidents (
    kind VARCHAR NOT NULL,
    subject VARCHAR NOT NULL
);

-- One row: when retention was last applied.
CREATE TABLE housekeeping (
    applied_at DOUBLE NOT NULL
);
