// libtorch's forms of attention.
#include "libtorch.hpp"

#include <ATen/ops/_softmax.h>
#include <ATen/ops/matmul.h>
#include <ATen/ops/scaled_dot_product_attention.h>

#include "attention.hpp"

namespace libtorch {

std::vector<Form> attention_forms(const Attention& work, tc_datatype datatype) {
  const Problem& problem = work.problem;
  auto cast = [&](const Array& array) { return copy_of(array, datatype, array.dims); };
  Array key = cast(work.key), value = cast(work.value);
  Tensor q = tensor_of(cast(work.query)), k = tensor_of(key), v = tensor_of(value), y = tensor_of(work.y);
  std::optional<Tensor> mask;
  if (work.mask.data) mask = tensor_of(cast(work.mask));

  std::vector<Form> forms;
  auto add = [&](const char* name, auto call) {
    Loop loop = [=, result = Tensor()](size_t repetitions) mutable {
      for (size_t i = 0; i < repetitions; i++) result = call();
      if (repetitions == 0) y.copy_(result.reshape(y.sizes()));
    };
    forms.push_back({name, loop, key, value});
  };
  bool is_causal = problem.hiding == Hiding::causal, is_grouped = problem.heads != problem.key_heads;
  add("libtorch sdpa", [=] { return at::scaled_dot_product_attention(q, k, v, mask, 0, is_causal, {}, is_grouped); });
  if (is_causal || (is_grouped && problem.queries > 1)) return forms;

  // A group's heads become the queries of one head, which reads each key once.
  Tensor folded = q.view({problem.batch, problem.key_heads, -1, problem.width});
  if (is_grouped) add("libtorch sdpa, folded", [=] { return at::scaled_dot_product_attention(folded, k, v, mask); });
  // The scale can be folded into the weights that make the queries.
  add("libtorch matmul", [=, scaled = folded.div(std::sqrt(problem.width)), columns = k.transpose(2, 3)] {
    Tensor scores = at::matmul(scaled, columns);
    if (mask) scores.add_(*mask);
    return at::matmul(at::_softmax(scores, -1, false), v);
  });
  return forms;
}

}  // namespace libtorch
