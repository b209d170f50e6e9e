-- A write whose server goes on with it as a task. `deadline` is when to poll it next.
CREATE INDEX effects_working ON effects (deadline) WHERE state = 'working';

-- Signals, in the order in which they came. `payload` is null once a wait has taken it.
CREATE TABLE packhost_signals (
    run_id TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    number BIGINT NOT NULL,
    name TEXT NOT NULL,
    -- Names the request that sent it, and what that sent.
    token TEXT NOT NULL,
    digest {bytes} NOT NULL,
    actor {bytes} NOT NULL,
    payload {bytes},
    PRIMARY KEY (run_id, number)
);

-- One pack's state for a tenant or an end user. Whoever changes a key has locked this row.
CREATE TABLE packhost_states (
    id TEXT PRIMARY KEY,
    tenant TEXT NOT NULL,
    end_user TEXT,
    pack TEXT NOT NULL,
    key_count BIGINT NOT NULL,
    size BIGINT NOT NULL,
    last_version BIGINT NOT NULL
);
CREATE INDEX packhost_states_by_owner ON packhost_states (tenant, end_user, id);

CREATE TABLE packhost_state_entries (
    state_id TEXT NOT NULL,
    name {bytes} NOT NULL,
    version BIGINT NOT NULL,
    content {bytes} NOT NULL,
    PRIMARY KEY (state_id, name)
);

CREATE TABLE packhost_schedules (
    id TEXT PRIMARY KEY,
    tenant TEXT NOT NULL,
    end_user TEXT,
    name TEXT NOT NULL,
    is_configured BIGINT NOT NULL,
    -- When a host must look at it next.
    due_at BIGINT NOT NULL,
    -- Its next firing and its latest ones.
    timeline {bytes} NOT NULL,
    definition {bytes} NOT NULL
);
CREATE INDEX packhost_schedules_by_owner ON packhost_schedules (tenant, end_user, id);
CREATE INDEX packhost_schedules_by_time ON packhost_schedules (due_at);
