#include "cases.hpp"

namespace {

Argument indices_into(Draw& d, const Shape& shape, int64_t dim, Type type, bool may_be_negative = false) {
  Argument indices = d.within(shape, type, may_be_negative ? -dim : 0, dim - 1);
  if (!indices.values.empty() && d.sometimes(15)) indices.values[0] = d.pick({dim, -dim - 1});
  return indices;
}

Type index_type(Draw& d) { return d.pick({Type::Long, Type::Int}); }

// The list of `x[...]`, and the shape that it picks.
Argument index_list(Draw& d, const Shape& shape, Shape& picked) {
  const Shape common =
      d.sometimes() ? Shape{d.between(1, 2), d.between(1, 3)} : Shape{d.sometimes() ? d.between(1, 4) : shape[0]};
  const size_t sure = d.below(shape.size());
  std::vector<Argument> list;
  Shape chosen;
  for (size_t axis = 0; axis < shape.size(); axis++) {
    const bool is_chosen = axis == sure || d.sometimes(4);
    list.push_back(is_chosen
                       ? indices_into(d, axis == sure ? common : d.part_of(common), shape[axis], index_type(d), true)
                       : Argument());
    is_chosen ? chosen.push_back(axis) : picked.push_back(shape[axis]);
  }
  if (!d.sometimes()) list.resize(chosen.back() + 1);
  const bool are_adjacent = chosen.back() - chosen[0] + 1 == static_cast<int64_t>(chosen.size());
  picked.insert(picked.begin() + (are_adjacent ? chosen[0] : 0), common.begin(), common.end());
  return list_of(Argument::kOptionalTensors, list);
}

Shape no_larger(Draw& d, Shape shape) {
  for (int64_t& dim : shape) dim -= d.sometimes() ? d.below(dim) : 0;
  return shape;
}

Arguments scatter(Draw& d) {
  const Shape shape = d.shape(1), reach = no_larger(d, shape);
  const int64_t axis = d.axis(shape);
  return {d.small(shape), axis, indices_into(d, reach, shape[from_start(axis, shape)], Type::Long),
          d.small(d.sometimes() ? shape : reach), d.out(shape)};
}

}  // namespace

void add_indexing_cases(CaseList& list) {
  add(list, Cases("embedding.out").of_rank(2, 2), [](Draw& d, const Shape& shape) -> Arguments {
    const Shape tokens = d.sometimes(2) ? Shape(d.below(4), 2) : Shape{shape[0]};
    return {d.any(shape), indices_into(d, tokens, shape[0], index_type(d)),
            -1,           false,
            false,        d.out(tokens.size() + 1, d.type)};
  });
  add(list, Cases("index_select.out").of_rank(1, 5), [](Draw& d, const Shape& shape) -> Arguments {
    const size_t axis = d.below(shape.size());
    const Shape count(!d.sometimes(6), shape[axis] + d.below(2));
    return {d.any(shape), int64_t(axis - d.sometimes() * shape.size()),
            indices_into(d, count, shape[axis], index_type(d)), d.out(shape)};
  });
  add(list, Cases("index.Tensor_out").of_rank(1, 4), [](Draw& d, const Shape& shape) -> Arguments {
    Shape picked;
    const Argument indices = index_list(d, shape, picked);
    return {d.any(shape), indices, unsized_output(d.mostly(d.type), picked.size(), count_of(picked))};
  });
  add(list, Cases("index_put.out").of_rank(1, 4).within(4), [](Draw& d, const Shape& shape) -> Arguments {
    Shape picked;
    const Argument indices = index_list(d, shape, picked);
    return {d.small(shape), indices, d.small(d.part_of(picked)), d.sometimes(), d.out(shape)};
  });
  // The stock kernel takes only one row of indices, and values of the whole shape.
  add(list, Cases("index_put_").of_rank(1, 4).within(4), [](Draw& d, const Shape& shape) -> Arguments {
    const size_t axis = d.below(shape.size());
    const int64_t count = shape[axis] / 2 + 1;
    std::vector<Argument> indices(axis);
    indices.push_back(indices_into(d, {count}, shape[axis], index_type(d)));
    return {in_place(d.small(shape)), list_of(Argument::kOptionalTensors, indices),
            d.small(with_dim(shape, axis, count)), d.sometimes()};
  });
  add(list, Cases("gather.out").of_rank(1, 5), [](Draw& d, const Shape& shape) -> Arguments {
    const int64_t axis = d.axis(shape);
    return {d.any(shape), axis, indices_into(d, no_larger(d, shape), shape[from_start(axis, shape)], Type::Long), false,
            d.out(shape)};
  });
  add(list, Cases("scatter.src_out scatter_add.out").within(4), scatter);
  add(list, Cases("scatter.value_out"), [](Draw& d) {
    Arguments arguments = scatter(d);
    arguments[3] = d.scalar();
    return arguments;
  });
  add(list, Cases("flip.out"),
      [](Draw& d, const Shape& shape) -> Arguments { return {d.any(shape), d.axes(shape), d.out(shape)}; });
}
