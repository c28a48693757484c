# Called by benches/run, which sets BUILD and PEERS.
CXXFLAGS = -std=c++20 -O2 -Wall -Wextra -Werror -MMD -MP
HEADERS = ../../include
INCLUDES = -I $(HEADERS)
OBJECTS = $(patsubst %.cpp,$(BUILD)/%.o,$(wildcard *.cpp))

$(BUILD)/compare: $(OBJECTS)
	$(CXX) -o $@ $^ $(BUILD)/libtensorcore.so.0 -L $(PEERS)/lib -ltorch_cpu -lc10 -pthread -ldl \
	  -Wl,-rpath,'$$ORIGIN' -Wl,-rpath,$(PEERS)/lib -Wl,--allow-shlib-undefined

$(BUILD)/%.o: %.cpp
	$(CXX) $(CXXFLAGS) $(INCLUDES) -c -o $@ $<

# These files are slow to compile and take only frozen enums from tensorcore.h, so they do not depend on it.
$(BUILD)/libtorch.o $(BUILD)/libtorch_general.o: INCLUDES = -isystem $(HEADERS) -isystem $(PEERS)/include \
  -isystem $(PEERS)/include/torch/csrc/api/include

-include $(OBJECTS:.o=.d)
