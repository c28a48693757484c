# Builds the host for `run`, which has put the library in the same folder.
BUILD = ../../build/minilm
CXXFLAGS ?= -O2

$(BUILD)/minilm: $(patsubst %.cpp,$(BUILD)/%.o,$(wildcard *.cpp)) $(BUILD)/libtensorcore.so.0
	$(CXX) $^ $$(pkg-config --libs openblas) -Wl,-rpath,'$$ORIGIN' -o $@

$(BUILD)/%.o: %.cpp $(wildcard *.hpp ../../include/*) | dependencies
	$(CXX) -std=c++17 -Wall -Wextra -Werror $(CXXFLAGS) -I../../include \
	  $$(pkg-config --cflags openblas nlohmann_json) -c $< -o $@

.PHONY: dependencies
dependencies:
	@pkg-config --exists openblas nlohmann_json || \
	  { echo "On Debian: apt install pkg-config libopenblas-dev nlohmann-json3-dev" >&2; exit 1; }
