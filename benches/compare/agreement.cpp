#include "agreement.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "arrays.hpp"
#include "contestants.hpp"
#include "text.hpp"

namespace {

using Snapshot = std::vector<std::string>;

Snapshot snapshot_of(const Arrays& arrays) {
  Snapshot snapshot;
  for (const Array& array : arrays) snapshot.emplace_back(static_cast<char*>(array.data), array.size);
  return snapshot;
}

void compare(const Array& theirs, const std::string& ours, Tolerance tolerance) {
  size_t size = element_size(theirs.datatype);
  if (memcmp(theirs.data, ours.data(), theirs.size) == 0) return;
  for (size_t i = 0; i < theirs.size / size; i++) {
    if (memcmp(static_cast<char*>(theirs.data) + i * size, &ours[i * size], size) == 0) continue;
    auto found = read_element(theirs.datatype, ours.data(), i),
         expected = read_element(theirs.datatype, theirs.data, i);
    // The sign and payload of a NaN are not part of a result.
    if (std::isnan(std::norm(found)) && std::isnan(std::norm(expected))) continue;
    double magnitude = std::abs(expected.real()) + std::abs(expected.imag());
    double allowed = tolerance.amount * (theirs.datatype < tc_datatype_fp16 ? 1 : tolerance.floor + magnitude);
    if (!(std::norm(found - expected) <= allowed * allowed)) {
      throw std::runtime_error(text("element %zu is %.9g%+gi in tensorcore but %.9g%+gi in a peer", i, found.real(),
                                    found.imag(), expected.real(), expected.imag()));
    }
  }
}

double tolerance_of(tc_datatype datatype) {
  switch (datatype) {
    case tc_datatype_bf16: return 3e-2;
    case tc_datatype_fp16: return 4e-3;
    case tc_datatype_fp32:
    case tc_datatype_complex64: return 1e-5;
    case tc_datatype_fp64:
    case tc_datatype_complex128: return 1e-12;
    default: return 0;
  }
}

}  // namespace

Tolerance tolerance_of(const Operation& work) {
  double rounding = tolerance_of(work.output.datatype),
         many_roundings = std::max(rounding, std::min(30 * rounding, 3e-4));
  bool selects = work.op == tc_reduce_op_maximum || work.op == tc_reduce_op_minimum;
  switch (work.kind) {
    case Kind::binary:
    case Kind::binary_scalar: {
      // libtorch rounds a quotient to a half before it drops the fraction, which can move it by 1.
      bool drops_fraction = work.op == tc_binary_op_floor_divide || work.op == tc_binary_op_truncating_divide;
      return {rounding, drops_fraction && rounding > 1e-3 ? 1 / rounding : 1};
    }
    case Kind::unary:
    case Kind::add_scaled:
    case Kind::dequantize: return {rounding};
    case Kind::log_softmax:
    case Kind::layer_norm:
    case Kind::rms_norm: return {many_roundings};
    // These results are small, and would all pass at a floor of 1.
    case Kind::reduce: return {selects ? 0 : many_roundings, 1e-3};
    case Kind::cumulative_sum: return {many_roundings, 1e-3};
    // XNNPACK flushes the subnormal results of fp16.
    case Kind::softmax: return {many_roundings, work.output.datatype == tc_datatype_fp16 ? 2e-2 : 1e-9};
    case Kind::index_put:
    case Kind::scatter: return {work.flags & TC_FLAG_ACCUMULATE ? rounding : 0};
    // The peers add the zero point before they round, and never divide.
    case Kind::quantize: return {1};
    default: return {};
  }
}

Arrays results_of(const Operation& work) {
  // libtorch's top k orders equal elements as it likes; its sort is asked to be stable.
  if (work.positions && work.scalars.empty()) return {work.output, *work.positions};
  return {work.output};
}

void check_agreement(const Loop& ours, const std::vector<Loop>& peers, const Arrays& results, Tolerance tolerance) {
  Snapshot before = snapshot_of(results);
  ours(1);
  Snapshot after = snapshot_of(results);
  if (!results.empty() && after == before) throw std::runtime_error("tensorcore wrote nothing");
  for (const Loop& peer : peers) {
    if (!peer) continue;
    for (size_t i = 0; i < results.size(); i++) memcpy(results[i].data, before[i].data(), results[i].size);
    peer(1);
    peer(0);
    for (size_t i = 0; i < results.size(); i++) compare(results[i], after[i], tolerance);
  }
}

double worst_error(const Loop& loop, const Operation& work) {
  Operation exact = work;
  exact.output = new_array(tc_datatype_fp64, work.output.dims);
  for (Array& input : exact.inputs) {
    Array wide = new_array(tc_datatype_fp64, input.dims);
    libtorch::operation({Kind::copy, 0, {}, {input}, wide})(1);
    input = wide;
  }
  libtorch::operation(exact)(1);
  loop(1);
  bool is_half = work.output.datatype == tc_datatype_fp16;
  int least_exponent = is_half ? -14 : -126, fraction_bits = is_half ? 10 : 23;
  double worst = 0;
  for (int64_t i = 0, count = num_elements(work.output.dims); i < count; i++) {
    double expected = static_cast<double*>(exact.output.data)[i];
    double ulp = std::ldexp(1.0, std::max(std::ilogb(expected), least_exponent) - fraction_bits);
    double found = read_element(work.output.datatype, work.output.data, i).real();
    worst = std::max(worst, std::abs(found - expected) / ulp);
  }
  return worst;
}
