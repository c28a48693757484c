// generate FOLDER COUNT STOP: continues the token ids of its input with the likeliest token, COUNT times or until
// that is STOP. Each line of output is a token's id and its logit.
#include <iomanip>
#include <iostream>

#include "session.hpp"

int main(int argc, char** argv) try {
  if (argc != 4) throw std::invalid_argument("give the model's folder, the most tokens to add and the token that ends");
  const int64_t count = std::stoi(argv[2]), stop = std::stoi(argv[3]);
  const std::vector<int64_t> prompt = read_prompt(std::cin);
  const Model model(argv[1]);

  Session session(model, prompt.size() + std::max<int64_t>(count - 1, 0));
  int64_t token = session.feed(prompt);
  session.reserve_for_decoding();
  for (int64_t number = 1; number <= count; number++) {
    std::cout << token << ' ' << std::setprecision(9) << session.logits()[token] << std::endl;
    if (token == stop || number == count) break;
    token = session.feed({token});
  }
} catch (const std::exception& error) {
  std::cerr << "smollm: " << error.what() << '\n';
  return 1;
}
