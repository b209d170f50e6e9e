-- What needs a person in any tenant, oldest first.
CREATE INDEX waits_pending_by_time ON waits (created_at) WHERE state = 'pending';
CREATE INDEX effects_unknown ON effects (created_at) WHERE state = 'unknown';

-- What a tenant's people have decided, newest first.
CREATE INDEX waits_by_end ON waits (tenant, closed_at, id) WHERE closed_at IS NOT NULL;
CREATE INDEX audit_by_tenant ON audit (tenant, at);
