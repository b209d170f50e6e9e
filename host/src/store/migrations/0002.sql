-- A run's events are read from a mark on.
CREATE INDEX waits_by_raising ON waits (run_id, raised_mark);
CREATE INDEX waits_by_closing ON waits (run_id, closed_mark);
DROP INDEX waits_by_run;

-- What `/readyz` writes.
CREATE TABLE packhost_probe (
    id BIGINT PRIMARY KEY,
    noise {bytes} NOT NULL
);
