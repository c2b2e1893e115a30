//! What threads share: a stop flag, and reusable working memory.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::{Error, Result};

/// The most threads that are started, since no work here divides any further.
pub(crate) const MOST_THREADS: usize = 256;

/// A flag that ends long operations with [`Error::Stopped`].
#[derive(Debug, Default)]
pub struct Stop(AtomicBool);

impl Stop {
    /// Asks every operation that watches this flag to stop.
    pub fn set(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    /// Whether [`set`](Self::set) was called.
    pub fn is_set(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    pub(crate) fn check(&self) -> Result<()> {
        if self.is_set() { Err(Error::Stopped) } else { Ok(()) }
    }
}

/// Locks even after another thread panicked: that panic is reported where it happened.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// `threads`, or the number of cores if that is 0.
pub(crate) fn or_all_cores(threads: usize) -> usize {
    match threads {
        0 => std::thread::available_parallelism().map_or(1, usize::from),
        chosen => chosen,
    }
}

/// Runs `work` on threads of its own. Rayon's global pool would hang in a forked child.
pub(crate) fn in_parallel<T: Send>(
    threads: usize,
    work: impl FnOnce() -> Result<T> + Send,
) -> Result<T> {
    let builder =
        rayon::ThreadPoolBuilder::new().num_threads(or_all_cores(threads).min(MOST_THREADS));
    let pool = builder.build().map_err(|error| Error::Resources(error.to_string()))?;
    pool.install(work)
}

/// Runs two pieces of work: at once if `in_parallel` and a thread can be had, or else in turn.
pub(crate) fn both<A, B: Send>(
    in_parallel: bool,
    first: impl FnOnce() -> A,
    second: impl Fn() -> B + Sync,
) -> (A, B) {
    std::thread::scope(|scope| {
        let spawn = || std::thread::Builder::new().spawn_scoped(scope, &second).ok();
        let thread = in_parallel.then(spawn).flatten();
        let first = first();
        match thread.map(|thread| thread.join()) {
            Some(joined) => {
                (first, joined.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            }
            None => (first, second()),
        }
    })
}

/// Values lent to one thread at a time. There are as many as were ever in use at once.
pub(crate) struct Spares<T>(Mutex<Vec<T>>);

impl<T> Default for Spares<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> Spares<T> {
    pub fn lend<R>(
        &self,
        create: impl FnOnce() -> Result<T>,
        work: impl FnOnce(&mut T) -> Result<R>,
    ) -> Result<R> {
        let spare = lock(&self.0).pop();
        let mut value = spare.map_or_else(create, Ok)?;
        let result = work(&mut value);
        lock(&self.0).push(value);
        result
    }

    /// Removes all that are not lent out.
    pub fn take_idle(&self) -> Vec<T> {
        std::mem::take(&mut lock(&self.0))
    }
}
