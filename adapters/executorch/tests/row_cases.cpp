// Reductions, norms and quantization.

#include <algorithm>

#include "cases.hpp"

namespace {

size_t reduced_rank(const Shape& shape, const Argument& axes, bool keeps_dims) {
  return keeps_dims ? shape.size() : axes.ints.empty() || shape.empty() ? 0 : shape.size() - axes.ints.size();
}

Argument some_axes(Draw& d, const Shape& shape) { return d.sometimes(8) ? Shape() : d.axes(shape); }
Type total_type(Draw& d) { return d.mostly(executorch::runtime::isIntegralType(d.type, true) ? Type::Long : d.type); }

// Without elements, several stock kernels abort.
Argument not_empty(Draw& d, Shape shape) {
  for (int64_t& dim : shape) dim = std::max<int64_t>(dim, 1);
  return d.any(shape);
}

// Few enough terms that are not 0 for a sum to be exact, even in bf16.
Argument terms(Draw& d, const Shape& shape) {
  Argument x = d.small(shape);
  if (d.type == Type::Half || d.type == Type::BFloat16) {
    for (size_t index = 0; index < x.values.size(); index++) x.values[index] *= index % (x.values.size() / 32 + 1) == 0;
  }
  return x;
}

Argument factors(Draw& d, const Shape& shape) {
  Argument x = d.within(shape, d.type, 1, 1);
  for (size_t index = 0; index < x.values.size(); index += x.values.size() / 5 + 1) x.values[index] = d.pick({1, 2, 3});
  return x;
}

// A stock kernel that adds in fp16 or bf16 stops growing, so there the rows are short.
Shape short_rows(Draw& d, Shape shape) {
  if (d.type != Type::Half && d.type != Type::BFloat16) return shape;
  for (int64_t& dim : shape) dim = count_of(shape) > 24 ? std::min<int64_t>(dim, 2) : dim;
  return shape;
}

// x, axes, `attributes`, keepdim, and `outputs` of `type`.
Arguments over_axes(Draw& d, const Argument& x, const Argument& axes, std::vector<Argument> attributes, Type type,
                    int outputs = 1) {
  const bool keeps_dims = d.sometimes(2);
  Arguments arguments{x, axes};
  arguments.insert(arguments.end(), attributes.begin(), attributes.end());
  arguments.push_back(keeps_dims);
  while (outputs-- > 0) arguments.push_back(d.out(reduced_rank(x.ints, axes, keeps_dims), type));
  return arguments;
}

Arguments with_datatype(Draw& d, Arguments arguments) {
  arguments.insert(arguments.end() - 1, d.sometimes(2) ? Argument(arguments.back().type) : Argument());
  if (!is_float(arguments[0].type) && arguments.back().type != Type::Long) arguments.end()[-2] = arguments.back().type;
  return arguments;
}

Argument correction(Draw& d) { return d.or_none(d.pick<Argument>({1, 0, 2, 0.5})); }
Argument parameter(Draw& d, const Shape& shape) { return d.or_none(d.small(shape)); }

// No row is constant, where the stock kernels' variance is all rounding.
Argument spread_out(Draw& d, const Shape& shape) {
  Argument x = d.small(shape);
  for (size_t index = 0; index < x.values.size(); index++) x.values[index] = x.values[index] / 8 + index * 3 % 7 - 3;
  return x;
}

enum Granularity { kNumbers, kTensor, kChannel, kToken };

// Only arguments that the stock kernels take, since they abort on any other.
template <Granularity kGranularity, bool kIsQuantizing>
Arguments quantization(Draw& d) {
  Shape shape = d.shape(1, 4);
  for (int64_t& dim : shape) dim = std::max<int64_t>(dim, 1);
  const Type real = d.type == Type::Half || d.type == Type::Double ? d.type : Type::Float;
  const Type quantized = d.pick({Type::Char, Type::Byte, Type::Short, Type::UInt16, Type::Int});
  const bool is_signed = quantized != Type::Byte && quantized != Type::UInt16;
  const int64_t least = is_signed ? d.pick({-128, -127, -8}) : 0, greatest = d.pick({127, 7});
  const size_t axis = d.below(shape.size());
  const Shape params = kGranularity == kChannel ? Shape{shape[axis]}
                       : kGranularity == kToken ? Shape{count_of(shape) / shape.back(), 1}
                                                : Shape{1};
  Argument scale = d.within(params, Type::Double, 0.25, 2), zero_point = d.within(params, Type::Long, 0, 7);
  if (!d.sometimes()) {
    for (double& value : scale.values) value /= 19;
  }
  if (kGranularity == kNumbers) scale = scale.values[0], zero_point = static_cast<int64_t>(zero_point.values[0]);
  if (kGranularity == kChannel && !kIsQuantizing) zero_point = d.or_none(zero_point);

  Arguments arguments{kIsQuantizing ? d.sometimes() ? d.any(shape, real) : d.within(shape, real, -20, 20)
                                    : d.within(shape, quantized, -100, 100),
                      scale, zero_point};
  if (kGranularity == kChannel) arguments.push_back(static_cast<int64_t>(axis));
  arguments.insert(arguments.end(), {least, greatest, quantized});
  if (!kIsQuantizing) arguments.push_back(real == Type::Float && kGranularity != kToken ? d.or_none(real) : real);
  arguments.push_back(d.out(shape.size(), kIsQuantizing ? quantized : real));
  return arguments;
}

}  // namespace

void add_row_cases(CaseList& list) {
  add(list, Cases("sum.IntList_out mean.out").within(2), [](Draw& d, const Shape& shape) -> Arguments {
    return with_datatype(d, over_axes(d, terms(d, shape), d.or_none(some_axes(d, shape)), {}, total_type(d)));
  });
  add(list, Cases("mean.dtype_out").within(2), [](Draw& d, const Shape& shape) -> Arguments {
    return with_datatype(d, {terms(d, shape), d.out(0, total_type(d))});
  });
  add(list, Cases("prod.out").within(8), [](Draw& d, const Shape& shape) -> Arguments {
    return with_datatype(d, {factors(d, shape), d.out(0, total_type(d))});
  });
  add(list, Cases("prod.int_out").within(8), [](Draw& d, const Shape& shape) -> Arguments {
    return with_datatype(d, over_axes(d, factors(d, shape), d.any_axis(shape), {}, total_type(d)));
  });
  add(list, Cases("amax.out amin.out"), [](Draw& d, const Shape& shape) -> Arguments {
    return over_axes(d, not_empty(d, shape), some_axes(d, shape), {}, d.mostly(d.type));
  });
  add(list, Cases("max.unary_out min.unary_out"), [](Draw& d, const Shape& shape) -> Arguments {
    return {not_empty(d, shape), d.out(0, d.type)};
  });
  add(list, Cases("max.dim_max min.dim_min"), [](Draw& d, const Shape& shape) -> Arguments {
    Arguments arguments = over_axes(d, not_empty(d, shape), d.any_axis(shape), {}, d.type, 2);
    arguments.back().type = d.mostly(Type::Long);
    return arguments;
  });
  add(list, Cases("argmax.out argmin.out"), [](Draw& d, const Shape& shape) -> Arguments {
    return over_axes(d, not_empty(d, shape), d.or_none(d.any_axis(shape)), {}, d.mostly(Type::Long));
  });
  add(list, Cases("any.all_out").usually(Type::Bool), [](Draw& d, const Shape& shape) -> Arguments {
    return {d.within(shape, d.type, 0, d.below(2)), d.out(0, d.mostly(Type::Bool))};
  });
  add(list, Cases("any.out").usually(Type::Bool), [](Draw& d, const Shape& shape) -> Arguments {
    return over_axes(d, d.within(shape, d.type, 0, d.below(2)), d.any_axis(shape), {},
                     d.pick({Type::Bool, Type::Byte}));
  });
  add(list, Cases("any.dims_out").usually(Type::Bool), [](Draw& d, const Shape& shape) -> Arguments {
    return over_axes(d, d.within(shape, d.type, 0, d.below(2)), d.or_none(some_axes(d, shape)), {},
                     d.mostly(Type::Bool));
  });
  add(list, Cases("var.out").within(32), [](Draw& d, const Shape& shape) -> Arguments {
    return over_axes(d, d.small(short_rows(d, shape)), d.or_none(some_axes(d, shape)), {!d.sometimes(2)},
                     d.mostly(d.type));
  });
  add(list, Cases("var.correction_out").within(32), [](Draw& d, const Shape& shape) -> Arguments {
    return over_axes(d, d.small(short_rows(d, shape)), d.or_none(some_axes(d, shape)), {correction(d)},
                     d.mostly(d.type));
  });
  add(list, Cases("var_mean.correction_out").within(32), [](Draw& d, const Shape& shape) -> Arguments {
    return over_axes(d, d.small(short_rows(d, shape)), d.or_none(some_axes(d, shape)), {correction(d)}, d.type, 2);
  });
  add(list, Cases("_adaptive_avg_pool2d.out").of_rank(3, 4).within(2), [](Draw& d, const Shape& shape) -> Arguments {
    return {terms(d, shape), Shape{d.between(1, 2), d.between(1, 3)}, d.out(shape)};
  });
  add(list, Cases("avg_pool2d.out").of_rank(3, 4).within(2), [](Draw& d, const Shape& shape) -> Arguments {
    const Shape window = d.pick<Shape>({{2, 2}, {1, 3}, {2}, {3}});
    return {terms(d, shape), window,         d.pick<Shape>({{}, {1, 2}, {1}, {3}}), Shape{d.sometimes(6), 0},
            d.sometimes(2),  !d.sometimes(), d.sometimes(6) ? 3 : Argument(),       d.out(shape)};
  });
  add(list, Cases("cumsum.out").within(2), [](Draw& d, const Shape& shape) -> Arguments {
    const Type type = d.type == Type::UInt16 ? d.type : total_type(d);
    return with_datatype(d, {terms(d, shape), d.any_axis(shape), d.out(shape.size(), type)});
  });
  add(list, Cases("_softmax.out _log_softmax.out").within(16), [](Draw& d, const Shape& shape) -> Arguments {
    return {not_empty(d, shape), d.any_axis(shape), d.sometimes(15), d.out(shape)};
  });
  // No two in a row are equal, since the stock kernel leaves their order open.
  add(list, Cases("topk.values").of_rank(1, 5), [](Draw& d, const Shape& shape) -> Arguments {
    Argument x = d.small(shape);
    const size_t axis = d.position(shape);
    const int64_t inner = count_of(Shape(shape.begin() + axis + 1, shape.end())), dim = shape[axis];
    for (size_t index = 0; index < x.values.size() && count_of(shape) != 0; index++) {
      x.values[index] =
          dim > 101 ? index * 7919 % 16411 : (index / inner % dim * 37 + index % inner + index / inner / dim) % 101;
    }
    return {x,
            d.sometimes() ? d.below(dim + 2) : std::min<int64_t>(dim / 2, 50),
            int64_t(axis - d.sometimes() * shape.size()),
            !d.sometimes(2),
            true,
            d.out(shape),
            d.out(shape.size(), d.mostly(Type::Long))};
  });
  add(list, Cases("native_layer_norm.out").of_rank(1, 5).within(64), [](Draw& d, const Shape& shape) -> Arguments {
    const Shape rows = short_rows(d, shape);
    Shape last(rows.begin() + d.position(shape), rows.end());
    last[0] += d.sometimes(20);
    return {spread_out(d, rows),
            last,
            parameter(d, last),
            parameter(d, last),
            0.125,
            d.out(shape),
            d.out(shape.size(), d.type),
            d.out(shape.size(), d.type)};
  });
  add(list, Cases("native_group_norm.out").of_rank(2, 5).within(64), [](Draw& d, const Shape& shape) -> Arguments {
    const Shape rows = short_rows(d, shape);
    const Shape channels{rows[1]};
    return {spread_out(d, rows),
            parameter(d, channels),
            parameter(d, channels),
            rows[0],
            rows[1],
            count_of(Shape(rows.begin() + 2, rows.end())),
            d.pick<int64_t>({2, 1, std::max<int64_t>(rows[1], 1)}),
            0.125,
            d.out(shape),
            d.out(2, d.type),
            d.out(2, d.type)};
  });
  add(list, Cases("_native_batch_norm_legit.no_stats_out").of_rank(3, 5).within(64),
      [](Draw& d, const Shape& shape) -> Arguments {
        const Shape rows = short_rows(d, shape);
        const Shape channels{rows[1]};
        return {spread_out(d, rows), parameter(d, channels), parameter(d, channels), true, 0.1, 0.125,
                d.out(shape),        d.out(1, d.type),       d.out(1, d.type)};
      });
  add(list, Cases("quantized_decomposed::quantize_per_tensor.out"), quantization<kNumbers, true>);
  add(list, Cases("quantized_decomposed::quantize_per_tensor.Tensor_out"), quantization<kTensor, true>);
  add(list, Cases("quantized_decomposed::quantize_per_channel.out"), quantization<kChannel, true>);
  add(list, Cases("quantized_decomposed::quantize_per_token.out"), quantization<kToken, true>);
  add(list, Cases("quantized_decomposed::dequantize_per_tensor.out"), quantization<kNumbers, false>);
  // With int32 levels we keep all of an fp64 scale, which the stock kernels round to fp32.
  const auto wide = [](const char* name) { return Cases(name).within(2).only_for(Type::Int); };
  add(list, wide("quantized_decomposed::dequantize_per_tensor.Tensor_out"), quantization<kTensor, false>);
  add(list, wide("quantized_decomposed::dequantize_per_channel.out"), quantization<kChannel, false>);
  add(list, wide("quantized_decomposed::dequantize_per_token.out"), quantization<kToken, false>);
}
