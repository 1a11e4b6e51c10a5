-- The records that meet the filter but not yet `wait_until`, each with the run that last saw it so.
CREATE TABLE awaited (
    record_key VARCHAR NOT NULL,
    run_id INTEGER NOT NULL
);
