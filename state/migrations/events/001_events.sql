-- Events have a file of their own, so that storing one never waits for a run's bulk commit.

-- An event that was answered and is not yet through. Rows on one object and key are delivered as one.
CREATE TABLE events (
    number BIGINT NOT NULL,
    route VARCHAR NOT NULL,
    object VARCHAR NOT NULL,  -- empty for a custom procedure's event and for a message
    key VARCHAR NOT NULL,  -- JSON: a text, or fields with their values. Of a message: its id, as it is
    operation VARCHAR NOT NULL,
    body VARCHAR,  -- of a message for a queue route
    received_at DOUBLE NOT NULL,
    attempts INTEGER NOT NULL,
    due_at DOUBLE NOT NULL,
    reason VARCHAR  -- why the last attempt failed
);

-- A hash of route and id for each event taken: numbers are searched many times faster than text.
CREATE TABLE event_ids (
    digest BIGINT NOT NULL,
    received_at DOUBLE NOT NULL
);

-- Why a connection's subscription or outbox does not work just now.
CREATE TABLE feed_problems (
    connection VARCHAR NOT NULL,
    feed VARCHAR NOT NULL,
    reason VARCHAR NOT NULL,
    since DOUBLE NOT NULL
);
