# Links the fuzzing harness. Only the parsers and what they allocate with are compiled again, with clang's sanitizers
# and coverage; the rest of the core comes from the ordinary build.
include Makefile

FUZZED := spec/fuzz/harness.c csrc/base/memory.c $(wildcard csrc/tensor/*.c) \
  $(addprefix csrc/io/,delimited.c file.c json.c npy.c safetensors.c stored_type.c) \
  $(addprefix csrc/lua/,files.c json.c readers.c)
PLAIN := $(filter-out $(FUZZED:%.c=$(BUILD)/%.o),$(CORE)) \
  $(patsubst %.c,$(BUILD)/lua5.4/%.o,$(filter-out $(FUZZED),$(BINDING)))
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all
COVERAGE = $(if $(filter spec/% csrc/base/% csrc/tensor/%,$<),,-fsanitize=fuzzer-no-link)

$(BUILD)/fuzz/%.o: %.c
	@mkdir -p $(@D)
	@clang -O1 -g $(filter-out -fopenmp,$(LANGUAGE)) $(LIBRARY_CFLAGS) $(call lua_cflags,lua5.4) $(SANITIZERS) \
	  $(COVERAGE) -D__SANITIZE_ADDRESS__ -MMD -MP -c $< -o $@

$(BUILD)/fuzz/harness: $(FUZZED:%.c=$(BUILD)/fuzz/%.o) $(PLAIN)
	@clang $(SANITIZERS) -fsanitize=fuzzer $^ $(LIBRARIES) $(shell pkg-config --libs lua5.4) -lgomp -o $@
