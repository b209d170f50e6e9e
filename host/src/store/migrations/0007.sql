-- Every change to a stored tenant or its keys. `number` rises by one for each, in the order of their commits.
CREATE TABLE packhost_tenant_changes (
    number BIGINT PRIMARY KEY,
    tenant TEXT NOT NULL,
    action TEXT NOT NULL,
    made_at BIGINT NOT NULL,
    actor {bytes} NOT NULL,
    subject {bytes}
);
CREATE INDEX packhost_tenant_changes_by_tenant ON packhost_tenant_changes (tenant, number);
-- The latest of those numbers. Whoever makes a change has locked this row.
CREATE TABLE packhost_tenant_head (number BIGINT NOT NULL);
INSERT INTO packhost_tenant_head VALUES (0);
-- Hosts follow this table and the next by `revision`, the number of a row's last change. So a
-- deleted tenant and a revoked key keep a row.
CREATE TABLE packhost_tenants (
    name TEXT PRIMARY KEY,
    state TEXT NOT NULL,
    revision BIGINT NOT NULL,
    first_revision BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    -- When any host is to go on with its erasure, or look for what was stored late.
    sweep_at BIGINT,
    definition {bytes} NOT NULL,
    -- Its secrets, encrypted.
    sealed {bytes}
);
CREATE INDEX packhost_tenants_by_revision ON packhost_tenants (revision);
CREATE INDEX packhost_tenants_by_sweep ON packhost_tenants (sweep_at) WHERE sweep_at IS NOT NULL;
CREATE TABLE packhost_keys (
    sha256 TEXT PRIMARY KEY,
    tenant TEXT NOT NULL,
    name TEXT NOT NULL,
    revision BIGINT NOT NULL,
    -- 1 if it left the tenant's table, and 2 if it was revoked by name and can never come back.
    is_revoked BIGINT NOT NULL,
    -- It came in the tenant's table, and was not issued.
    is_listed BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    expires_at BIGINT,
    end_user TEXT,
    scopes {bytes} NOT NULL
);
CREATE INDEX packhost_keys_by_revision ON packhost_keys (revision);
CREATE INDEX packhost_keys_by_name ON packhost_keys (tenant, name);
-- The totals of the runs that finished before `tallied_until`, by the day on which they started.
CREATE TABLE packhost_usage (
    tenant TEXT NOT NULL,
    day BIGINT NOT NULL,
    runs BIGINT NOT NULL,
    calls BIGINT NOT NULL,
    cpu_us BIGINT NOT NULL,
    -- A purge takes off what it deletes.
    kept_bytes BIGINT NOT NULL,
    PRIMARY KEY (tenant, day)
);
ALTER TABLE packhost_schema ADD COLUMN tallied_until BIGINT NOT NULL DEFAULT 0;
CREATE INDEX runs_by_tenants_finish ON runs (tenant, finished_at) WHERE finished_at IS NOT NULL;
ALTER TABLE runs ADD COLUMN cpu_us BIGINT NOT NULL DEFAULT 0;
-- Set for a read that a server answered. The ledger knows which writes were sent.
ALTER TABLE journal ADD COLUMN was_served BIGINT;
