#include "matmul.hpp"

#include <cblas.h>

#include <stdexcept>

namespace tc = tensorcore;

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
  const auto n = static_cast<blasint>(dims[0]), k = static_cast<blasint>(dims[1]), m = static_cast<blasint>(x.size() / k);
  if (m == 1) {
    // For one row, sgemm would spend longer in copying the weight than in multiplying.
    cblas_sgemv(CblasRowMajor, CblasNoTrans, n, k, 1, weight.data(), k, x.data(), 1, 0, y, 1);
  } else {
    cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasTrans, m, n, k, 1, x.data(), k, weight.data(), k, 0, y, n);
  }
  time_in_matmul += std::chrono::steady_clock::now() - start;
}
