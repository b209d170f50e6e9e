//! PostgreSQL, which any number of hosts can share.

use std::fmt;
use std::path::Path;

use super::group::Groups;
use super::pool::ConnectionPool;
use super::work::{Mode, Output, Work};
use crate::config::Secret;
use crate::error::Result;

pub(super) struct Postgres {
    pool: ConnectionPool,
    groups: Groups,
}

impl Postgres {
    pub(super) async fn open(url: &Secret, ca_file: Option<&Path>) -> Result<Self> {
        let pool = ConnectionPool::open(url, ca_file).await?;
        Ok(Self { groups: Groups::start(pool.clone()), pool })
    }

    pub(super) async fn run(&self, work: Work, mode: Mode) -> Result<Output> {
        if mode != Mode::Shared {
            return self.pool.run(work, mode).await;
        }
        match self.groups.join(work.clone()).await {
            Some(output) => Ok(output),
            None => self.pool.run(work, Mode::Write).await,
        }
    }

    pub(super) fn close(&self) {
        self.pool.close();
    }
}

impl fmt::Display for Postgres {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "PostgreSQL, {}", self.pool.name)
    }
}
