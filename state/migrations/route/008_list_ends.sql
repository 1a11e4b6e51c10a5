-- For a list that comes in parts, such as files: the last record of each, by which a cut is noticed.
CREATE TABLE list_ends (
    record_key VARCHAR NOT NULL,
    part VARCHAR NOT NULL
);
