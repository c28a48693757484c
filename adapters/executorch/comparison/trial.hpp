// What is run on both sides: a method's calls, or a language model's prompt and then its tokens.

#pragma once

#include <memory>

#include "table.hpp"

class Trial {
 public:
  virtual ~Trial() = default;
  // Runs both sides once, in turn, and returns the seconds that they took.
  virtual double run() = 0;
  // Runs our side alone, untimed.
  virtual void replay() = 0;
  virtual void print(const std::map<std::string, Difference>& by_operator) const = 0;
  virtual std::vector<const Table*> tables() const = 0;

  // Between the outputs of the two sides, once they have run.
  Difference difference;
};

std::unique_ptr<Trial> make_calls_trial(Runner& stock, Runner& ours, const std::vector<GivenArray>& arrays);
// The prompt is the one array, or made up. With a length other than 0 it is repeated or cut to that length.
std::unique_ptr<Trial> make_generation_trial(Runner& stock, Runner& ours, const std::vector<GivenArray>& arrays,
                                             size_t prompt_length, size_t num_tokens);
