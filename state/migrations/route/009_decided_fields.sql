-- JSON: the fields that a decision on a conflict was about, each with its step and element.
ALTER TABLE decisions ADD COLUMN fields VARCHAR;
