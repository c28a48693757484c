// One call of a kernel: what a conversion does to the library and to ExecuTorch goes through here.

#pragma once

#include <executorch/runtime/core/evalue.h>
#include <executorch/runtime/core/span.h>
#include <executorch/runtime/kernel/kernel_runtime_context.h>

#include <initializer_list>

#include "scalar.hpp"
#include "threads.hpp"

namespace tensorcore::executorch {

using ::executorch::runtime::EValue;
using ::executorch::runtime::KernelRuntimeContext;
using Stack = ::executorch::runtime::Span<EValue*>;
using Scalars = ::executorch::runtime::ArrayRef<tc_scalar>;
using Operands = std::initializer_list<tc_array>;

// It points to its axes and params, so write it where it is used.
struct Operator : tc_operator {
  explicit Operator(tc_operator_type kind, uint32_t which = 0, uint32_t flag_bits = 0)
      : tc_operator{sizeof(tc_operator), kind, which, 0, nullptr, 0, nullptr, flag_bits, 0} {}

  Operator& over(Ints list) {
    num_axes = list.size();
    axes = list.data();
    return *this;
  }
  Operator& with(Scalars list) {
    num_params = list.size();
    params = list.data();
    return *this;
  }
};

class Call;

// A row of the table.
struct Conversion {
  const char* name;
  bool (*run)(Call&);
  // For a function that serves several operators: which one.
  uint32_t op = 0;
  // A tensor of any other datatype leaves the call to the stock kernel.
  Datatypes datatypes = kReal;
};

// Every method says whether to go on, so a conversion is a chain of `&&`. When it gives false, the stock kernel
// runs, unless the call has failed.
class Call {
 public:
  Call(const Conversion& row, KernelRuntimeContext& context, Stack arguments)
      : conversion(row), stack(arguments), context_(context) {}

  const Conversion& conversion;
  const Stack stack;
  // Known once the conversion has run.
  size_t num_outputs = 0;
  uint32_t op() const { return conversion.op; }

  bool resize(Output& out, Ints shape) { return out.has_shape(shape) || change_shape(out, shape); }
  // Gives the output the shape of the operator's result.
  bool resize(Output& out, const tc_operator& op, Arrays inputs);

  bool run(const tc_operator& op, Arrays inputs, Arrays outputs);
  bool run(const tc_operator& op, Operands inputs, const tc_array& output) {
    return run(op, Arrays(inputs.begin(), inputs.size()), Arrays(output));
  }
  // Resizes, then runs.
  bool apply(const tc_operator& op, Operands inputs, Output& out) {
    return resize(out, op, Arrays(inputs.begin(), inputs.size())) && run(op, inputs, out);
  }
  bool copy(const Array& from, const Array& to) {
    return run(Operator(tc_operator_type_unary, tc_unary_op_convert), {from}, to);
  }
  bool fill(const Array& to, const tc_scalar& value) {
    return run(Operator(tc_operator_type_full_like).with(value), {to}, to);
  }
  // Runs an operator into the adapter's own memory, after which the stock kernel can still take over.
  bool look(const tc_operator& op, const Array& input, const Array& result);

  // From here on, what the library finds invalid fails the call. Until then the stock kernel has the last word,
  // since it takes some things that the library does not.
  bool commit() { return committed_ = true; }
  bool fail(const char* format, ...) ET_PRINTFLIKE(2, 3);
  // Where the conversion has declined the call and there is no stock kernel.
  void fail_for_arguments();

  bool failed() const { return context_.failure_state() != ::executorch::runtime::Error::Ok; }
  // After the stock kernel has failed too: logs what the library had against the call, if anything.
  void explain();

 private:
  bool change_shape(Output& out, Ints shape);
  bool accept(tc_status status);

  KernelRuntimeContext& context_;
  bool committed_ = false;
  bool has_written_ = false;
  bool was_refused_ = false;
};

inline bool Call::run(const tc_operator& op, Arrays inputs, Arrays outputs) {
  const tc_status status = tc_run_operator(&op, inputs.size(), inputs.data(), outputs.size(), outputs.data(), 0,
                                           threads_for(inputs, outputs));
  if (status != tc_status_success) return accept(status);
  return has_written_ = true;
}

}  // namespace tensorcore::executorch
