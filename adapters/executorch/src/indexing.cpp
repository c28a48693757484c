// The operators that read or write at indices. A bad index fails the call, with the library's message.

#include <algorithm>
#include <array>

#include "table.hpp"

namespace tensorcore::executorch {
namespace {

bool take(Call& call, const Array& x, int64_t axis, const Array& indices, Output& out) {
  return x.datatype == out.datatype && indices.is(kIndices) && call.commit() &&
         call.apply(Operator(tc_operator_type_index).over(axis), {x, indices}, out);
}

bool embedding(Call& call, Array table, Array indices, Unused, Unused, Unused, Output out) {
  return table.rank == 2 && take(call, table, 0, indices, out);
}

bool index_select(Call& call, Array x, int64_t axis, Array indices, Output out) {
  return indices.rank <= 1 && resolve(axis, x.rank) && take(call, x, axis, indices.along(0, 1), out);
}

// The indices of `x[:, i, :, j]`. The library's index adjacent axes, so where these are apart they move to the
// front, which is also where PyTorch puts their shape.
class IndexList {
 public:
  static constexpr size_t kMost = 6;

  // Masks are left to the stock kernel: the shape of what they pick depends on their values.
  bool read(OptionalTensors list, int64_t rank) {
    if (list.size() > static_cast<size_t>(rank)) return false;
    for (size_t axis = 0; axis < list.size(); axis++) {
      if (!list[axis]) continue;
      if (count_ == kMost || !is_input(*list[axis], kIndices)) return false;
      indices_[count_].assign(*list[axis]);
      axes_[count_++] = axis;
    }
    if (count_ == 0) return false;
    first_ = axes_[count_ - 1] - axes_[0] + 1 == static_cast<int64_t>(count_) ? axes_[0] : 0;
    return true;
  }

  Array& arrange(Array& x) const {
    for (size_t index = 0; index < count_; index++) x.move(axes_[index], first_ + index);
    return x;
  }

  Operator op(tc_operator_type type, uint32_t flags) const { return Operator(type, 0, flags).over(first_); }

  Arrays after(Operands leading) {
    tc_array* end = std::copy(leading.begin(), leading.end(), operands_);
    return {operands_, std::copy(indices_, indices_ + count_, end)};
  }

 private:
  Array indices_[kMost];
  int64_t axes_[kMost];
  tc_array operands_[kMost + 2];
  size_t count_ = 0;
  int64_t first_ = 0;
};

bool index(Call& call, Array x, OptionalTensors list, Output out) {
  IndexList indices;
  if (x.datatype != out.datatype || !indices.read(list, x.rank)) return false;
  const Operator op = indices.op(tc_operator_type_index, TC_FLAG_NEGATIVE_INDICES);
  const Arrays inputs = indices.after({indices.arrange(x)});
  return call.commit() && call.resize(out, op, inputs) && call.run(op, inputs, Arrays(tc_array(out)));
}

bool index_put(Call& call, Array x, OptionalTensors list, Array values, bool accumulate, Output out) {
  IndexList indices;
  if (x.datatype != out.datatype || values.datatype != out.datatype || !indices.read(list, x.rank) ||
      !call.resize(out, x.shape())) {
    return false;
  }
  const uint32_t flags = TC_FLAG_NEGATIVE_INDICES | (accumulate ? TC_FLAG_ACCUMULATE : 0);
  return call.commit() && call.run(indices.op(tc_operator_type_index_put, flags),
                                   indices.after({indices.arrange(x), values}), Arrays(tc_array(indices.arrange(out))));
}

bool index_put_in_place(Call& call, Output self, OptionalTensors list, Array values, bool accumulate) {
  return self.count() != 0 && index_put(call, self, list, values, accumulate, self);
}

bool gather(Call& call, Array x, int64_t axis, Array indices, Unused /* sparse_grad */, Output out) {
  return x.datatype == out.datatype && indices.datatype == tc_datatype_int64 && indices.rank == x.rank &&
         call.resize(out, indices.shape()) && call.commit() &&
         call.run(Operator(tc_operator_type_gather).over(axis), {x, indices}, out);
}

// `op` is the flags.
bool scatter(Call& call, Array x, int64_t axis, Array indices, Array values, Output out) {
  return x.datatype == out.datatype && values.datatype == out.datatype && indices.datatype == tc_datatype_int64 &&
         indices.rank == x.rank && values.rank == x.rank && call.resize(out, x.shape()) && call.commit() &&
         call.run(Operator(tc_operator_type_scatter, 0, call.op()).over(axis), {x, values, indices}, out);
}

bool scatter_value(Call& call, Array x, int64_t axis, Array indices, tc_scalar value, Output out) {
  Constant values(value, x.datatype);
  return values.present() && values.expand(indices.shape()) && scatter(call, x, axis, indices, values, out);
}

constexpr int64_t kRun = 1024;
constexpr auto kCountdown = [] {
  std::array<int32_t, kRun> indices{};
  for (int32_t index = 0; index < kRun; index++) indices[index] = kRun - 1 - index;
  return indices;
}();

// No stride is negative, so the first `count` axes are read at falling indices, at most a run of each at a time.
bool copy_flipped(Call& call, const Array& x, int64_t first, int64_t count, const Array& out) {
  for (int64_t axis = first; axis < first + count; axis++) {
    const int64_t dim = x.dims[axis];
    if (dim <= kRun) continue;
    for (int64_t start = 0; start < dim; start += kRun) {
      const int64_t length = std::min(kRun, dim - start);
      if (!copy_flipped(call, Array(x).narrow(axis, dim - start - length, length), first, count,
                        Array(out).narrow(axis, start, length))) {
        return false;
      }
    }
    return true;
  }
  Array indices[IndexList::kMost];
  tc_array inputs[IndexList::kMost + 1] = {x};
  for (int64_t index = 0; index < count; index++) {
    const int64_t dim = x.dims[first + index];
    new (&indices[index]) Array(&kCountdown[kRun - dim], tc_datatype_int32, dim);
    inputs[index + 1] = indices[index].along(index, count);
  }
  return call.run(Operator(tc_operator_type_index).over(first), Arrays(inputs, count + 1), Arrays(tc_array(out)));
}

bool flip(Call& call, Array x, Ints axes, Output out) {
  uint32_t chosen = 0;
  if (x.datatype != out.datatype || axes.empty() || axes.size() > IndexList::kMost ||
      !collect_axes(axes, x.rank, chosen) || !call.resize(out, x.shape())) {
    return false;
  }
  // They close up before the last of them, which keeps its place.
  int64_t first = -1;
  for (int64_t axis = x.rank; axis-- > 0;) {
    if ((chosen >> axis & 1) == 0) continue;
    first = first < 0 ? axis : first - 1;
    x.move(axis, first);
    out.move(axis, first);
  }
  return copy_flipped(call, x, first, axes.size(), out);
}

constexpr Conversion kConversions[] = {
    {"aten::embedding.out", by<embedding>},
    {"aten::index_select.out", by<index_select>},
    {"aten::index.Tensor_out", by<index>},
    {"aten::index_put.out", by<index_put>},
    {"aten::index_put_", by<index_put_in_place>},
    {"aten::gather.out", by<gather>},
    {"aten::scatter.src_out", by<scatter>},
    {"aten::scatter.value_out", by<scatter_value>},
    {"aten::scatter_add.out", by<scatter>, TC_FLAG_ACCUMULATE},
    {"aten::flip.out", by<flip>},
};

}  // namespace

Table indexing_conversions() { return kConversions; }

}  // namespace tensorcore::executorch
