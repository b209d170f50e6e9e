-- Times are milliseconds since the Unix epoch. Whatever came from a pack or a server is
-- bytes, since text columns refuse NUL and jsonb rewrites its input.

CREATE TABLE components (
    digest TEXT PRIMARY KEY,
    bytes {bytes} NOT NULL
);

CREATE TABLE packs (
    tenant TEXT NOT NULL,
    name TEXT NOT NULL,
    version TEXT NOT NULL,
    digest TEXT NOT NULL REFERENCES components,
    uploaded_at BIGINT NOT NULL,
    PRIMARY KEY (tenant, name)
);

CREATE TABLE runs (
    id TEXT PRIMARY KEY,
    tenant TEXT NOT NULL,
    origin TEXT NOT NULL,
    pack TEXT NOT NULL,
    node TEXT NOT NULL,
    digest TEXT NOT NULL REFERENCES components,
    journal_version BIGINT NOT NULL,
    status TEXT NOT NULL,
    epoch BIGINT NOT NULL,
    holder TEXT NOT NULL,
    lease_until BIGINT NOT NULL,
    parked BIGINT NOT NULL,
    crashes BIGINT NOT NULL,
    journaled BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    finished_at BIGINT,
    labels {bytes} NOT NULL,
    terms {bytes} NOT NULL,
    input {bytes} NOT NULL,
    outcome {bytes},
    log {bytes}
);
CREATE INDEX runs_by_tenant ON runs (tenant, created_at, id);
CREATE INDEX runs_by_digest ON runs (digest);
CREATE INDEX runs_by_finish ON runs (finished_at) WHERE finished_at IS NOT NULL;
CREATE INDEX runs_by_lease ON runs (origin, lease_until) WHERE finished_at IS NULL;
CREATE INDEX runs_by_status ON runs (tenant, status, created_at, id) WHERE status <> 'completed';

-- A foreign key would cost a lookup for each call, so retention deletes these rows itself.
CREATE TABLE journal (
    run_id TEXT NOT NULL,
    step BIGINT NOT NULL,
    slot BIGINT NOT NULL,
    effect_id TEXT,
    -- These five are null while the row is only the intent to write.
    summary {bytes},
    clock BIGINT,
    took_us BIGINT,
    failed BIGINT,
    answer {bytes},
    request {bytes} NOT NULL,
    PRIMARY KEY (run_id, step, slot)
);
CREATE INDEX journal_by_effect ON journal (effect_id) WHERE effect_id IS NOT NULL;

CREATE TABLE effects (
    id TEXT PRIMARY KEY,
    tenant TEXT NOT NULL,
    server_id TEXT NOT NULL,
    state TEXT NOT NULL,
    attempt_id TEXT NOT NULL,
    run_id TEXT,
    deadline BIGINT NOT NULL,
    vanished BIGINT NOT NULL,
    rounds BIGINT NOT NULL,
    explicit_key BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    digest {bytes} NOT NULL,
    tool {bytes} NOT NULL,
    -- Retention sets the rest to null.
    idempotency_key {bytes},
    failed BIGINT,
    output_schema {bytes},
    arguments {bytes},
    answer {bytes},
    evidence {bytes}
);
CREATE INDEX effects_by_tenant ON effects (tenant, created_at);
CREATE INDEX effects_unsettled ON effects (state, tenant, created_at)
    WHERE state IN ('sending', 'awaiting_input', 'unknown');
CREATE INDEX effects_unpurged ON effects (updated_at) WHERE arguments IS NOT NULL;

CREATE TABLE audit (
    tenant TEXT NOT NULL,
    event_id TEXT NOT NULL,
    effect_id TEXT NOT NULL,
    attempt_id TEXT NOT NULL,
    kind TEXT NOT NULL,
    at BIGINT NOT NULL,
    digest {bytes} NOT NULL,
    actor {bytes} NOT NULL,
    evidence {bytes},
    PRIMARY KEY (tenant, event_id)
);
CREATE INDEX audit_by_effect ON audit (effect_id);
CREATE INDEX audit_by_time ON audit (at);

CREATE TABLE waits (
    id TEXT PRIMARY KEY,
    run_id TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    tenant TEXT NOT NULL,
    kind TEXT NOT NULL,
    state TEXT NOT NULL,
    step BIGINT NOT NULL,
    slot BIGINT NOT NULL,
    round BIGINT NOT NULL,
    held BIGINT NOT NULL,
    effect_id TEXT,
    raised_mark BIGINT NOT NULL,
    closed_mark BIGINT,
    created_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL,
    closed_at BIGINT,
    token TEXT,
    actor {bytes},
    content {bytes},
    subject {bytes} NOT NULL,
    interim {bytes}
);
CREATE INDEX waits_by_run ON waits (run_id);
CREATE INDEX waits_pending ON waits (tenant, created_at) WHERE state = 'pending';
CREATE INDEX waits_by_effect ON waits (effect_id) WHERE state = 'pending';
