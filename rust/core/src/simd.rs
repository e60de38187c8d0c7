//! Run-time choice of the instruction set.

/// Runs `kernel` compiled for the widest vectors that this processor has.
///
/// Only inlined code gains: mark the closure, and whatever it calls, `#[inline(always)]`.
#[inline(always)]
pub(crate) fn dispatch<R>(kernel: impl FnOnce() -> R) -> R {
    pulp::Arch::new().dispatch(kernel)
}
