#include "cases.hpp"

#include <algorithm>
#include <sstream>

namespace runtime = executorch::runtime;

Type Draw::mostly(Type usual) {
  // The stock kernels abort on uint16 beside another datatype.
  if (!sometimes(8) || runtime::isComplexType(type) || type == Type::UInt16) return usual;
  return pick({Type::Bool, Type::Byte, Type::Char, Type::Short, Type::Int, Type::Long, Type::Half, Type::BFloat16,
               Type::Float, Type::Double});
}

Shape Draw::shape(int64_t least_rank, int64_t greatest_rank) {
  const int64_t usual_rank = std::clamp<int64_t>(is_usual_ ? 2 : 4, least_rank, greatest_rank);
  Shape dims(sometimes(2) && count_ == 0 ? between(least_rank, greatest_rank) : usual_rank, 1);
  if (count_ == 0) {
    for (int64_t& dim : dims) dim = sometimes(60) ? 0 : between(1, 5);
    if (!dims.empty() && sometimes(6)) dims[below(dims.size())] = between(6, 70);
  }
  for (int64_t rest = count_, turn = 0; rest > 1 && !dims.empty(); rest /= 2)
    dims[dims.size() - 1 - turn++ % dims.size()] *= 2;
  return dims;
}

Shape Draw::part_of(Shape full) {
  // Some stock kernels read out of bounds where complex numbers broadcast.
  if (!sometimes(2) || runtime::isComplexType(type)) return full;
  for (int64_t& dim : full) dim = sometimes() ? 1 : dim;
  full.erase(full.begin(), full.begin() + (sometimes() ? below(full.size() + 1) : 0));
  return full;
}

int64_t Draw::axis(const Shape& shape) {
  const int64_t chosen = position(shape);
  return chosen - (sometimes(2) ? std::max<int64_t>(shape.size(), 1) : 0);
}

Shape Draw::axes(const Shape& shape) {
  Shape chosen;
  const int64_t rank = shape.size(), sure = position(shape);
  for (int64_t axis = 0; axis < rank; axis++) {
    if (axis == sure || sometimes()) chosen.push_back(axis - (sometimes(2) ? rank : 0));
  }
  std::shuffle(chosen.begin(), chosen.end(), random_);
  return chosen;
}

Argument Draw::generate(const Shape& shape, Type datatype, const std::function<double()>& next) {
  largest_ = std::max(largest_, count_of(shape));
  // A prime, so that the pattern of a large tensor does not line up with its rows.
  std::vector<double> values(std::min<int64_t>(2 * count_of(shape), 16411));
  for (double& value : values) value = datatype == Type::Bool ? std::fmod(std::fabs(std::trunc(next())), 2) : next();
  if (datatype == Type::Byte || datatype == Type::UInt16) {
    for (double& value : values) value = std::fabs(value);
  }
  return tensor(datatype, shape, values);
}

Argument Draw::any(const Shape& shape, Type datatype) {
  if (runtime::isIntegralType(datatype, true)) return within(shape, datatype, -100, 100);
  const bool has_specials = is_float(datatype) && sometimes();
  std::normal_distribution<double> normal(0, 2);
  return generate(shape, datatype, [&] {
    return has_specials && sometimes(5) ? pick<double>({NAN, INFINITY, -INFINITY, 0.0, -0.0, 1, 0.5, 2.5})
                                        : normal(random_);
  });
}

Argument Draw::within(const Shape& shape, Type datatype, double least, double greatest) {
  const double step = runtime::isIntegralType(datatype, true) ? 1 : 0.25;
  const auto choices = static_cast<uint32_t>(std::max(0.0, greatest - least) / step) + 1;
  return generate(shape, datatype, [&] { return least + step * (random_() % choices); });
}

Argument Draw::scalar() {
  if (sometimes(10)) return sometimes(2);
  if (is_float(type) != sometimes(4)) return pick({2.5, 0.0, 1.0, 0.5, -1.75, 3.0});
  return pick({3, 0, 1, 2, 7});
}

Argument Draw::out(size_t rank, Type datatype) {
  return unsized_output(datatype, rank, count_ == 0 ? 64 * largest_ + 1024 : 4 * std::max(largest_, count_) + 64);
}

void add(CaseList& list, Cases cases, Arguments (*draw)(Draw&)) {
  cases.alone = draw;
  std::istringstream names(cases.names);
  for (std::string name; names >> name;)
    list.emplace_back(name.find("::") == std::string::npos ? "aten::" + name : name, cases);
}

void add(CaseList& list, Cases cases, Arguments (*draw)(Draw&, const Shape&)) {
  cases.for_shape = draw;
  add(list, cases, cases.alone);
}

CaseList all_cases() {
  CaseList list;
  for (auto add_family :
       {add_elementwise_cases, add_movement_cases, add_indexing_cases, add_row_cases, add_attention_cases})
    add_family(list);
  return list;
}

Type promote(Type a, Type b) { return a == b ? a : runtime::promoteTypes(a, b); }

Type promote(Type a, const Argument& scalar) {
  if (scalar.kind == Argument::kDouble) return float_of(a);
  return a == Type::Bool && scalar.kind == Argument::kInt ? Type::Long : a;
}
