-- The newest events of each route that led to no record, so that none leaves without a trace.
CREATE TABLE dropped_events (
    route VARCHAR NOT NULL,
    object VARCHAR NOT NULL,
    key VARCHAR NOT NULL,
    dropped_at DOUBLE NOT NULL,
    reason VARCHAR NOT NULL
);
