// The test of random graphs against the eager operators, with the fuzzer making its choices.
#include "../ctests/graph_random.c"

#include "fuzz.h"

static void try_input(void) {
  // The seed picks the largest shapes; these avoid the slowest.
  uint64_t seed = 1 + next_byte() % 48;
  choices = next_input;
  end_of_choices = end_of_input;
  try_graph(seed, NULL);
}
