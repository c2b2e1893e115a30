//! Classifies 64 bytes at once, into one bit a byte for each class.

pub const BLOCK: usize = 64;

/// Bit `i` describes byte `i`. The classifiers here see ASCII only; `block` adds the rest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Masks {
    pub letter: u64,
    pub upper: u64,
    pub digit: u64,
    /// All whitespace, newlines too.
    pub space: u64,
    /// U+0020.
    pub blank: u64,
    /// CR and LF.
    pub newline: u64,
    /// Every printable ASCII character other than the space.
    pub visible: u64,
    pub apostrophe: u64,
    pub slash: u64,
    pub underscore: u64,
    /// The first byte of a multi-byte character.
    pub lead: u64,
    /// The other bytes of a multi-byte character.
    pub trail: u64,
}

impl Masks {
    /// Builds the masks from a processor's way to test whether bytes lie in a range.
    #[inline(always)]
    pub fn from_ranges(between: impl Fn(u8, u8) -> u64) -> Self {
        let equal = |byte| between(byte, byte);
        let (upper, blank) = (between(b'A', b'Z'), equal(b' '));
        Self {
            letter: upper | between(b'a', b'z'),
            upper,
            digit: between(b'0', b'9'),
            space: blank | between(b'\t', b'\r'),
            blank,
            newline: equal(b'\r') | equal(b'\n'),
            visible: between(b'!', b'~'),
            apostrophe: equal(b'\''),
            slash: equal(b'/'),
            underscore: equal(b'_'),
            lead: between(0xC0, 0xFF),
            trail: between(0x80, 0xBF),
        }
    }
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
#[inline]
pub fn classify(block: &[u8; BLOCK]) -> Masks {
    use std::arch::x86_64::*;

    let halves: [__m256i; 2] = bytemuck::cast(*block);
    let splat = |byte: u8| _mm256_set1_epi8(byte.cast_signed());
    Masks::from_ranges(|low, high| {
        let test = |bytes| {
            let inside = if low == high {
                _mm256_cmpeq_epi8(bytes, splat(low))
            } else {
                // The only comparison is signed, so move the range to start at -128.
                let moved = _mm256_sub_epi8(bytes, splat(low ^ 0x80));
                _mm256_cmpgt_epi8(splat((high - low + 1) ^ 0x80), moved)
            };
            u64::from(_mm256_movemask_epi8(inside).cast_unsigned())
        };
        test(halves[0]) | test(halves[1]) << 32
    })
}

#[cfg(target_arch = "aarch64")]
#[target_feature(enable = "neon")]
#[inline]
pub fn classify(block: &[u8; BLOCK]) -> Masks {
    use std::arch::aarch64::*;

    let quarters: [uint8x16_t; 4] = bytemuck::cast(*block);
    let bit_of_lane: uint8x16_t = bytemuck::cast([0x8040_2010_0804_0201_u64; 2]);
    Masks::from_ranges(|low, high| {
        let test = |bytes| {
            let inside = vcleq_u8(vsubq_u8(bytes, vdupq_n_u8(low)), vdupq_n_u8(high - low));
            vandq_u8(inside, bit_of_lane)
        };
        // NEON has no movemask: three rounds of pairwise sums fold eight lanes into a byte.
        let front = vpaddq_u8(test(quarters[0]), test(quarters[1]));
        let back = vpaddq_u8(test(quarters[2]), test(quarters[3]));
        let folded = vpaddq_u8(front, back);
        vgetq_lane_u64::<0>(vreinterpretq_u64_u8(vpaddq_u8(folded, folded)))
    })
}
