// The operators that move elements or make them: views, fills, joins and pads.

#include <algorithm>

#include "cases.hpp"

namespace {

Argument out(Draw& d, size_t rank) { return d.out(rank, d.mostly(d.type)); }
Argument index_in(Draw& d, int64_t dim) { return d.sometimes(15) ? dim : d.between(-dim, dim - 1); }
Argument bound_in(Draw& d, int64_t dim) {
  return d.sometimes(8) ? Argument(INT64_MAX) : d.or_none(d.between(-dim - 1, dim + 1));
}
Argument value(Draw& d) {
  return d.sometimes(8) ? d.pick<Argument>({-1, 300, 1e6, -double{INFINITY}, 0.1}) : d.scalar();
}

Shape in_order(size_t rank) {
  Shape axes;
  while (axes.size() < rank) axes.push_back(axes.size());
  return axes;
}

Shape without(Shape shape, size_t axis) {
  shape.erase(shape.begin() + axis);
  return shape;
}

// Casts of values that every datatype holds, and of negative ones to the narrow integers.
Argument castable(Draw& d, const Shape& shape) { return d.within(shape, d.type, -100, 100); }
Type cast_type(Draw& d) {
  return d.sometimes(2) ? d.mostly(d.pick({Type::Long, Type::Bool, Type::Byte, d.type})) : Type::Half;
}

Arguments join(Draw& d, bool is_stacked) {
  const Shape shape = d.shape(!is_stacked, 4);
  const int64_t axis = d.axis(Shape(shape.size() + is_stacked));
  std::vector<Argument> inputs;
  const Type other =
      d.type == Type::Float && d.sometimes() ? d.pick({Type::Half, Type::Long, Type::Int, Type::Bool}) : d.type;
  for (int64_t count = d.pick({2, 1, 3, 11}); count > 0; count--) {
    const Shape part = is_stacked || !d.sometimes() ? shape : with_dim(shape, from_start(axis, shape), d.below(4));
    const bool is_blank = !is_stacked && !executorch::runtime::isComplexType(d.type) && d.sometimes(10);
    inputs.push_back(d.any(is_blank                                   ? Shape{0}
                           : count_of(part) == 0 && !is_float(d.type) ? shape
                                                                      : part,
                           count % 2 ? other : d.type));
  }
  return {list_of(Argument::kTensors, inputs), axis,
          unsized_output(d.type, shape.size() + is_stacked, inputs.size() * (count_of(shape) + 4096))};
}

Argument parts(Draw& d, const Shape& shape, size_t axis, const Shape& lengths) {
  std::vector<Argument> outputs;
  for (int64_t length : lengths)
    outputs.push_back(output(d.type, length < 0 ? without(shape, axis) : with_dim(shape, axis, length)));
  return list_of(Argument::kTensors, outputs);
}

template <int kAxes>
Arguments pad_edges(Draw& d) {
  const Shape shape = d.shape(kAxes + 1, kAxes + 2);
  Shape amounts;
  for (int index = 0; index < 2 * kAxes; index++) {
    const int64_t dim = shape[shape.size() - 1 - index / 2];
    amounts.push_back(d.sometimes() ? d.below(std::min<int64_t>(dim + 1, 3)) : dim > 2);
  }
  return {d.any(shape), amounts, out(d, shape.size())};
}

}  // namespace

void add_movement_cases(CaseList& list) {
  add(list, Cases("alias_copy.out detach_copy.out lift_fresh_copy.out t_copy.out").of_rank(0, 3),
      [](Draw& d, const Shape& shape) -> Arguments { return {d.any(shape), d.out(shape)}; });
  add(list, Cases("clone.out"),
      [](Draw& d, const Shape& shape) -> Arguments { return {d.any(shape), d.or_none(d.below(3)), d.out(shape)}; });
  add(list, Cases("_to_copy.out"), [](Draw& d, const Shape& shape) -> Arguments {
    return {castable(d, shape), d.sometimes(10), d.or_none(0), d.out(shape.size(), cast_type(d))};
  });
  add(list, Cases("dim_order_ops::_to_dim_order_copy.out"), [](Draw& d, const Shape& shape) -> Arguments {
    return {castable(d, shape), d.sometimes(10), d.or_none(in_order(shape.size())), d.out(shape.size(), cast_type(d))};
  });
  add(list, Cases("dim_order_ops::_clone_dim_order.out"), [](Draw& d, const Shape& shape) -> Arguments {
    return {d.any(shape), d.sometimes(10), d.or_none(in_order(shape.size())), d.out(shape)};
  });
  add(list, Cases("copy.out"), [](Draw& d, const Shape& shape) -> Arguments {
    return {d.any(shape), d.within(d.part_of(shape), d.mostly(d.type), 0, 100), d.sometimes(10), d.out(shape)};
  });
  add(list, Cases("copy_"), [](Draw& d, const Shape& shape) -> Arguments {
    return {in_place(d.any(shape)), d.within(d.part_of(shape), d.mostly(d.type), 0, 100), d.sometimes(10)};
  });
  add(list, Cases("view_copy.out"), [](Draw& d, const Shape& shape) -> Arguments {
    Shape dims(shape.rbegin(), shape.rend());
    if (shape.size() > 0 && count_of(shape) > 0 && d.sometimes(2)) dims[d.below(shape.size())] = d.pick({-1, -1, 2});
    if (d.sometimes()) dims.push_back(1);
    return {d.any(shape), dims, out(d, dims.size())};
  });
  add(list, Cases("view_as_real_copy.out").of_rank(1, 4).usually(Type::ComplexFloat),
      [](Draw& d, const Shape& shape) -> Arguments {
        return {d.any(shape), d.out(shape.size() + 1, d.type == Type::ComplexDouble ? Type::Double : Type::Float)};
      });
  add(list, Cases("unsqueeze_copy.out").of_rank(0, 4), [](Draw& d, const Shape& shape) -> Arguments {
    return {d.any(shape), d.any_axis(Shape(shape.size() + 1)), out(d, shape.size() + 1)};
  });
  add(list, Cases("squeeze_copy.dim_out").of_rank(1, 5), [](Draw& d, const Shape& shape) -> Arguments {
    const int64_t axis = d.axis(shape);
    return {d.any(shape), axis, out(d, shape.size() - (shape[from_start(axis, shape)] == 1))};
  });
  add(list, Cases("squeeze_copy.dims_out"), [](Draw& d, const Shape& shape) -> Arguments {
    const Shape axes = d.axes(shape);
    size_t left = shape.size();
    for (int64_t axis : axes) left -= shape[from_start(axis, shape)] == 1;
    return {d.any(shape), axes, out(d, left)};
  });
  add(list, Cases("permute_copy.out"), [](Draw& d, const Shape& shape) -> Arguments {
    Shape axes = in_order(shape.size());
    for (size_t axis = 1; axis < shape.size(); axis++) std::swap(axes[axis], axes[d.below(axis + 1)]);
    if (shape.size() > 0 && d.sometimes()) axes[0] = d.sometimes() ? 0 : axes[0] - shape.size();
    return {d.any(shape), axes, d.out(shape)};
  });
  add(list, Cases("transpose_copy.int_out"), [](Draw& d, const Shape& shape) -> Arguments {
    return {d.any(shape), d.below(shape.size()), d.any_axis(shape), d.out(shape)};
  });
  add(list, Cases("pixel_shuffle.out").of_rank(3, 5), [](Draw& d, const Shape& shape) -> Arguments {
    const int64_t factor = d.pick({2, 1, 3});
    return {d.any(with_dim(shape, shape.size() - 3, (shape[shape.size() - 3] + 3) / 4 * factor * factor)), factor,
            d.out(shape)};
  });
  add(list, Cases("pixel_unshuffle.out").of_rank(3, 5),
      [](Draw& d, const Shape& shape) -> Arguments { return {d.any(shape), d.pick({2, 1, 3}), d.out(shape)}; });
  add(list, Cases("slice_copy.Tensor_out").of_rank(1, 5), [](Draw& d, const Shape& shape) -> Arguments {
    const int64_t dim = shape.back();
    const bool is_odd = d.sometimes(2);
    return {d.any(shape),
            d.any_axis(shape),
            is_odd ? bound_in(d, dim) : 1,
            is_odd ? bound_in(d, dim) : dim,
            d.pick({1, 1, 2, 3, 0}),
            d.out(shape)};
  });
  add(list, Cases("narrow_copy.out").of_rank(1, 5), [](Draw& d, const Shape& shape) -> Arguments {
    return {d.any(shape), d.any_axis(shape), d.pick({1, 0, -1, -2}), shape.back() / 2, d.out(shape)};
  });
  add(list, Cases("select_copy.int_out").of_rank(1, 5), [](Draw& d, const Shape& shape) -> Arguments {
    const size_t axis = d.below(shape.size());
    return {d.any(shape), int64_t(axis), index_in(d, shape[axis]), out(d, shape.size() - 1)};
  });
  add(list, Cases("diagonal_copy.out").of_rank(2, 5), [](Draw& d, const Shape& shape) -> Arguments {
    return {d.any(shape), d.pick({0, 1, -1, 2, -3}), d.below(shape.size()), d.any_axis(shape),
            out(d, shape.size() - 1)};
  });
  add(list, Cases("expand_copy.out"), [](Draw& d, const Shape& shape) -> Arguments {
    const Shape part = shape.size() == 0 ? shape : d.part_of(with_dim(shape, 0, 1));
    Shape dims = shape;
    if (!part.empty() && d.sometimes()) dims.back() = d.pick({-1, -1, 2});
    return {d.any(part), dims, d.sometimes(20), unsized_output(d.type, shape.size(), 2 * count_of(shape) + 1024)};
  });
  add(list, Cases("repeat.out").of_rank(0, 4), [](Draw& d, const Shape& shape) -> Arguments {
    Shape counts(shape.size() + d.sometimes(), 1);
    for (int64_t& count : counts) count = d.sometimes(30) ? 0 : d.between(1, 2);
    if (!counts.empty()) counts[0] = d.pick({2, 3, 1});
    return {d.any(shape), counts, out(d, counts.size())};
  });
  add(list, Cases("upsample_nearest2d.vec_out").of_rank(4, 4), [](Draw& d, const Shape& shape) -> Arguments {
    const int64_t tall = d.pick({2, 1, 3, 4}), wide = d.pick({2, 1, 4});
    if (d.sometimes(2)) return {d.any(shape), Shape{tall * shape[2], wide * shape[3]}, {}, out(d, 4)};
    return {d.any(shape), {}, doubles({double(tall), double(wide)}), out(d, 4)};
  });
  add(list, Cases("unfold_copy.out").of_rank(1, 4), [](Draw& d, const Shape& shape) -> Arguments {
    return {d.any(shape), int64_t(d.position(shape)), d.pick({2, 1, 3}), d.pick({2, 1}), out(d, shape.size() + 1)};
  });
  add(list, Cases("as_strided_copy.out").of_rank(1, 4), [](Draw& d, const Shape& shape) -> Arguments {
    const int64_t count = count_of(shape);
    return {d.any(shape), Shape{2, std::max<int64_t>(count / 4, 1)}, Shape{d.pick({1, 0, 3}), d.pick({2, 1, 0})},
            d.or_none(d.below(3)), out(d, 2)};
  });
  add(list, Cases("full.out"), [](Draw& d, const Shape& shape) -> Arguments {
    return {shape, value(d), unsized_output(d.type, shape.size(), count_of(shape))};
  });
  add(list, Cases("zeros.out ones.out"), [](Draw& d, const Shape& shape) -> Arguments {
    return {shape, unsized_output(d.type, shape.size(), count_of(shape))};
  });
  add(list, Cases("full_like.out"), [](Draw& d, const Shape& shape) -> Arguments {
    return {d.any(shape), value(d), d.or_none(d.below(3)), d.out(shape)};
  });
  add(list, Cases("scalar_tensor.out"), [](Draw& d) -> Arguments { return {value(d), out(d, 0)}; });
  add(list, Cases("fill.Scalar_out"),
      [](Draw& d, const Shape& shape) -> Arguments { return {d.any(shape), value(d), d.out(shape)}; });
  add(list, Cases("fill.Tensor_out"), [](Draw& d, const Shape& shape) -> Arguments {
    return {d.any(shape), d.within({}, d.type, 0, 9), d.out(shape)};
  });
  add(list, Cases("arange.out").of_rank(1, 1).usually(Type::Long), [](Draw& d, const Shape& shape) -> Arguments {
    return {d.sometimes() ? Argument(shape[0] + 0.5) : shape[0], out(d, 1)};
  });
  add(list, Cases("arange.start_out").of_rank(1, 1).within(1).usually(Type::Long),
      [](Draw& d, const Shape& shape) -> Arguments {
        if (d.sometimes()) return {shape[0] + 1, 1, d.pick<Argument>({-1, -2, -0.3, 1}), out(d, 1)};
        return {d.pick<Argument>({1, 0.5}), shape[0] + 1, d.pick<Argument>({1, 3, 0.3}), out(d, 1)};
      });
  add(list, Cases("cat.out"), [](Draw& d) { return join(d, false); });
  add(list, Cases("stack.out"), [](Draw& d) { return join(d, true); });
  add(list, Cases("split_copy.Tensor_out").of_rank(1, 5), [](Draw& d, const Shape& shape) -> Arguments {
    const size_t axis = d.position(shape);
    const int64_t size = std::max<int64_t>(shape[axis] / 2, 1) + d.below(2);
    Shape lengths(shape[axis] / size, size);
    if (shape[axis] % size != 0 || lengths.empty()) lengths.push_back(shape[axis] % size);
    return {d.any(shape), size, int64_t(axis - d.sometimes() * shape.size()), parts(d, shape, axis, lengths)};
  });
  add(list, Cases("split_with_sizes_copy.out").of_rank(1, 5), [](Draw& d, const Shape& shape) -> Arguments {
    const size_t axis = d.position(shape);
    const int64_t first = shape[axis] / d.pick({2, 3, 1});
    const Shape lengths{first, shape[axis] - first + d.sometimes(15)};
    return {d.any(shape), lengths, int64_t(axis - d.sometimes() * shape.size()), parts(d, shape, axis, lengths)};
  });
  add(list, Cases("unbind_copy.int_out").of_rank(1, 5), [](Draw& d, const Shape& shape) -> Arguments {
    const size_t axis = d.below(shape.size());
    return {d.any(shape), int64_t(axis), parts(d, shape, axis, Shape(std::max<int64_t>(shape[axis], 1), -1))};
  });
  add(list, Cases("slice_scatter.out").of_rank(1, 5), [](Draw& d, const Shape& shape) -> Arguments {
    const size_t axis = d.position(shape);
    const int64_t start = d.pick({1, 0}), step = d.between(1, 3);
    const int64_t length = std::max<int64_t>(shape[axis] - start + step - 1, 0) / step + d.sometimes(15);
    return {d.any(shape), d.any(with_dim(shape, axis, length)), int64_t(axis), start, d.or_none(INT64_MAX), step,
            d.out(shape)};
  });
  add(list, Cases("select_scatter.out").of_rank(1, 5), [](Draw& d, const Shape& shape) -> Arguments {
    const size_t axis = d.below(shape.size());
    return {d.any(shape), d.any(without(shape, axis)), int64_t(axis), index_in(d, shape[axis]), d.out(shape)};
  });
  add(list, Cases("roll.out").of_rank(1, 5), [](Draw& d, const Shape& shape) -> Arguments {
    Shape axes = d.axes(shape), shifts;
    if (d.sometimes(5)) axes.push_back(axes[0]);
    while (shifts.size() < axes.size()) shifts.push_back(d.pick({1, -1, 0, 7, -12}));
    return {d.any(shape), shifts, axes, d.out(shape)};
  });
  add(list, Cases("tril.out").of_rank(2, 5), [](Draw& d, const Shape& shape) -> Arguments {
    return {d.any(shape), d.pick({0, 1, -1, 3, -40, 40, -1000}), d.out(shape)};
  });
  add(list, Cases("constant_pad_nd.out").of_rank(1, 5), [](Draw& d, const Shape& shape) -> Arguments {
    Shape amounts(2 * d.between(1, std::min<size_t>(shape.size(), 2)));
    for (int64_t& amount : amounts) amount = d.pick({1, 0, 2, -1, -2});
    return {d.any(shape), amounts, value(d), d.out(shape)};
  });
  add(list, Cases("reflection_pad1d.out replication_pad1d.out"), pad_edges<1>);
  add(list, Cases("reflection_pad2d.out replication_pad2d.out"), pad_edges<2>);
  add(list, Cases("reflection_pad3d.out replication_pad3d.out"), pad_edges<3>);
}
