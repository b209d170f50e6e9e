-- Set while a run is paused. Its `status` is then what it would be without the pause.
ALTER TABLE runs ADD COLUMN pause TEXT;

-- Each pausing and resuming of a run. `mark` is its place among the run's answers and waits.
CREATE TABLE packhost_pauses (
    run_id TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    mark BIGINT NOT NULL,
    made_at BIGINT NOT NULL,
    token TEXT NOT NULL,
    step {bytes} NOT NULL,
    PRIMARY KEY (run_id, mark)
);

-- The idempotency key of each decision that named no wait, with the waits that were open when it first came.
CREATE TABLE packhost_decision_keys (
    run_id TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    token TEXT NOT NULL,
    wait_ids TEXT NOT NULL,
    PRIMARY KEY (run_id, token)
);
