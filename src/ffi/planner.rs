//! Memory planning, for runtimes that keep their own graph.

use super::boundary::boundary;
use super::convert::{Count, In, Out, take_flags};
use crate::abi::TC_FLAG_THOROUGH;
use crate::error::{Result, Status};
use crate::planner::{self, BufferRequest, Effort};

fn requests<'a>(buffers: In<'a, BufferRequest>, num_buffers: Count<'a>) -> Result<&'a [BufferRequest]> {
    planner::check_count(*num_buffers)?;
    buffers.slice(num_buffers, "buffers")
}

/// Gives each buffer an offset in one arena, such that buffers alive at the same step never overlap.
///
/// `offsets_out` has room for `num_buffers` values. The arena's size is the end of its highest buffer,
/// and its address must have the largest alignment asked for. The same call gives the same plan.
///
/// By default the plan is never worse than placing the largest first, each into the tightest gap. The one
/// exception is a problem of more than 8192 buffers that leave too many gaps to compare in linear time: its
/// plan is built from the bottom up, which is usually smaller but may be larger. With TC_FLAG_THOROUGH a search
/// improves the plan until it meets `tc_plan_memory_lower_bound`, or for a fixed number of steps, which take a
/// few seconds.
///
/// Returns success, invalid_parameter (also for an arena past PTRDIFF_MAX), unsupported_parameter for
/// more than 2^24 buffers, or out_of_memory.
#[unsafe(no_mangle)]
pub extern "C" fn tc_plan_memory<'n>(
    num_buffers: Count<'n>,
    buffers: In<'n, BufferRequest>,
    flags: u32,
    offsets_out: Out<'n, usize>,
    arena_size_out: Out<usize>,
) -> Status {
    boundary("tc_plan_memory", || {
        let [thorough] = take_flags(flags, [TC_FLAG_THOROUGH])?;
        let (buffers, out) = (requests(buffers, num_buffers)?, arena_size_out.place("arena_size_out")?);
        let offsets = offsets_out.places(num_buffers, "offsets_out")?;
        let plan = planner::plan(buffers, if thorough { Effort::Thorough } else { Effort::Quick })?;
        for (index, &offset) in plan.offsets.iter().enumerate() {
            offsets.set(index, offset);
        }
        out.put(plan.arena_size)
    })
}

/// The most bytes that are alive at one step. No arena is smaller, and alignment may force a larger one.
///
/// Returns the statuses of `tc_plan_memory`.
#[unsafe(no_mangle)]
pub extern "C" fn tc_plan_memory_lower_bound<'n>(
    num_buffers: Count<'n>,
    buffers: In<'n, BufferRequest>,
    size_out: Out<usize>,
) -> Status {
    boundary("tc_plan_memory_lower_bound", || {
        let (buffers, out) = (requests(buffers, num_buffers)?, size_out.place("size_out")?);
        out.put(planner::lower_bound(buffers)?)
    })
}
