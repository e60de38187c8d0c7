//! Running core work from Python: threads, the GIL, Ctrl-C and errors.

use std::sync::Mutex;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use pyo3::exceptions::{PyKeyboardInterrupt, PyOSError, PyValueError};
use pyo3::prelude::*;
use treemorph::pool::{Pool, SERIAL_PIXELS};
use treemorph::{Error, Result};

const SIGNAL_POLL: Duration = Duration::from_millis(50);
/// The slowest builder takes about a tenth of a second on this many.
const SHORT_PIXELS: usize = 1 << 19;
const MAX_IDLE_POOLS: usize = 8;

/// Pools between calls, each with the process that started it. A call has its pool to itself.
/// The lock is only taken with the GIL held, so no `fork` can catch it locked.
static IDLE: Mutex<Vec<(u32, Pool)>> = Mutex::new(Vec::new());

/// The one conversion of errors.
pub fn raise(error: Error) -> PyErr {
    match error {
        Error::Cancelled => PyKeyboardInterrupt::new_err(()),
        Error::Threads(_) => PyOSError::new_err(error.to_string()),
        _ => PyValueError::new_err(error.to_string()),
    }
}

/// Runs `job` on `threads` workers with the GIL released, and stops it on Ctrl-C.
///
/// All work that uses rayon must come through here: rayon's global pool hangs in a forked child.
pub fn run<R: Send>(
    py: Python<'_>,
    threads: usize,
    job: impl FnOnce() -> Result<R> + Send,
) -> PyResult<R> {
    let mut result = Err(Error::Cancelled);
    run_on_pool(py, threads, Box::new(|| result = job()))?;
    result.map_err(raise)
}

/// Runs `job`, which must not use rayon, on this thread with the GIL released.
pub fn run_here<R: Send>(py: Python<'_>, job: impl FnOnce() -> Result<R> + Send) -> PyResult<R> {
    py.detach(job).map_err(raise)
}

/// [`run`] for the work that [`Pool::assist`] covers, of about this `size` in pixels.
///
/// Short work stays on this thread, since handing it over could take as long as doing it. Ctrl-C
/// then has to wait for its end.
pub fn run_sized<R: Send>(
    py: Python<'_>,
    threads: usize,
    size: usize,
    job: impl FnOnce() -> Result<R> + Send,
) -> PyResult<R> {
    if size <= SERIAL_PIXELS {
        return run_here(py, job);
    }
    if size > SHORT_PIXELS {
        return run(py, threads, job);
    }
    let pool = take_pool(threads).map_err(raise)?;
    let result = run_here(py, || pool.assist(job));
    give_back(pool);
    result
}

fn run_on_pool(py: Python<'_>, threads: usize, job: Box<dyn FnOnce() + Send + '_>) -> PyResult<()> {
    let pool = take_pool(threads).map_err(raise)?;
    py.detach(|| {
        pool.threads().in_place_scope(|scope| {
            let (working, finished) = channel::<()>();
            scope.spawn(move |_| {
                job();
                drop(working);
            });
            // Only the calling thread can see signals, so it waits here instead of working.
            while finished.recv_timeout(SIGNAL_POLL) == Err(RecvTimeoutError::Timeout) {
                // `attach` would panic on a daemon thread that outlives the interpreter.
                let signals = Python::try_attach(|py| py.check_signals()).unwrap_or(Ok(()));
                signals.inspect_err(|_| pool.cancel())?;
            }
            PyResult::Ok(())
        })
    })?;
    give_back(pool);
    Ok(())
}

fn give_back(pool: Pool) {
    let mut idle = IDLE.lock().expect("nothing panics under this lock");
    idle.insert(0, (std::process::id(), pool));
    idle.truncate(MAX_IDLE_POOLS);
}

fn take_pool(threads: usize) -> Result<Pool> {
    let mut idle = IDLE.lock().expect("nothing panics under this lock");
    let process = std::process::id();
    // A forked child has its parent's pools without their threads: even dropping one could hang.
    idle.extract_if(.., |(owner, _)| *owner != process)
        .for_each(std::mem::forget);
    match idle
        .iter()
        .position(|(_, pool)| pool.threads().current_num_threads() == threads)
    {
        Some(index) => Ok(idle.remove(index).1),
        None => Pool::new(threads),
    }
}
