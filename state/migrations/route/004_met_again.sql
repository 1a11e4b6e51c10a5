-- When the queue last listed it again. Its retention counts from then, but a rewind asks when it first came.
ALTER TABLE message_ids ADD COLUMN met_at DOUBLE;
UPDATE message_ids SET met_at = received_at;
