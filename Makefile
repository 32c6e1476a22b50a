# make          build for each interpreter that is installed
# make demo     install what is missing, build, and run the main job
# make test     the same, for the test suite under both interpreters
# make bench    time each workload beside its fastest peer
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

PACKAGES := openblas cairo libcjson stb zlib libtiff-4 libedit libmd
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

# HDF5 and MPI are optional, so each is a module of its own, built where its library is found.
OPTIONAL := hdf5 mpi
PACKAGE_hdf5 := hdf5
PACKAGE_mpi := ompi-c
optional_cflags = $(patsubst -I%,-isystem %,$(shell pkg-config --silence-errors --cflags $(PACKAGE_$1)))
MODULES = core.so $(foreach name,$(OPTIONAL),$(shell pkg-config --exists $(PACKAGE_$(name)) && echo $(name).so))

SOURCES := $(filter-out $(OPTIONAL:%=csrc/lua/%.c),$(wildcard csrc/*/*.c))
BINDING := $(filter csrc/lua/%,$(SOURCES))
VECTOR := $(filter %.simd.c,$(SOURCES))
# The simulators compute in f64 only.
VARIANTS := $(VECTOR:%.c=%.64) $(patsubst %.c,%.32,$(filter-out csrc/sim/%,$(VECTOR)))
CORE := $(foreach target,$(TARGETS),$(VARIANTS:%=$(BUILD)/%.$(target).o)) \
  $(patsubst %.c,$(BUILD)/%.o,$(filter-out $(BINDING) $(VECTOR),$(SOURCES)))

INTERPRETERS = $(foreach lua,lua5.4 luajit,$(shell pkg-config --exists $(lua) && echo $(lua)))
lua_cflags = $(if $(filter rock,$1),-isystem $(LUA_INCDIR),$(shell pkg-config --cflags $1))

.PHONY: all modules demo test bench lint format rock install clean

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
$(OPTIONAL:%=$(BUILD)/$(1)/weft/%.so): $(BUILD)/$(1)/weft/%.so: csrc/lua/%.c
	@mkdir -p $$(@D)
	@echo "LD $$@"
	@$$(CC) $$(CFLAGS) $$(LDFLAGS) -std=c11 -D_DEFAULT_SOURCE -Icsrc -Wall -Wextra -fPIC -shared -Wl,-z,nodelete \
	  $$(call optional_cflags,$$*) $$(call lua_cflags,$(1)) $$< $$(shell pkg-config --libs $$(PACKAGE_$$*)) -o $$@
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

bench: all
	@scripts/python bench/compare.py

lint:
	@scripts/dependencies install build hdf5 mpi lint
	@scripts/lint $(LANGUAGE) $(LIBRARY_CFLAGS) $(foreach name,$(OPTIONAL),$(call optional_cflags,$(name))) \
	  $(call lua_cflags,lua5.4)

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
	cp -R lua/weft/. lua/meta docs recipes "$(INST_LUADIR)/weft/"

clean:
	rm -rf $(BUILD)

-include $(shell find $(BUILD) -name '*.d' 2>/dev/null)
