# Called by benches/run, which sets BUILD and PEERS.
CXXFLAGS = -std=c++20 -O2 -Wall -Wextra -Werror -MMD -MP
INCLUDES = -I ../../include
OBJECTS = $(patsubst %.cpp,$(BUILD)/%.o,$(wildcard *.cpp))

$(BUILD)/compare: $(OBJECTS)
	$(CXX) -o $@ $^ $(BUILD)/libtensorcore.so.0 -L $(PEERS)/lib -ltorch_cpu -lc10 -pthread -ldl \
	  -Wl,-rpath,'$$ORIGIN' -Wl,-rpath,$(PEERS)/lib -Wl,--allow-shlib-undefined

$(BUILD)/%.o: %.cpp
	$(CXX) $(CXXFLAGS) $(INCLUDES) -c -o $@ $<

# This file is slow to compile and takes only frozen enums from tensorcore.h, so it does not depend on it.
$(BUILD)/libtorch.o: INCLUDES = -isystem ../../include -isystem $(PEERS)/include \
  -isystem $(PEERS)/include/torch/csrc/api/include

-include $(OBJECTS:.o=.d)
