# Called by benches/run, which sets BUILD, PEERS and ONNXRUNTIME_HEADERS.
CXXFLAGS = -std=c++20 -O2 -Wall -Wextra -Werror -MMD -MP
HEADERS = ../../include
INCLUDES = -I $(HEADERS)
OBJECTS = $(patsubst %.cpp,$(BUILD)/%.o,$(wildcard *.cpp))

$(BUILD)/compare: $(OBJECTS)
	$(CXX) -o $@ $^ $(BUILD)/libtensorcore.so.0 $(BUILD)/libonnxruntime.so.1 -L $(PEERS)/lib -ltorch_cpu -lc10 -pthread -ldl \
	  -Wl,-rpath,'$$ORIGIN' -Wl,-rpath,$(PEERS)/lib -Wl,--allow-shlib-undefined

$(BUILD)/%.o: %.cpp
	$(CXX) $(CXXFLAGS) $(INCLUDES) -c -o $@ $<

# These files are slow to compile and take only frozen enums from tensorcore.h, so they do not depend on it.
$(filter $(BUILD)/libtorch%,$(OBJECTS)): INCLUDES = -isystem $(HEADERS) -isystem $(PEERS)/include \
  -isystem $(PEERS)/include/torch/csrc/api/include
$(BUILD)/onnxruntime.o: INCLUDES += -isystem $(ONNXRUNTIME_HEADERS)
# Its loop must be fused multiply-adds.
$(BUILD)/limits.o: CXXFLAGS += -ffp-contract=fast

-include $(OBJECTS:.o=.d)
