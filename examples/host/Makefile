# Builds the programs for `run`, which has put the library in the same folder.
BUILD = ../../build/examples
CXXFLAGS ?= -O2
objects = $(patsubst %,$(BUILD)/objects/%.o,$(1) host/matmul host/weights)

$(BUILD)/similarity: $(call objects,minilm/main minilm/model)
$(BUILD)/generate: $(call objects,smollm/main smollm/model smollm/session)
$(BUILD)/measure: $(call objects,smollm/measure smollm/model smollm/session)

$(BUILD)/similarity $(BUILD)/generate $(BUILD)/measure: $(BUILD)/libtensorcore.so.0
	$(CXX) $(filter %.o,$^) $< $$(pkg-config --libs openblas) -Wl,-rpath,'$$ORIGIN' -o $@

$(BUILD)/objects/%.o: ../%.cpp | dependencies
	mkdir -p $(@D)
	$(CXX) -std=c++17 -Wall -Wextra -Werror $(CXXFLAGS) -MMD -MP -I. -I../../include \
	  $$(pkg-config --cflags openblas nlohmann_json) -c $< -o $@

-include $(wildcard $(BUILD)/objects/*/*.d)

.PHONY: dependencies
dependencies:
	@pkg-config --exists openblas nlohmann_json || \
	  { echo "On Debian: apt install pkg-config libopenblas-dev nlohmann-json3-dev" >&2; exit 1; }
