# make          build for each interpreter that is installed
# make demo     install what is missing, build, and run the main job
# make test     the same, for the test suite under both interpreters
# make lint     formatters, linters and type checks; `make format` applies the formatters

BUILD ?= build
CFLAGS ?= -O2
JOBS := $(shell nproc 2>/dev/null || echo 2)
MAKEFLAGS += --no-print-directory

# DNNL_PREFIX names a oneDNN outside the system's folders.
ifdef DNNL_PREFIX
DNNL_CFLAGS := -isystem $(DNNL_PREFIX)/include
DNNL_LIBS := -L$(DNNL_PREFIX)/lib -Wl,-rpath,$(DNNL_PREFIX)/lib
endif

PACKAGES := openblas cairo libcjson stb zlib libtiff-4 libedit
LIBRARY_CFLAGS = $(DNNL_CFLAGS) $(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(PACKAGES)))
LIBRARIES = $(DNNL_LIBS) -ldnnl $(shell pkg-config --libs $(PACKAGES)) -lm
LANGUAGE := -std=c11 -D_DEFAULT_SOURCE -Icsrc -fopenmp
# These come after CFLAGS, which LuaRocks replaces. None of them changes how NaN or infinity behave.
REQUIRED = $(LANGUAGE) $(LIBRARY_CFLAGS) -O3 -fPIC -fvisibility=hidden -fwrapv -fno-math-errno -fno-trapping-math \
  -ffp-contract=fast -Wall -Wextra -Wno-missing-field-initializers -MMD -MP

ifeq ($(findstring x86_64,$(shell $(CC) -dumpmachine)),x86_64)
TARGETS := baseline avx2 avx512
REQUIRED += -mtls-dialect=gnu2
else
TARGETS := baseline
endif
FLAGS_avx2 := -mavx2 -mfma
FLAGS_avx512 := -mavx2 -mfma -mavx512f -mavx512dq -mavx512bw -mavx512vl -mprefer-vector-width=512

# HDF5 is optional, so it is a module of its own, built where the library is found.
HDF5_SOURCE := csrc/lua/hdf5.c
HDF5_CFLAGS = $(patsubst -I%,-isystem %,$(shell pkg-config --silence-errors --cflags hdf5))
MODULES = core.so $(shell pkg-config --exists hdf5 && echo hdf5.so)

SOURCES := $(filter-out $(HDF5_SOURCE),$(wildcard csrc/*/*.c))
BINDING := $(filter csrc/lua/%,$(SOURCES))
VECTOR := $(filter %.simd.c,$(SOURCES))
# The simulators compute in f64 only.
VARIANTS := $(VECTOR:%.c=%.64) $(patsubst %.c,%.32,$(filter-out csrc/sim/%,$(VECTOR)))
CORE := $(foreach target,$(TARGETS),$(VARIANTS:%=$(BUILD)/%.$(target).o)) \
  $(patsubst %.c,$(BUILD)/%.o,$(filter-out $(BINDING) $(VECTOR),$(SOURCES)))

INTERPRETERS = $(foreach lua,lua5.4 luajit,$(shell pkg-config --exists $(lua) && echo $(lua)))
lua_cflags = $(if $(filter rock,$1),-isystem $(LUA_INCDIR),$(shell pkg-config --cflags $1))

.PHONY: all modules demo test lint format rock install clean

all:
	@scripts/dependencies check build
	@$(MAKE) -j$(JOBS) modules

modules: $(foreach lua,$(INTERPRETERS),$(MODULES:%=$(BUILD)/$(lua)/weft/%))
	@:

define compile
@mkdir -p $(@D)
@echo "CC $< $(2)"
@$(CC) $(CFLAGS) $(REQUIRED) $(1) -c $< -o $@
endef

$(BUILD)/%.o: %.c
	$(call compile)

define vector_rule
$(BUILD)/%.simd.$(1).$(2).o: %.simd.c
	$$(call compile,$(FLAGS_$(2)) -DSIMD_BITS=$(1) -DSIMD_TARGET=$(2),(f$(1) $(2)))
endef
$(foreach bits,32 64,$(foreach target,$(TARGETS),$(eval $(call vector_rule,$(bits),$(target)))))

# Without nodelete, OpenMP's threads can outlive their code when the interpreter exits.
# initfirst is explained in csrc/base/threads.c.
define module_rule
$(BUILD)/$(1)/%.o: %.c
	$$(call compile,$$(call lua_cflags,$(1)),($(1)))
$(BUILD)/$(1)/weft/core.so: $(CORE) $(BINDING:%.c=$(BUILD)/$(1)/%.o)
	@mkdir -p $$(@D)
	@echo "LD $$@"
	@$$(CC) $$(CFLAGS) $$(LDFLAGS) -shared -fopenmp -Wl,-z,nodelete,-z,initfirst $$^ $$(LIBRARIES) -o $$@
$(BUILD)/$(1)/weft/hdf5.so: $(HDF5_SOURCE)
	@mkdir -p $$(@D)
	@echo "LD $$@"
	@$$(CC) $$(CFLAGS) $$(LDFLAGS) -std=c11 -Wall -Wextra -fPIC -shared -Wl,-z,nodelete $$(HDF5_CFLAGS) \
	  $$(call lua_cflags,$(1)) $$< $$(shell pkg-config --libs hdf5) -o $$@
endef
$(foreach lua,lua5.4 luajit rock,$(eval $(call module_rule,$(lua))))

demo:
	@scripts/dependencies install build
	@$(MAKE) all
	bin/weft run rtm/sim_to_real simulations=1200 epochs=10 tune_epochs=10

test:
	@scripts/dependencies install build hdf5 test
	@$(MAKE) all
	@scripts/test

lint:
	@scripts/dependencies install build hdf5 lint
	@scripts/lint $(LANGUAGE) $(LIBRARY_CFLAGS) $(HDF5_CFLAGS) $(call lua_cflags,lua5.4)

format:
	@scripts/lint --fix

# For LuaRocks, which may build for either interpreter from the same folder.
rock:
	@scripts/dependencies check rock
	@rm -rf $(BUILD)/rock
	@$(MAKE) -j$(JOBS) $(MODULES:%=$(BUILD)/rock/weft/%)

install:
	mkdir -p "$(INST_LIBDIR)/weft" "$(INST_LUADIR)/weft"
	cp $(BUILD)/rock/weft/*.so "$(INST_LIBDIR)/weft/"
	cp -R lua/weft/. recipes "$(INST_LUADIR)/weft/"

clean:
	rm -rf $(BUILD)

-include $(shell find $(BUILD) -name '*.d' 2>/dev/null)
