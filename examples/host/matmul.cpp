#include "matmul.hpp"

#include <cblas.h>

#include <stdexcept>

namespace tc = tensorcore;

namespace {

void require(bool condition, const char* otherwise) {
  if (!condition) throw std::invalid_argument(otherwise);
}

// A matrix as BLAS takes it.
struct Matrix {
  CBLAS_TRANSPOSE transpose;
  blasint leading_dim;
};

Matrix as_blas_matrix(const tc_layout& layout) {
  const int64_t rows = layout.shape.dims[0], columns = layout.shape.dims[1];
  // The stride of a dim of 1 means nothing, and may be anything.
  const int64_t row_stride = rows == 1 ? columns : layout.strides[0];
  const int64_t column_stride = columns == 1 ? 1 : layout.strides[1];
  if (column_stride == 1 && row_stride >= columns) return {CblasNoTrans, static_cast<blasint>(row_stride)};
  require((rows == 1 || row_stride == 1) && column_stride >= rows, "BLAS needs dense rows or dense columns");
  return {CblasTrans, static_cast<blasint>(column_stride)};
}

// The layout with the output's batch dims, and strides of 0 where it broadcasts.
tc_layout with_batch_of(tc::Shape shape, tc_layout layout) {
  shape.dims[shape.num_dims - 2] = shape.dims[shape.num_dims - 1] = -1;
  tc::Status(tc_layout_expand(&layout, shape.num_dims, shape.dims, &layout)).check();
  return layout;
}

tc_layout item(tc_layout stack, int64_t index) {
  tc::Status(tc_layout_select(&stack, 0, index, &stack)).check();
  return stack;
}

// Returns the end of what it wrote.
float* multiply(const float* a, const tc_layout& a_layout, const float* b, const tc_layout& b_layout, float* output) {
  if (a_layout.shape.num_dims > 2) {
    for (int64_t index = 0; index < a_layout.shape.dims[0]; index++) {
      output = multiply(a, item(a_layout, index), b, item(b_layout, index), output);
    }
    return output;
  }
  const auto m = static_cast<blasint>(a_layout.shape.dims[0]), k = static_cast<blasint>(a_layout.shape.dims[1]);
  const auto n = static_cast<blasint>(b_layout.shape.dims[1]);
  const Matrix left = as_blas_matrix(a_layout), right = as_blas_matrix(b_layout);
  a += a_layout.offset;
  b += b_layout.offset;
  if (m == 1 && left.transpose == CblasNoTrans) {
    // For one row, sgemm would spend longer in copying b than in multiplying.
    const CBLAS_ORDER order = right.transpose == CblasNoTrans ? CblasColMajor : CblasRowMajor;
    cblas_sgemv(order, CblasNoTrans, n, k, 1, b, right.leading_dim, a, 1, 0, output, 1);
  } else {
    cblas_sgemm(CblasRowMajor, left.transpose, right.transpose, m, n, k, 1, a, left.leading_dim, b, right.leading_dim,
                0, output, n);
  }
  return output + int64_t{m} * n;
}

}  // namespace

void reshape_matmul(tc_reshape_call& call) {
  require(call.inputs[0].num_dims >= 2 && call.inputs[1].num_dims >= 2, "both inputs must be matrices");
  tc::Status(tc_shape_matmul(&call.inputs[0], &call.inputs[1], &call.outputs[0])).check();
  // The runtime need not ask again until the inputs' shapes change.
  call.is_pure = 1;
}

void run_matmul(const tc::RunCall& call) {
  const auto start = std::chrono::steady_clock::now();
  const tc::Strided<const float> a = call.strided_input<float>(0).value(), b = call.strided_input<float>(1).value();
  const tc::Shape shape = call.outputs[0]->layout.shape;
  multiply(a.data, with_batch_of(shape, a.layout), b.data, with_batch_of(shape, b.layout),
           call.output<float>(0).value().data());
  time_in_matmul += std::chrono::steady_clock::now() - start;
}
