-- The engines of scripts, one for each release. A script's row in `components` names its own.
CREATE TABLE engines (
    digest TEXT PRIMARY KEY,
    bytes {bytes} NOT NULL
);

CREATE INDEX packs_by_digest ON packs (digest);

-- Set for a retry. All the runs of its chain are kept as long as the newest.
ALTER TABLE runs ADD COLUMN first_run_id TEXT;
CREATE INDEX runs_by_chain ON runs (first_run_id) WHERE first_run_id IS NOT NULL;
