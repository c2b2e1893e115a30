//! Memory for arrays that are read at random, where cache and TLB misses are most of the cost.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use std::sync::atomic::AtomicU64;

use bytemuck::Pod;
use memmap2::{MmapMut, MmapRaw};

use crate::{Error, Result};

/// The bytes that most processors load from memory at once.
pub(crate) const CACHE_LINE: usize = 64;

/// A zeroed array, on huge pages where the system has them. Dropping it really frees the memory.
pub(crate) struct Pages<T> {
    map: MmapMut,
    element: PhantomData<T>,
}

impl<T: Pod> Pages<T> {
    pub fn zeroed(len: usize) -> Result<Self> {
        let map = MmapMut::map_anon(len.max(1) * size_of::<T>())
            .map_err(|error| Error::Resources(error.to_string()))?;
        #[cfg(target_os = "linux")]
        let _ = map.advise(memmap2::Advice::HugePage); // only a wish
        Ok(Self { map, element: PhantomData })
    }

    /// Like [`zeroed`](Self::zeroed), for an array whose every page is about to be used. Asking for
    /// them at once saves two faults a page: one when it is first read, and one when it is written.
    pub fn populated(len: usize) -> Result<Self> {
        let pages = Self::zeroed(len)?;
        #[cfg(target_os = "linux")]
        let _ = pages.map.advise(memmap2::Advice::PopulateWrite); // older kernels refuse
        Ok(pages)
    }
}

impl<T: Pod> Deref for Pages<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        bytemuck::cast_slice(&self.map)
    }
}

impl<T: Pod> DerefMut for Pages<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(&mut self.map)
    }
}

/// Like [`Pages`], for many threads to write at once. A `Vec` could not have huge pages.
pub(crate) struct SharedPages(MmapRaw);

impl SharedPages {
    pub fn zeroed(len: usize) -> Result<Self> {
        Ok(Self(Pages::<u64>::zeroed(len)?.map.into()))
    }
}

impl Deref for SharedPages {
    type Target = [AtomicU64];

    #[inline]
    fn deref(&self) -> &[AtomicU64] {
        let (start, len) = (self.0.as_mut_ptr().cast(), self.0.len() / size_of::<AtomicU64>());
        // SAFETY: the map is page-aligned, zeroed, writable and alive as long as `self`, and this
        // is the only way to reach it.
        unsafe { std::slice::from_raw_parts(start, len) }
    }
}

/// Starts loading the cache line at `address`, which need not be valid.
#[inline(always)]
pub(crate) fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch is a hint that never faults, and every x86-64 processor has SSE.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(address.cast());
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch is a hint that never faults, and changes no register or memory.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    let _ = address;
}
