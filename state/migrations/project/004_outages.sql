-- A target system that takes no writes, under the connection that last tried it.
CREATE TABLE outages (
    connection VARCHAR NOT NULL,
    system VARCHAR NOT NULL,
    since DOUBLE NOT NULL,
    tried_at DOUBLE NOT NULL,
    reason VARCHAR NOT NULL
);
