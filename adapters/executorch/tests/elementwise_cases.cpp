// The cases avoid the deliberate differences, which behaviour.cpp tests one by one.

#include "cases.hpp"

namespace {

// Arguments in braces are drawn in order, so an output can be sized from the inputs before it.
Arguments unary(Draw& d, Type result) {
  const Shape shape = d.shape();
  return {d.any(shape), d.out(shape.size(), d.mostly(result))};
}

// Two operands that broadcast, or now and then do not, and an output of the promoted datatype.
Arguments pair(Draw& d, double least, double greatest) {
  Shape shape = d.shape();
  // The stock mul refuses a lone complex number.
  if (executorch::runtime::isComplexType(d.type) && count_of(shape) == 1) shape.push_back(2);
  Shape first = d.part_of(shape), second = d.part_of(shape);
  if (!second.empty() && d.sometimes(30) && !executorch::runtime::isComplexType(d.type)) second.back() += 2;
  const Type other = d.mostly(d.type);
  return {d.any(first), greatest > least ? d.within(second, other, least, greatest) : d.any(second, other),
          unsized_output(d.mostly(promote(d.type, other)), std::max(first.size(), second.size()),
                         3 * count_of(shape) + 4096)};
}

Arguments pair(Draw& d) { return pair(d, 0, 0); }

Arguments with_scalar(Draw& d, const Argument& scalar) {
  const Shape shape = d.shape();
  return {d.any(shape), scalar, d.out(shape.size(), d.mostly(promote(d.type, scalar)))};
}

Arguments into(Arguments arguments, Type result) {
  arguments.back().type = result;
  return arguments;
}

Arguments into_float(Arguments arguments) { return into(arguments, float_of(arguments.back().type)); }

Arguments with(Arguments arguments, const Argument& attribute) {
  arguments.insert(arguments.end() - 1, attribute);
  return arguments;
}

Argument alpha(Draw& d) { return d.sometimes() ? d.scalar() : Argument(1); }
Argument divisor(Draw& d) {
  return is_float(d.type) != d.sometimes(4) ? Argument(d.pick({2.5, -0.5})) : d.pick({3, 1, 7});
}

// Without infinities, on which the stock kernels' floor division is not PyTorch's. `signs` allows negative ones.
Arguments division(Draw& d, bool is_scalar, bool signs) {
  Arguments arguments = is_scalar ? with_scalar(d, divisor(d)) : pair(d, 1, 9);
  if (!is_scalar && signs && arguments[1].type != Type::Byte && d.sometimes()) {
    for (double& value : arguments[1].values) value = -value;
  }
  if (arguments[1].type == Type::Bool) arguments[1].values = {1};
  arguments[0] = d.within(arguments[0].ints, d.type, signs ? -30 : 0, 30);
  if (!is_scalar && is_float(d.type) && !arguments[1].values.empty() && d.sometimes()) arguments[1].values[0] = 0;
  return arguments;
}

Arguments by_mode(Draw& d, bool is_scalar) {
  const Arguments arguments = division(d, is_scalar, true);
  const Argument mode = d.or_none(d.pick({"floor", "trunc"}));
  return with(mode.kind == Argument::kNone ? into_float(arguments) : arguments, mode);
}

// Small, since the stock kernels raise integers in floating point.
Arguments powers(Draw& d, Arguments arguments) {
  for (Argument& argument : arguments) {
    if (argument.kind == Argument::kTensor && !argument.is_output)
      argument = d.within(argument.ints, argument.type, 0, 3);
  }
  return arguments;
}

Argument bound(Draw& d) { return d.sometimes(10) ? d.pick<Argument>({-1, 300, 1e6, double{NAN}}) : d.scalar(); }

}  // namespace

void add_elementwise_cases(CaseList& list) {
  add(list, Cases("abs.out ceil.out floor.out neg.out relu.out round.out trunc.out"),
      [](Draw& d) { return unary(d, d.type); });
  add(list, Cases("sign.out"), [](Draw& d) -> Arguments {
    const Shape shape = d.shape();
    return {d.small(shape), d.out(shape)};
  });
  add(list, Cases("bitwise_not.out").usually(Type::Int), [](Draw& d) { return unary(d, d.type); });
  add(list,
      Cases("cos.out erf.out exp.out expm1.out log.out log1p.out reciprocal.out rsqrt.out sigmoid.out sin.out sqrt.out "
            "tanh.out")
          .within(4),
      [](Draw& d) { return unary(d, float_of(d.type)); });
  add(list, Cases("isinf.out isnan.out logical_not.out"), [](Draw& d) { return unary(d, Type::Bool); });
  add(list, Cases("clamp.out"),
      [](Draw& d) { return with(with(unary(d, d.type), d.or_none(bound(d))), d.or_none(bound(d))); });
  add(list, Cases("hardtanh.out"), [](Draw& d) { return with(with(unary(d, d.type), bound(d)), bound(d)); });
  add(list, Cases("clamp.Tensor_out"), [](Draw& d) -> Arguments {
    const Shape shape = d.shape();
    return {d.any(shape), d.or_none(d.any(d.part_of(shape), d.mostly(d.type))), d.or_none(d.any(d.part_of(shape))),
            d.out(shape)};
  });
  add(list, Cases("elu.out").within(4),
      [](Draw& d) { return with(with(with(unary(d, d.type), d.scalar()), alpha(d)), alpha(d)); });
  add(list, Cases("gelu.out").within(4), [](Draw& d) -> Arguments {
    const Shape shape = d.shape();
    return {d.small(shape), d.pick({"none", "tanh", "none", "tanh", "other"}), d.out(shape)};
  });
  add(list, Cases("glu.out").within(4), [](Draw& d) -> Arguments {
    const Shape shape = d.shape(1);
    return {d.small(shape), d.any_axis(shape), d.out(shape)};
  });
  add(list, Cases("leaky_relu.out").within(1),
      [](Draw& d) { return with(unary(d, d.type), d.pick<Argument>({0.01, 2})); });
  add(list, Cases("add.out sub.out").within(16), [](Draw& d) {
    const Arguments arguments = pair(d);
    return with(arguments, count_of(arguments[0].ints) == 1 ? 1 : alpha(d));
  });
  add(list, Cases("add.Scalar_out sub.Scalar_out rsub.Scalar_out").within(8),
      [](Draw& d) { return with(with_scalar(d, d.scalar()), alpha(d)); });
  add(list, Cases("mul.out").within(8), [](Draw& d) { return pair(d); });
  add(list, Cases("maximum.out minimum.out"), [](Draw& d) { return pair(d); });
  add(list, Cases("mul.Scalar_out"), [](Draw& d) { return with_scalar(d, d.scalar()); });
  add(list, Cases("div.out atan2.out").within(4), [](Draw& d) { return into_float(pair(d)); });
  add(list, Cases("div.Scalar_out").within(2), [](Draw& d) { return into_float(with_scalar(d, d.scalar())); });
  add(list, Cases("div.out_mode").within(2), [](Draw& d) { return by_mode(d, false); });
  add(list, Cases("div.Scalar_mode_out").within(2), [](Draw& d) { return by_mode(d, true); });
  add(list, Cases("floor_divide.out fmod.Tensor_out"), [](Draw& d) { return division(d, false, true); });
  add(list, Cases("fmod.Scalar_out"), [](Draw& d) { return division(d, true, true); });
  add(list, Cases("remainder.Tensor_out"), [](Draw& d) { return division(d, false, is_float(d.type)); });
  add(list, Cases("remainder.Scalar_out"), [](Draw& d) { return division(d, true, is_float(d.type)); });
  add(list, Cases("pow.Tensor_Tensor_out").within(4), [](Draw& d) { return powers(d, pair(d)); });
  add(list, Cases("pow.Tensor_Scalar_out").within(4),
      [](Draw& d) { return powers(d, with_scalar(d, d.pick<Argument>({2, 3, 0.5, 2.0, 1.5, 0, -0.5}))); });
  add(list, Cases("pow.Scalar_out").within(4), [](Draw& d) {
    Arguments arguments = powers(d, with_scalar(d, d.pick<Argument>({2, 3, 0.5, 10.0})));
    std::swap(arguments[0], arguments[1]);
    return arguments;
  });
  add(list, Cases("bitwise_and.Tensor_out bitwise_or.Tensor_out bitwise_xor.Tensor_out").usually(Type::Int),
      [](Draw& d) { return pair(d); });
  add(list, Cases("bitwise_and.Scalar_out bitwise_or.Scalar_out bitwise_xor.Scalar_out").usually(Type::Int),
      [](Draw& d) { return with_scalar(d, d.scalar()); });
  add(list, Cases("bitwise_left_shift.Tensor_out bitwise_right_shift.Tensor_out").usually(Type::Int),
      [](Draw& d) { return pair(d, 0, 7); });
  add(list, Cases("bitwise_left_shift.Tensor_Scalar_out bitwise_right_shift.Tensor_Scalar_out").usually(Type::Int),
      [](Draw& d) { return with_scalar(d, d.scalar()); });
  add(list, Cases("logical_and.out logical_or.out logical_xor.out").usually(Type::Bool),
      [](Draw& d) { return into(pair(d), d.mostly(Type::Bool)); });
  add(list, Cases("eq.Tensor_out ne.Tensor_out lt.Tensor_out le.Tensor_out gt.Tensor_out ge.Tensor_out"),
      [](Draw& d) { return into(pair(d), d.mostly(Type::Bool)); });
  add(list, Cases("eq.Scalar_out ne.Scalar_out lt.Scalar_out le.Scalar_out gt.Scalar_out ge.Scalar_out"),
      [](Draw& d) { return into(with_scalar(d, d.scalar()), d.mostly(Type::Bool)); });
  add(list, Cases("where.self_out"), [](Draw& d) {
    Arguments arguments = pair(d);
    const Shape widest = arguments[arguments[0].ints.size() < arguments[1].ints.size()].ints;
    arguments.insert(arguments.begin(), d.any(d.part_of(widest), d.sometimes(10) ? Type::Byte : Type::Bool));
    return arguments;
  });
  add(list, Cases("masked_fill.Scalar_out"), [](Draw& d) -> Arguments {
    const Shape shape = d.shape();
    const Argument value = is_float(d.type) && d.sometimes() ? Argument(-double{INFINITY}) : d.scalar();
    return {d.any(shape), d.any(d.part_of(shape), d.mostly(Type::Bool)), value, d.out(shape)};
  });
}
