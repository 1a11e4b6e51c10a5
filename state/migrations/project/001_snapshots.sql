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
