-- What an activation has yet to do to the routes' files. It is stored with the activation itself.
CREATE TABLE pending_moves (
    number INTEGER NOT NULL,
    route VARCHAR NOT NULL,
    step VARCHAR,  -- NULL for the whole route
    new_id VARCHAR  -- NULL to set the route's state aside
);
