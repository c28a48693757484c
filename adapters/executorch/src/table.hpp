// The table of conversions. A conversion is a function whose parameters are those of the operator's schema, and
// `by<function>` reads them from ExecuTorch's stack. A stack that does not fit them is left to the stock kernel.

#pragma once

#include <optional>
#include <string_view>
#include <type_traits>
#include <utility>

#include "call.hpp"

namespace tensorcore::executorch {

using Table = ::executorch::runtime::ArrayRef<Conversion>;
Table elementwise_conversions();
Table view_conversions();
Table assembly_conversions();
Table reduction_conversions();
Table norm_conversions();
Table indexing_conversions();
Table quantization_conversions();
// The operators of language models. ExecuTorch has them in a library of their own, so these need no stock kernel.
Table attention_conversions();

// NULL for an operator that is not in the table.
const Conversion* find_conversion(const char* name);

using std::optional;
using Doubles = ::executorch::runtime::ArrayRef<double>;
using Tensors = ::executorch::runtime::ArrayRef<Tensor>;
using OptionalTensors = ::executorch::runtime::ArrayRef<optional<Tensor>>;

// A parameter that does not matter.
struct Unused {};

// `Tensor?`
struct OptionalArray : Array {
  explicit OptionalArray(const EValue& value) {
    if (!value.isNone()) assign(value.payload.as_tensor);
  }
};

// An input that may have no elements, for operators whose stock kernels abort on one.
struct AnyArray : Array {
  using Array::Array;
};

inline bool is_readable(const Tensor& tensor, Datatypes datatypes) {
  const auto& layout = *tensor.unsafeGetTensorImpl();
  const bool has_layout =
      layout.dim() == 0 || (layout.strides().data() != nullptr && layout.dim_order().data() != nullptr);
  return is_in(datatype_of(layout.scalar_type()), datatypes) && layout.dim() <= TC_MAX_DIMS && has_layout &&
         layout.device().is_cpu();
}

// Without elements there is nothing to gain, and each stock kernel has rules of its own. So an `Array` has no dim of 0.
inline bool is_input(const Tensor& tensor, Datatypes datatypes) {
  return is_readable(tensor, datatypes) && tensor.numel() != 0 && tensor.const_data_ptr() != nullptr;
}

template <typename T>
struct Parameter;

#define TC_PARAMETER(Type, condition, result)                                                                    \
  template <>                                                                                                    \
  struct Parameter<Type> {                                                                                       \
    static bool fits([[maybe_unused]] const EValue& value, [[maybe_unused]] Datatypes set) { return condition; } \
    static Type read([[maybe_unused]] const EValue& value) { return result; }                                    \
  }

TC_PARAMETER(Unused, true, {});
TC_PARAMETER(bool, value.isBool(), value.payload.copyable_union.as_bool);
TC_PARAMETER(int64_t, value.isInt(), value.payload.copyable_union.as_int);
TC_PARAMETER(double, value.isDouble(), value.payload.copyable_union.as_double);
TC_PARAMETER(tc_datatype, value.isInt(), datatype_of(static_cast<ScalarType>(value.payload.copyable_union.as_int)));
TC_PARAMETER(std::string_view, value.isString(), value.toString());
TC_PARAMETER(Ints, value.isIntList(), value.toIntList());
TC_PARAMETER(Doubles, value.isDoubleList(), value.toDoubleList());
TC_PARAMETER(Tensors, value.isTensorList(), value.toTensorList());
TC_PARAMETER(OptionalTensors, value.isListOptionalTensor(), value.toListOptionalTensor());
TC_PARAMETER(Array, value.isTensor() && is_input(value.payload.as_tensor, set), Array(value.payload.as_tensor));
TC_PARAMETER(AnyArray, value.isTensor() && is_readable(value.payload.as_tensor, set),
             AnyArray(value.payload.as_tensor));
TC_PARAMETER(Output, value.isTensor() && is_readable(value.payload.as_tensor, set), Output(value.payload.as_tensor));
TC_PARAMETER(OptionalArray, value.isNone() || Parameter<Array>::fits(value, set), OptionalArray(value));
TC_PARAMETER(tc_scalar, value.isScalar(),
             value.isDouble() ? real(value.payload.copyable_union.as_double)
             : value.isInt()  ? integer(value.payload.copyable_union.as_int)
                              : (tc_scalar{tc_scalar_kind_bool, value.payload.copyable_union.as_bool, 0, 0}));
#undef TC_PARAMETER

template <typename T>
struct Parameter<optional<T>> {
  static bool fits(const EValue& value, Datatypes set) { return value.isNone() || Parameter<T>::fits(value, set); }
  static optional<T> read(const EValue& value) {
    return value.isNone() ? optional<T>() : optional<T>(Parameter<T>::read(value));
  }
};

// After the arguments, a stack has one more value, for what the operator returns.
template <typename... Types, size_t... kPositions>
bool unbox(Call& call, bool (*function)(Call&, Types...), std::index_sequence<kPositions...>) {
  EValue* const* values = call.stack.data();
  if (call.stack.size() != sizeof...(Types) + 1 ||
      !(Parameter<Types>::fits(*values[kPositions], call.conversion.datatypes) && ...) ||
      !function(call, Parameter<Types>::read(*values[kPositions])...)) {
    return false;
  }
  constexpr size_t kOutputs = (std::is_same_v<Types, Output> + ...);
  call.num_outputs = kOutputs;
  if constexpr (kOutputs == 1) {
    EValue* output = values[((std::is_same_v<Types, Output> ? kPositions : 0) + ...)];
    if (values[sizeof...(Types)] != output) *values[sizeof...(Types)] = *output;
  }
  return true;
}

template <typename... Types>
bool unbox(Call& call, bool (*function)(Call&, Types...)) {
  return unbox(call, function, std::index_sequence_for<Types...>());
}

template <auto kFunction>
bool by(Call& call) {
  return unbox(call, kFunction);
}

}  // namespace tensorcore::executorch
