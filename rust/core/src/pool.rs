//! A thread pool whose work can be cancelled.
//!
//! Every function of the crate runs on rayon's current pool. Use a [`Pool`] to choose the number of
//! threads, or to stop long work from another thread. Results never depend on the pool.

use std::cell::{OnceCell, RefCell};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use rayon::prelude::*;

use crate::{Error, Result};

/// On up to this many pixels, the functions of [`build`](crate::build),
/// [`attributes`](crate::attributes) and [`filter`](crate::filter) stay on the calling thread.
pub const SERIAL_PIXELS: usize = 1 << 15;

thread_local! {
    static CANCELLED: OnceCell<Arc<AtomicBool>> = const { OnceCell::new() };
    /// The pool that helps this thread during [`Pool::assist`].
    static HELPERS: RefCell<Option<Pool>> = const { RefCell::new(None) };
}

/// Worker threads that share a cancel flag. A clone has the same workers and the same flag.
#[derive(Debug, Clone)]
pub struct Pool {
    threads: Arc<rayon::ThreadPool>,
    cancelled: Arc<AtomicBool>,
}

impl Pool {
    /// Starts `threads` workers; 0 leaves their number to rayon.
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
        Ok(Self {
            threads: Arc::new(threads),
            cancelled,
        })
    }

    /// The rayon pool, to `install` work on.
    pub fn threads(&self) -> &rayon::ThreadPool {
        &self.threads
    }

    /// Runs `job` on the calling thread, with workers to help where the work can be shared.
    ///
    /// For short work this beats `install`, which has to wake a worker first, and leaves the data in
    /// another core's cache. It holds for the functions of [`build`](crate::build),
    /// [`attributes`](crate::attributes) and [`filter`](crate::filter).
    pub fn assist<R>(&self, job: impl FnOnce() -> R) -> R {
        struct Restore(Option<Pool>);
        impl Drop for Restore {
            fn drop(&mut self) {
                HELPERS.set(self.0.take());
            }
        }
        let _restore = Restore(HELPERS.replace(Some(self.clone())));
        job()
    }

    /// Makes all present and future work on this pool return [`Error::Cancelled`] soon.
    pub fn cancel(&self) {
        self.cancelled.store(true, Ordering::Relaxed);
    }
}

/// Fails if the current thread's [`Pool`] was cancelled. Long loops call this.
pub fn checkpoint() -> Result<()> {
    let is_set = |flag: &Arc<AtomicBool>| flag.load(Ordering::Relaxed);
    let cancelled = CANCELLED.with(|flag| flag.get().is_some_and(is_set))
        || HELPERS.with_borrow(|pool| pool.as_ref().is_some_and(|pool| is_set(&pool.cancelled)));
    if cancelled {
        Err(Error::Cancelled)
    } else {
        Ok(())
    }
}

/// The number of threads that share the present work.
pub(crate) fn threads() -> usize {
    HELPERS.with_borrow(|helpers| match helpers {
        Some(pool) => pool.threads.current_num_threads(),
        None => rayon::current_num_threads(),
    })
}

/// Maps `jobs` in parallel, with a checkpoint before each. A single job runs on the calling thread
/// and starts no pool.
pub(crate) fn map<J: Send, R: Send>(jobs: Vec<J>, work: impl Fn(J) -> R + Sync) -> Result<Vec<R>> {
    const ONCE: &str = "each job runs once";
    let slots: Vec<_> = jobs
        .into_iter()
        .map(|job| Mutex::new((Some(job), None)))
        .collect();
    for_each_index(slots.len(), &|index| {
        let (job, result) = &mut *slots[index].lock().expect(ONCE);
        *result = job.take().map(&work);
    })?;
    Ok(slots
        .into_iter()
        .map(|slot| slot.into_inner().expect(ONCE).1.expect(ONCE))
        .collect())
}

/// [`map`] with state that is reused from job to job.
pub(crate) fn map_with<J: Send, S: Send, R: Send>(
    jobs: Vec<J>,
    state: impl Fn() -> S + Sync,
    work: impl Fn(&mut S, J) -> R + Sync,
) -> Result<Vec<R>> {
    let idle = Mutex::new(Vec::new());
    let idle = || idle.lock().expect("nothing panics under this lock");
    map(jobs, |job| {
        let spare = idle().pop();
        let mut state = spare.unwrap_or_else(&state);
        let result = work(&mut state, job);
        idle().push(state);
        result
    })
}

/// Not generic, since rayon's machinery is slow to compile for every caller and pixel type.
fn for_each_index(len: usize, work: &(dyn Fn(usize) + Sync)) -> Result<()> {
    let checked = |index| checkpoint().map(|()| work(index));
    if len <= 1 || threads() == 1 {
        return (0..len).try_for_each(checked);
    }
    let Some(helpers) = HELPERS.with_borrow(Clone::clone) else {
        return (0..len).into_par_iter().try_for_each(checked);
    };
    let next = AtomicUsize::new(0);
    let take_jobs = || {
        let indices = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        indices
            .take_while(|&index| index < len && checkpoint().is_ok())
            .for_each(work);
    };
    helpers.threads.in_place_scope(|scope| {
        (1..threads().min(len)).for_each(|_| scope.spawn(|_| take_jobs()));
        take_jobs();
    });
    checkpoint()
}

#[cfg(test)]
mod tests {
    use std::thread;

    use super::{Error, Pool, map};

    /// Any other thread would be of rayon's global pool, which hangs in a forked child.
    #[test]
    fn assisted_jobs_run_on_the_caller_or_its_pool() {
        let (pool, caller) = (Pool::new(3).unwrap(), thread::current().id());
        let note = |job| {
            let is_worker = pool.threads().current_thread_index().is_some();
            (job, is_worker || thread::current().id() == caller)
        };
        let notes = pool.assist(|| map(Vec::from_iter(0..99), note));
        assert_eq!(notes, Ok((0..99).map(|job| (job, true)).collect()));
    }

    #[test]
    fn assisted_jobs_can_be_cancelled_midway() {
        let pool = Pool::new(3).unwrap();
        let results = pool.assist(|| map(vec![(); 99], |()| pool.cancel()));
        assert_eq!(results, Err(Error::Cancelled));
    }
}
