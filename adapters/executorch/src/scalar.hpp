// Scalars, and the rules by which a datatype holds one.

#pragma once

#include <cfloat>
#include <cmath>

#include "array.hpp"

namespace tensorcore::executorch {

constexpr tc_scalar integer(int64_t value) { return {tc_scalar_kind_int, value, 0, 0}; }
constexpr tc_scalar real(double value) { return {tc_scalar_kind_float, 0, value, 0}; }

constexpr bool is_float(const tc_scalar& scalar) { return scalar.kind == tc_scalar_kind_float; }
constexpr bool is_bool(const tc_scalar& scalar) { return scalar.kind == tc_scalar_kind_bool; }
constexpr double value_of(const tc_scalar& scalar) {
  return is_float(scalar) ? scalar.real : static_cast<double>(scalar.integer);
}

// Whether a real datatype has the scalar's category and range. What becomes of any other scalar differs from one
// stock kernel to the next, so it is left to them.
inline bool holds(tc_datatype datatype, const tc_scalar& scalar) {
  const double value = value_of(scalar);
  const auto whole_in = [&](double least, double greatest) {
    return !is_float(scalar) && value >= least && value <= greatest;
  };
  const auto at_most = [&](double greatest) { return !std::isfinite(value) || std::fabs(value) <= greatest; };
  switch (datatype) {
    case tc_datatype_bool: return whole_in(0, 1);
    case tc_datatype_uint8: return whole_in(0, UINT8_MAX);
    case tc_datatype_uint16: return whole_in(0, UINT16_MAX);
    case tc_datatype_int8: return whole_in(INT8_MIN, INT8_MAX);
    case tc_datatype_int16: return whole_in(INT16_MIN, INT16_MAX);
    case tc_datatype_int32: return whole_in(INT32_MIN, INT32_MAX);
    case tc_datatype_int64: return !is_float(scalar);
    case tc_datatype_fp16: return at_most(65504);
    case tc_datatype_bf16: return at_most(0x1.fep127);
    case tc_datatype_fp32: return at_most(FLT_MAX);
    default: return datatype == tc_datatype_fp64;
  }
}

// The datatype in which the stock kernels compute, and hold their scalars.
constexpr tc_datatype widened(tc_datatype datatype) { return is_in(datatype, kHalves) ? tc_datatype_fp32 : datatype; }

// A scalar as an operand without dims. It is absent unless the datatype holds the scalar.
struct Constant : Array {
  Constant(const tc_scalar& scalar, tc_datatype type) : Array(&element_, holds(type, scalar) ? type : kNoDatatype) {
    const double value = value_of(scalar);
    switch (datatype) {
      case tc_datatype_fp16: element_.bits16 = ::executorch::aten::Half(static_cast<float>(value)).x; break;
      case tc_datatype_bf16: element_.bits16 = ::executorch::aten::BFloat16(static_cast<float>(value)).x; break;
      case tc_datatype_fp32: element_.fp32 = static_cast<float>(value); break;
      case tc_datatype_fp64: element_.fp64 = value; break;
      case tc_datatype_int64: element_.int64 = scalar.integer; break;
      case tc_datatype_int32: element_.int32 = static_cast<int32_t>(scalar.integer); break;
      case tc_datatype_int16:
      case tc_datatype_uint16: element_.bits16 = static_cast<uint16_t>(scalar.integer); break;
      default: element_.bits8 = static_cast<uint8_t>(scalar.integer);
    }
  }
  Constant(const Constant&) = delete;

 private:
  union {
    uint8_t bits8;
    uint16_t bits16;
    int32_t int32;
    int64_t int64;
    float fp32;
    double fp64;
  } element_;
};

}  // namespace tensorcore::executorch
