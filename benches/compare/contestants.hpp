// Each function prepares all that can be prepared, and returns the part that is timed.
#pragma once

#include <string>

#include "work.hpp"

namespace ours {
void set_num_threads(int count);
bool has_operator(Kind kind, uint32_t op);
// On tensors; a general one on arrays.
Loop operation(const Operation& work);
Loop on_arrays(const Operation& work);
// With the strides of contiguous arrays too, as most hosts give them.
Loop on_arrays_with_strides(const Operation& work);
// The datatype and the dims of the first output.
std::pair<tc_datatype, Dims> infer(const Operation& work);
Loop create_and_delete(const Dims& dims);
// Each repetition is one resize, to the other of the two shapes.
Loop resize(const Dims& larger, const Dims& smaller);
Loop view(const Array& base, const Dims& dims, const Dims& strides);
Loop grow(const Growth& work);
Loop quantize(const Array& input, const Array& output, const Array& params);
Loop foreach_add(const Arrays& sums, const Arrays& addends);
Loop planned_foreach_add(const Arrays& sums, const Arrays& addends);
Loop adamw(const AdamW& work);
Loop chain(const Chain& work);
Loop unfused_chain(const Chain& work);
}  // namespace ours

namespace libtorch {
std::string start();  // returns the version
void set_num_threads(int count);
Loop operation(const Operation& work);
Loop create_and_delete(const Dims& dims);
Loop resize(const Dims& larger, const Dims& smaller);
Loop view(const Array& base, const Dims& dims, const Dims& strides);
Loop grow(const Growth& work);
Loop foreach_add(const Arrays& sums, const Arrays& addends);
Loop adamw(const AdamW& work);
Loop chain(const Chain& work);
}  // namespace libtorch

namespace xnnpack {
std::string start();  // returns the version
void set_num_threads(int count);
Loop operation(const Operation& work);
// Each repetition gives it the shapes and the pointers again.
Loop unprepared_binary(const Operation& work);
Loop quantize(const Array& input, const Array& output, const Array& params);
Loop chain(const Chain& work);
}  // namespace xnnpack
