// Linked in front of the C++ tests that use exceptions. If a function that aborts here had the same
// symbol as its twin that throws, the linker would keep this one, and those tests would abort.
#include <tensorcore.hpp>

void use_without_exceptions(tensorcore::Result<tensorcore::Tensor> result) {
  result.status().check();
  result.value();
  std::as_const(result).value();
  std::move(result).value();
}
