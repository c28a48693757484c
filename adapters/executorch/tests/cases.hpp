// Generated arguments for every operator in the table, for the tests and the benchmark.

#pragma once

#include <executorch/runtime/core/exec_aten/util/scalar_type_util.h>

#include <optional>
#include <random>

#include "frame.hpp"

// The choices that make a case. With `count`, a tensor has that many elements. For the benchmark, every choice
// is the first, which is the usual one.
class Draw {
 public:
  Draw(uint32_t seed, Type datatype, int64_t count, bool is_usual)
      : type(datatype), count_(count), is_usual_(is_usual), random_(seed) {}

  const Type type;

  int64_t below(int64_t limit) { return is_usual_ || limit <= 0 ? 0 : random_() % limit; }
  int64_t between(int64_t least, int64_t greatest) { return least + below(greatest - least + 1); }
  bool sometimes(int64_t one_in = 3) { return below(one_in) == one_in - 1; }
  template <typename T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[below(choices.size())];
  }
  Argument or_none(const Argument& argument) { return sometimes() ? Argument() : argument; }

  // Mostly `usual`, and now and then any real datatype.
  Type mostly(Type usual);
  Shape shape(int64_t least_rank = 0, int64_t greatest_rank = 5);
  // One that broadcasts to `full`.
  Shape part_of(Shape full);
  // The last is the usual one. Half are negative.
  int64_t axis(const Shape& shape);
  // The same, but never negative.
  size_t position(const Shape& shape) { return shape.empty() ? 0 : shape.size() - 1 - below(shape.size()); }
  // Now and then out of range.
  int64_t any_axis(const Shape& shape) { return sometimes(20) ? pick({-7, 6}) : axis(shape); }
  // Distinct, and at least one if there is any.
  Shape axes(const Shape& shape);

  // Floats with all their bits, and a few that are NaN, infinite or zero.
  Argument any(const Shape& shape, Type datatype);
  Argument any(const Shape& shape) { return any(shape, type); }
  // Multiples of 1/4 or of 1, as the datatype allows, so that short sums are exact in any order.
  Argument within(const Shape& shape, Type datatype, double least, double greatest);
  Argument small(const Shape& shape) { return within(shape, type, -4, 4); }
  // A number that every datatype but bool holds exactly, of the kind of `type` or of another.
  Argument scalar();
  Argument out(size_t rank, Type datatype);
  Argument out(const Shape& like) { return out(like.size(), mostly(type)); }

 private:
  Argument generate(const Shape& shape, Type datatype, const std::function<double()>& next);

  const int64_t count_;
  const bool is_usual_;
  std::mt19937 random_;
  int64_t largest_ = 1;
};

struct Cases {
  // The operators' names are separated by spaces, and have no "aten::".
  explicit Cases(const char* operators) : names(operators) {}
  Cases& of_rank(int least, int greatest) { return least_rank = least, greatest_rank = greatest, *this; }
  // The error allowed in a float, in units of its datatype's epsilon times the larger of 1 and its magnitude.
  Cases& within(double epsilons) { return tolerance = epsilons, *this; }
  // Holds a first argument of any other datatype to exact results.
  Cases& only_for(Type type) { return inexact_type = type, *this; }
  // The benchmark's datatype.
  Cases& usually(Type type) { return usual_type = type, *this; }

  Arguments draw(Draw& d) const {
    return alone != nullptr ? alone(d) : for_shape(d, d.shape(least_rank, greatest_rank));
  }

  const char* names;
  int least_rank = 0, greatest_rank = 5;
  double tolerance = 0;
  std::optional<Type> inexact_type;
  Type usual_type = Type::Float;
  Arguments (*alone)(Draw&) = nullptr;
  Arguments (*for_shape)(Draw&, const Shape&) = nullptr;
};

// One entry for each operator, with its whole name.
using CaseList = std::vector<std::pair<std::string, Cases>>;
CaseList all_cases();

void add(CaseList& list, Cases cases, Arguments (*draw)(Draw&));
void add(CaseList& list, Cases cases, Arguments (*draw)(Draw&, const Shape&));
void add_elementwise_cases(CaseList& list);
void add_movement_cases(CaseList& list);
void add_indexing_cases(CaseList& list);
void add_row_cases(CaseList& list);
void add_attention_cases(CaseList& list);

// PyTorch's datatype for the result.
Type promote(Type a, Type b);
Type promote(Type a, const Argument& scalar);
inline Type float_of(Type type) { return executorch::runtime::isIntegralType(type, true) ? Type::Float : type; }
inline size_t from_start(int64_t axis, const Shape& shape) { return axis < 0 ? axis + shape.size() : axis; }
inline Shape with_dim(Shape shape, size_t axis, int64_t dim) {
  shape[axis] = dim;
  return shape;
}
