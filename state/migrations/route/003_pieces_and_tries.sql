-- Long texts, as state/pieces.py describes.
CREATE TABLE pieces (
    owner VARCHAR NOT NULL,  -- the table
    id BIGINT NOT NULL,  -- the first column of its row
    field BIGINT NOT NULL,  -- the column's place in that row
    position BIGINT NOT NULL,
    text VARCHAR NOT NULL
);

-- How often in a row a trigger's run has ended in this case, which sets the pause before the next try.
ALTER TABLE unfinished ADD COLUMN tries BIGINT DEFAULT 1;

-- Old ids are dropped, so their count no longer tells the last message's number.
ALTER TABLE message_ids ADD COLUMN number BIGINT;
UPDATE message_ids SET number = (SELECT count(*) FROM message_ids);
