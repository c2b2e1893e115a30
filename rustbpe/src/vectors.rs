//! Lets hot loops use the instructions that most processors have, in a build that runs on all.

/// Whether the processor has AVX2 and the bit instructions that came with it.
#[cfg(target_arch = "x86_64")]
#[inline]
pub(crate) fn has_vectors() -> bool {
    is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("bmi1")
        && is_x86_feature_detected!("bmi2")
        && is_x86_feature_detected!("lzcnt")
        && is_x86_feature_detected!("popcnt")
}

/// Whether the processor has NEON.
#[cfg(target_arch = "aarch64")]
#[inline]
pub(crate) fn has_vectors() -> bool {
    std::arch::is_aarch64_feature_detected!("neon")
}

/// Runs a copy of `work` that was compiled for [`has_vectors`], if the processor has them.
/// Only what is inlined gets such a copy, so `work` and its callees need `#[inline(always)]`.
#[inline(always)]
pub(crate) fn with_vectors<R>(work: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    if has_vectors() {
        #[target_feature(enable = "avx2,bmi1,bmi2,lzcnt,popcnt")]
        #[inline(never)]
        fn run<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        // SAFETY: the processor was just found to have every feature that the function enables.
        return unsafe { run(work) };
    }
    work()
}
