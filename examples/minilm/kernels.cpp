#include "kernels.hpp"

#include <cblas.h>

#include <cmath>
#include <numeric>
#include <stdexcept>

namespace tc = tensorcore;

namespace {

void require(bool condition, const char* otherwise) {
  if (!condition) throw std::invalid_argument(otherwise);
}

size_t last_dim(const tc_node_value& value) { return static_cast<size_t>(tc::Shape(value.layout.shape)[-1]); }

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
  cblas_sgemm(CblasRowMajor, left.transpose, right.transpose, m, n, k, 1, a + a_layout.offset, left.leading_dim,
              b + b_layout.offset, right.leading_dim, 0, output, n);
  return output + int64_t{m} * n;
}

}  // namespace

void reshape_embedding(tc_reshape_call& call) {
  require(call.inputs[1].num_dims == 2, "the table must have 2 dims");
  tc_shape& output = call.outputs[0];
  tc::Status(tc_shape_unsqueeze(&call.inputs[0], -1, &output)).check();
  output.dims[output.num_dims - 1] = call.inputs[1].dims[1];
}

void run_embedding(const tc::RunCall& call) {
  const float* table = call.input<float>(1).value().data();
  const int64_t rows = call.inputs[1]->layout.shape.dims[0], width = call.inputs[1]->layout.shape.dims[1];
  float* output = call.output<float>(0).value().data();
  for (const int64_t id : call.input<int64_t>(0).value()) {
    if (id < 0 || id >= rows) {
      throw std::out_of_range("token " + std::to_string(id) + " is not in a vocabulary of " + std::to_string(rows));
    }
    output = std::copy_n(table + id * width, width, output);
  }
}

void reshape_matmul(tc_reshape_call& call) {
  require(call.inputs[0].num_dims >= 2 && call.inputs[1].num_dims >= 2, "both inputs must be matrices");
  tc::Status(tc_shape_matmul(&call.inputs[0], &call.inputs[1], &call.outputs[0])).check();
}

void run_matmul(const tc::RunCall& call) {
  const tc::Strided<const float> a = call.strided_input<float>(0).value(), b = call.strided_input<float>(1).value();
  const tc::Shape shape = call.outputs[0]->layout.shape;
  multiply(a.data, with_batch_of(shape, a.layout), b.data, with_batch_of(shape, b.layout),
           call.output<float>(0).value().data());
}

void reshape_softmax(tc_reshape_call& call) { require(call.inputs[0].num_dims > 0, "the input must have a dim"); }

void run_softmax(const tc::RunCall& call) {
  const tc::Span<const float> input = call.input<float>(0).value();
  const size_t width = last_dim(*call.inputs[0]);
  float* output = call.output<float>(0).value().data();
  for (const float* row = input.begin(); row != input.end(); row += width, output += width) {
    const float largest = *std::max_element(row, row + width);
    std::transform(row, row + width, output, [&](float x) { return std::exp(x - largest); });
    const auto scale = static_cast<float>(1 / std::accumulate(output, output + width, 0.0));
    std::transform(output, output + width, output, [&](float x) { return x * scale; });
  }
}

void reshape_layer_norm(tc_reshape_call& call) {
  const tc::Shape input = call.inputs[0];
  require(input.num_dims > 0 && tc::Shape{input[-1]} == call.inputs[1] && tc::Shape{input[-1]} == call.inputs[2],
          "the scale and the shift must be as long as the input's last dim");
}

void run_layer_norm(const tc::RunCall& call, double epsilon) {
  const tc::Span<const float> input = call.input<float>(0).value();
  const tc::Span<const float> scale = call.input<float>(1).value(), shift = call.input<float>(2).value();
  const size_t width = scale.size();
  float* output = call.output<float>(0).value().data();
  for (const float* row = input.begin(); row != input.end(); row += width, output += width) {
    const double mean = std::accumulate(row, row + width, 0.0) / width;
    const auto add_square = [&](double sum, float x) { return sum + (x - mean) * (x - mean); };
    const double variance = std::accumulate(row, row + width, 0.0, add_square) / width;
    const double inverse_deviation = 1 / std::sqrt(variance + epsilon);
    for (size_t i = 0; i < width; i++) {
      output[i] = static_cast<float>((row[i] - mean) * inverse_deviation) * scale[i] + shift[i];
    }
  }
}
