// Making arrays, and writing and reading their values without any contestant's help.
#pragma once

#include <complex>
#include <string>

#include "work.hpp"

inline void check(tc_status status) {
  if (status != tc_status_success) [[unlikely]] throw Refused(tc_get_last_error());
}

const char* name_of(tc_datatype datatype);
// As in "[2,3]".
std::string bracketed(const Dims& values, const char* brackets = "[]");
size_t element_size(tc_datatype datatype);
int64_t num_elements(const Dims& dims);
Dims contiguous_strides(const Dims& dims);
tc_layout layout_of(const Dims& dims, const Dims& strides);

// An array in the arena, whose pages are huge where the system allows. Its bytes hold a value that no
// operator gives here. `offset` counts elements from an aligned address.
Array new_array(tc_datatype datatype, const Dims& dims, Dims strides = {}, int64_t offset = 0);
// An array that tensorcore allocates, as it would one of a host's many small tensors.
Array new_owned_array(tc_datatype datatype, const Dims& dims);
// No array of the arena may be used after this.
void clear_arena();

struct Range {
  double low, high;
};
Array randomized(Array array, Range range);
// Replaces each value. `place` rises from 0 towards 1 through the array's memory.
void rewrite(const Array& array, const std::function<double(double old, double place)>& value);

std::complex<double> read_element(tc_datatype datatype, const void* data, size_t index);
