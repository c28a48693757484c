//! Movement with NEON.

use std::arch::aarch64::*;

use super::plane::{PlaneCopies, copy_with};
use super::register::{LANE, Register};

pub static COPIES: PlaneCopies = [
    copy_with::<uint8x16_t, 1, 16>,
    copy_with::<uint8x16_t, 2, 8>,
    copy_with::<uint8x16_t, 4, 4>,
    copy_with::<uint8x16_t, 8, 2>,
    copy_with::<uint8x16_t, 16, 1>,
];

#[expect(unsafe_op_in_unsafe_fn, reason = "each body is intrinsics under the trait's own contract")]
impl Register for uint8x16_t {
    const LANES: usize = 1;

    #[inline(always)]
    unsafe fn load(src: *const u8) -> Self {
        vld1q_u8(src)
    }

    #[inline(always)]
    unsafe fn store(self, dst: *mut u8) {
        vst1q_u8(dst, self);
    }

    /// Arm cores notice a run of whole-line stores, and bypass the cache by themselves.
    #[inline(always)]
    unsafe fn stream(self, dst: *mut u8) {
        self.store(dst);
    }

    #[inline(always)]
    unsafe fn load_lanes(src: *const u8, _step: usize) -> Self {
        Self::load(src)
    }

    #[inline(always)]
    unsafe fn store_lane(self, _lane: usize, dst: *mut u8) {
        self.store(dst);
    }

    #[inline(always)]
    unsafe fn zip<const SIZE: usize>(self, other: Self) -> [Self; 2] {
        macro_rules! zip_as {
            ($widen:ident, $low:ident, $high:ident, $narrow:ident) => {
                [$narrow($low($widen(self), $widen(other))), $narrow($high($widen(self), $widen(other)))]
            };
        }
        match SIZE {
            1 => [vzip1q_u8(self, other), vzip2q_u8(self, other)],
            2 => zip_as!(vreinterpretq_u16_u8, vzip1q_u16, vzip2q_u16, vreinterpretq_u8_u16),
            4 => zip_as!(vreinterpretq_u32_u8, vzip1q_u32, vzip2q_u32, vreinterpretq_u8_u32),
            8 => zip_as!(vreinterpretq_u64_u8, vzip1q_u64, vzip2q_u64, vreinterpretq_u8_u64),
            _ => [self, other],
        }
    }

    #[inline(always)]
    unsafe fn pick(self, indices: &[u8; LANE]) -> Self {
        vqtbl1q_u8(self, Self::load(indices.as_ptr()))
    }

    #[inline(always)]
    unsafe fn or(self, other: Self) -> Self {
        vorrq_u8(self, other)
    }
}
