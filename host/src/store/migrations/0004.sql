-- The end user for whom a run or a write was made.
ALTER TABLE runs ADD COLUMN end_user TEXT;
CREATE INDEX runs_by_user ON runs (tenant, end_user, created_at, id) WHERE end_user IS NOT NULL;
ALTER TABLE effects ADD COLUMN end_user TEXT;
CREATE INDEX effects_by_user ON effects (tenant, end_user, created_at) WHERE end_user IS NOT NULL;

-- Where a key is a user's own, the id that the same key has as the tenant's.
ALTER TABLE effects ADD COLUMN tenants_id TEXT;
CREATE INDEX effects_by_tenants_id ON effects (tenants_id) WHERE tenants_id IS NOT NULL;

ALTER TABLE waits ADD COLUMN login_key TEXT;
CREATE INDEX waits_by_login ON waits (login_key, run_id) WHERE state = 'pending';

-- These tables have a prefix, since a schema that is shared may well have its own `logins`.
-- In them `end_user` is empty for the tenant's own, and `sealed` is encrypted.
CREATE TABLE packhost_logins (
    id TEXT PRIMARY KEY,
    tenant TEXT NOT NULL,
    end_user TEXT NOT NULL,
    server_id TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    -- What the server last refused the login with, or a request that had none.
    challenge {bytes},
    -- A refresh's lease.
    holder TEXT NOT NULL,
    lease_until BIGINT NOT NULL,
    -- The rest is null while the row holds only a challenge.
    serial TEXT,
    version TEXT,
    issuer {bytes},
    scopes {bytes},
    can_refresh BIGINT,
    renew_at BIGINT,
    use_until BIGINT,
    sealed {bytes}
);
CREATE UNIQUE INDEX packhost_logins_by_owner ON packhost_logins (tenant, end_user, server_id);
CREATE INDEX packhost_logins_by_time ON packhost_logins (tenant, created_at, id);

-- A login that is under way, by the hash of its `state` and then by that of its code.
CREATE TABLE packhost_login_attempts (
    id TEXT PRIMARY KEY,
    tenant TEXT NOT NULL,
    end_user TEXT NOT NULL,
    server_id TEXT NOT NULL,
    login_key TEXT NOT NULL,
    expires_at BIGINT NOT NULL,
    sealed {bytes} NOT NULL
);
CREATE INDEX packhost_login_attempts_by_login ON packhost_login_attempts (login_key, expires_at);
CREATE INDEX packhost_login_attempts_by_tenant ON packhost_login_attempts (tenant, expires_at);

-- What is known of a client id: the registration that gave it, or the issuer that it is bound to.
CREATE TABLE packhost_oauth_clients (
    id TEXT PRIMARY KEY,
    tenant TEXT NOT NULL,
    issuer {bytes} NOT NULL,
    -- When a login with it began, if none has finished since.
    in_doubt_since BIGINT,
    sealed {bytes}
);
