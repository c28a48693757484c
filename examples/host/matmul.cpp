#include "matmul.hpp"

#include <cblas.h>

#include <stdexcept>

namespace tc = tensorcore;

tc::Threadpool create_threadpool() {
  openblas_set_num_threads(1);
  return tc::Threadpool::create(0).value();
}

void reshape_matmul(tc_reshape_call& call) {
  tc::Shape shape = call.inputs[0];
  const tc::Shape weight = call.inputs[1];
  if (shape.num_dims < 1 || weight.num_dims != 2 || weight[1] != shape[-1] || weight[1] < 1) {
    throw std::invalid_argument("the weight must be a matrix, whose rows are as long as the input's and not empty");
  }
  shape.dims[shape.num_dims - 1] = weight[0];
  call.outputs[0] = shape;
  // The runtime need not ask again until the inputs' shapes change.
  call.is_pure = 1;
}

void run_matmul(const tc::RunCall& call) {
  const auto start = std::chrono::steady_clock::now();
  const tc::Span<const float> x = call.input<float>(0).value(), weight = call.input<float>(1).value();
  float* y = call.output<float>(0).value().data();
  const int64_t* dims = call.inputs[1]->layout.shape.dims;
  const auto n = static_cast<blasint>(dims[0]), k = static_cast<blasint>(dims[1]);
  const auto m = static_cast<blasint>(x.size() / k);
  size_t num_parts = 0;
  tc::Status(tc_get_num_threads(call.threadpool, &num_parts)).check();
  // Each thread takes some of the weight's rows.
  const auto multiply_part = [&](size_t part) {
    const size_t first = n * part / num_parts;
    const auto rows = static_cast<blasint>(n * (part + 1) / num_parts - first);
    const float* part_of_weight = weight.data() + first * k;
    if (m == 1) {
      // For one row, sgemm would spend longer in copying the weight than in multiplying.
      cblas_sgemv(CblasRowMajor, CblasNoTrans, rows, k, 1, part_of_weight, k, x.data(), 1, 0, y + first, 1);
    } else {
      cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasTrans, m, rows, k, 1, x.data(), k, part_of_weight, k, 0, y + first,
                  n);
    }
  };
  tc::parallel_for(num_parts, multiply_part, 0, call.threadpool).check();
  time_in_matmul += std::chrono::steady_clock::now() - start;
}
