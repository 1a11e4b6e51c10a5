-- A transmission's state has one meaning, and is stored before its request goes out.
-- The columns and states are described in delivery/states.py.

CREATE TABLE transmissions_2 (
    record_key VARCHAR NOT NULL,
    step VARCHAR NOT NULL,
    element VARCHAR NOT NULL,
    state VARCHAR NOT NULL,
    hash VARCHAR,
    target_key VARCHAR,
    confirmed_job BIGINT,
    confirmed BIGINT,
    attempted BIGINT,
    response BIGINT,
    on_wire BOOLEAN NOT NULL,
    lost_at DOUBLE,
    lost_tick DOUBLE,
    decided VARCHAR,
    conflicts VARCHAR
);

INSERT INTO transmissions_2
WITH
-- Format 1 told from the requests alone what a killed run had on the wire.
unanswered AS (
    SELECT record_key, step, element, requests.id, repeatable, hash, target_key
    FROM requests JOIN jobs ON jobs.id = job_id
    WHERE hash IS NOT NULL AND requests.id NOT IN (SELECT request_id FROM answers)
        AND job_id // 1000000000 IN (SELECT id FROM runs WHERE status = 'running')
    QUALIFY requests.id = max(requests.id) OVER (PARTITION BY record_key, step, element)
),
cases AS (
    SELECT record_key, step, status, reason
    FROM unfinished JOIN outcomes USING (record_key, job_id, status)
    QUALIFY row_number() OVER (PARTITION BY record_key ORDER BY finished_at DESC) = 1
),
old AS (
    SELECT transmissions.*, status, reason,
        coalesce(reason LIKE '%its answer holds no key', false) AND target_key IS NULL AS keyless
    FROM transmissions LEFT JOIN cases USING (record_key, step)
),
merged AS (
    SELECT record_key, step, element, old.state, status, reason, keyless, response,
        coalesce(unanswered.id > coalesce(attempted, 0), false) AS on_wire,
        if(on_wire, unanswered.hash, old.hash) AS hash,
        coalesce(if(on_wire, unanswered.target_key, NULL), old.target_key) AS target_key,
        if(keyless, NULL, confirmed_job) AS created_by,
        if(keyless, NULL, confirmed) AS created_with,
        if(on_wire, unanswered.id, attempted) AS latest
    FROM old FULL JOIN unanswered USING (record_key, step, element)
)
SELECT record_key, merged.step, merged.element,
    CASE
        WHEN on_wire OR keyless OR state = 'unknown' THEN CASE
            WHEN repeatable AND (on_wire OR keyless) THEN if(created_by IS NULL, 'maybe_present', 'outdated')
            ELSE if(created_by IS NULL, 'in_doubt', 'update_in_doubt') END
        WHEN state = 'sent' THEN if(created_by IS NULL, 'waived', 'present')
        WHEN state = 'unsure' AND created_by IS NOT NULL THEN 'outdated'
        WHEN state = 'unsure' THEN if(repeatable AND merged.hash IS NOT NULL, 'maybe_present', 'absent')
        WHEN state = 'drafted' THEN 'awaiting_approval'
        ELSE state
    END,
    merged.hash, merged.target_key, created_by, created_with, latest, response, on_wire,
    if(keyless OR state = 'unknown', ended_at, NULL),
    NULL,
    NULL,
    CASE
        WHEN merged.status != 'conflict' OR reason LIKE 'HTTP 412:%' THEN NULL
        WHEN reason LIKE '% was changed in the target to "%' THEN json_object(
            split_part(reason, ' was changed in the target to "', 1),
            regexp_extract(reason, ' to "(.*)" since we sent ', 1))::VARCHAR
        WHEN merged.status = 'conflict' THEN '{}'
    END
FROM merged
LEFT JOIN (SELECT id, repeatable FROM requests) request ON request.id = latest
LEFT JOIN (SELECT request_id, max(ended_at) AS ended_at FROM answers GROUP BY 1) ON request_id = latest;

DROP TABLE transmissions;
ALTER TABLE transmissions_2 RENAME TO transmissions;

-- A message that waits behind another has no job of its own; the inbox holds both.
DELETE FROM unfinished WHERE status = 'blocked' AND job_id IN (
    SELECT job_id FROM outcomes WHERE reason = 'an earlier message for this record is still waiting'
);

-- Which messages waited at a restore is told by their numbers, as the clock can be set back.
ALTER TABLE restore_mark ADD COLUMN last_message BIGINT;
UPDATE restore_mark SET last_message = (
    SELECT coalesce(max(number), 0) FROM messages JOIN message_ids USING (id)
    WHERE received_at < coalesce((SELECT started_at FROM runs WHERE runs.id = first_run_id), 'inf')
);
