//! A thread pool whose work can be cancelled.
//!
//! Every function of the crate runs on rayon's current pool. Use a [`Pool`] to choose the number of
//! threads, or to stop long work from another thread. Results never depend on the pool.

use std::cell::OnceCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rayon::prelude::*;

use crate::{Error, Result};

/// Component trees, attributes and filters of up to this many pixels stay on the calling thread.
pub const SERIAL_PIXELS: usize = 1 << 15;

thread_local! {
    static CANCELLED: OnceCell<Arc<AtomicBool>> = const { OnceCell::new() };
}

/// Worker threads that share a cancel flag.
#[derive(Debug)]
pub struct Pool {
    threads: rayon::ThreadPool,
    cancelled: Arc<AtomicBool>,
}

impl Pool {
    /// Starts `threads` workers.
    pub fn new(threads: usize) -> Result<Self> {
        let cancelled = Arc::new(AtomicBool::new(false));
        let shared = Arc::clone(&cancelled);
        let threads = rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .start_handler(move |_| {
                CANCELLED.with(|flag| {
                    flag.get_or_init(|| Arc::clone(&shared));
                })
            })
            .build()
            .map_err(|error| Error::Threads(error.to_string()))?;
        Ok(Self { threads, cancelled })
    }

    /// The rayon pool, to `install` work on.
    pub fn threads(&self) -> &rayon::ThreadPool {
        &self.threads
    }

    /// Makes all present and future work on this pool return [`Error::Cancelled`] soon.
    pub fn cancel(&self) {
        self.cancelled.store(true, Ordering::Relaxed);
    }
}

/// Fails if the current thread's [`Pool`] was cancelled. Long loops call this.
pub fn checkpoint() -> Result<()> {
    let cancelled =
        CANCELLED.with(|flag| flag.get().is_some_and(|flag| flag.load(Ordering::Relaxed)));
    if cancelled {
        Err(Error::Cancelled)
    } else {
        Ok(())
    }
}

/// Maps `jobs` in parallel, with reusable state and a checkpoint before each. A single job runs on
/// the calling thread and starts no pool.
pub(crate) fn map_with<J: Send, S, R: Send>(
    jobs: Vec<J>,
    state: impl Fn() -> S + Sync + Send,
    work: impl Fn(&mut S, J) -> R + Sync + Send,
) -> Result<Vec<R>> {
    let checked = |state: &mut S, job| checkpoint().map(|()| work(state, job));
    if jobs.len() <= 1 {
        return jobs
            .into_iter()
            .map(|job| checked(&mut state(), job))
            .collect();
    }
    // Rayon makes the state anew for each piece of work, so the pieces are kept few.
    let piece = jobs.len().div_ceil(match rayon::current_num_threads() {
        1 => 1,
        threads => 4 * threads,
    });
    jobs.into_par_iter()
        .with_min_len(piece)
        .map_init(state, checked)
        .collect()
}

/// [`map_with`] for work that needs no state.
pub(crate) fn map<J: Send, R: Send>(
    jobs: Vec<J>,
    work: impl Fn(J) -> R + Sync + Send,
) -> Result<Vec<R>> {
    let checked = |job| checkpoint().map(|()| work(job));
    if jobs.len() <= 1 {
        jobs.into_iter().map(checked).collect()
    } else {
        jobs.into_par_iter().map(checked).collect()
    }
}
