// The library that docs/executorch.md has a Python program load.

#include <tensorcore/executorch.hpp>

extern "C" void install() { tensorcore::executorch::install(); }
