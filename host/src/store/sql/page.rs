//! Long lists, which are read a bounded part at a time.

use crate::tenants::tenant_of_id;

/// A query whose rows may be many and large.
pub(crate) struct Listing<'a> {
    pub columns: &'a str,
    /// An expression for about how many bytes a row has.
    pub size: &'a str,
    /// From the table's name to the end of its `ORDER BY`.
    pub from: &'a str,
}

/// Some rows of a list, and never none if there are more.
pub(crate) struct Page<T> {
    pub rows: Vec<T>,
    pub has_more: bool,
}

impl<T> Page<T> {
    pub(crate) fn map<U>(self, convert: impl FnMut(T) -> U) -> Page<U> {
        Page { rows: self.rows.into_iter().map(convert).collect(), has_more: self.has_more }
    }

    /// Returns whether there is more.
    pub(crate) fn append_to(self, all: &mut Vec<T>) -> bool {
        all.extend(self.rows);
        self.has_more
    }
}

/// The place of a row in a list of a tenant's runs, effects or waits.
#[derive(Clone, Debug)]
pub(crate) struct Cursor {
    pub created_at: u64,
    /// Orders the waits that one run raised together.
    pub mark: u64,
    pub id: String,
}

impl Cursor {
    /// For a list that is in the order of its times, and then of its ids.
    pub(crate) fn at(created_at: u64, id: &str) -> Self {
        Self { created_at, mark: 0, id: id.to_owned() }
    }

    /// For a list that is in the order of its ids.
    pub(crate) fn at_id(id: &str) -> Self {
        Self::at(0, id)
    }

    /// As a client is given it.
    pub(crate) fn to_text(&self) -> String {
        let opaque = self.id.rsplit('/').next().unwrap_or_default();
        match self.mark {
            0 => format!("{}-{opaque}", self.created_at),
            mark => format!("{}-{opaque}-{mark}", self.created_at),
        }
    }

    /// For a list that spans tenants.
    pub(crate) fn to_text_with_tenant(&self) -> String {
        let tenant = tenant_of_id(&self.id);
        format!("{tenant}/{}", self.to_text())
    }

    pub(crate) fn from_text_with_tenant(text: &str) -> Option<Self> {
        let (tenant, rest) = text.split_once('/')?;
        Self::from_text(tenant, rest).filter(|_| !tenant.contains('\0'))
    }

    pub(crate) fn from_text(tenant: &str, text: &str) -> Option<Self> {
        let (created_at, rest) = text.split_once('-')?;
        let (opaque, mark) = rest.split_once('-').unwrap_or((rest, "0"));
        if !opaque.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
            return None;
        }
        Some(Self {
            created_at: created_at.parse().ok()?,
            mark: mark.parse().ok()?,
            id: format!("{tenant}/{opaque}"),
        })
    }
}
