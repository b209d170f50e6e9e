//! The work of one transaction, with its types erased so that the backends are compiled once.

use std::any::Any;
use std::sync::Arc;

use futures_util::TryFutureExt;
use futures_util::future::BoxFuture;

use crate::error::{Result, error};
use crate::store::sql::Tx;

/// It may be run again after a commit whose reply was lost, so it must recognise its own earlier
/// work. It awaits nothing but its [`Tx`].
pub(crate) type Work = Arc<dyn Fn(Tx) -> BoxFuture<'static, Result<Output>> + Send + Sync>;

pub(crate) type Output = Box<dyn Any + Send>;

pub(crate) fn erase<T, F>(work: impl FnOnce(Tx) -> F + Clone + Send + Sync + 'static) -> Work
where
    T: Send + 'static,
    F: Future<Output = Result<T>> + Send + 'static,
{
    Arc::new(move |tx| Box::pin(work.clone()(tx).map_ok(|output| Box::new(output) as Output)))
}

pub(crate) fn restore<T: 'static>(output: Output) -> Result<T> {
    output
        .downcast()
        .map(|output| *output)
        .map_err(|_| error!(Internal, "a transaction gave another's output"))
}
