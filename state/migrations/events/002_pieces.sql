-- Long messages, as in a route's file.
CREATE TABLE pieces (
    owner VARCHAR NOT NULL,
    id BIGINT NOT NULL,
    field BIGINT NOT NULL,
    position BIGINT NOT NULL,
    text VARCHAR NOT NULL
);
