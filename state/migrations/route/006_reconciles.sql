CREATE TABLE reconciliations (
    run_id INTEGER NOT NULL,
    is_whole BOOLEAN NOT NULL,  -- it came to its end, and had no period
    is_proof BOOLEAN NOT NULL,  -- and left no finding open
    summary VARCHAR NOT NULL  -- JSON
);

-- The findings of the last few reconciles.
CREATE TABLE drifts (
    run_id INTEGER NOT NULL,
    record_key VARCHAR NOT NULL,
    kind VARCHAR NOT NULL,
    place VARCHAR NOT NULL,  -- the step and the element
    result VARCHAR NOT NULL,
    is_due BOOLEAN NOT NULL,  -- the next run that sends the record mends it
    drift VARCHAR NOT NULL  -- JSON
);

-- For a route that makes documents: each source record of those reconciles, beside its document.
CREATE TABLE bookings (
    run_id INTEGER NOT NULL,
    record_key VARCHAR NOT NULL,
    day VARCHAR NOT NULL,
    booking VARCHAR NOT NULL  -- JSON
);
