// tensorcore's calls on the caller's own arrays.
#include "ours.hpp"

// So that a release without them can be timed on the other rows.
#pragma weak tc_infer_operator
#pragma weak tc_run_operator

namespace ours {
namespace {

tc_array array_of(const Array& array, bool gives_strides) {
  bool omits_strides = !gives_strides && array.strides == contiguous_strides(array.dims);
  return {array.data,        array.size,        array.datatype, 0,
          array.dims.size(), array.dims.data(), omits_strides ? nullptr : array.strides.data()};
}

// A call's arguments, which point into its own copy of the work.
struct Arguments {
  explicit Arguments(const Operation& source, bool gives_strides = false) : work(source) {
    if (!tc_run_operator) throw Absent();
    op.struct_size = sizeof op;
    op.type = tc_operator_type(work.kind);
    op.op = work.op;
    op.num_axes = work.axes.size();
    op.axes = work.axes.data();
    op.num_params = work.scalars.size();
    op.params = work.scalars.data();
    op.flags = work.flags;
    for (const Array& input : work.inputs) inputs.push_back(array_of(input, gives_strides));
    outputs.push_back(array_of(work.output, gives_strides));
    if (work.positions) outputs.push_back(array_of(*work.positions, gives_strides));
  }
  Arguments(const Arguments&) = delete;

  const Operation work;
  tc_operator op{};
  std::vector<tc_array> inputs, outputs;
};

Loop run(const Operation& work, bool gives_strides) {
  return repeat([call = std::make_shared<Arguments>(work, gives_strides), pool = current_pool] {
    check(tc_run_operator(&call->op, call->inputs.size(), call->inputs.data(), call->outputs.size(),
                          call->outputs.data(), 0, pool.get()));
  });
}

}  // namespace

Loop on_arrays(const Operation& work) { return run(work, false); }
Loop on_arrays_with_strides(const Operation& work) { return run(work, true); }

std::pair<tc_datatype, Dims> infer(const Operation& work) {
  Arguments call(work);
  tc_datatype datatype;
  tc_shape shape;
  check(tc_infer_operator(&call.op, call.inputs.size(), call.inputs.data(), 1, &datatype, &shape));
  return {datatype, {shape.dims, shape.dims + shape.num_dims}};
}

}  // namespace ours
