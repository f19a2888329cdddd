# make, make install and make installcheck work as for any PGXS extension.
#
#   make unit [UNIT="name ..."]   build and run test/unit/<name>_test.c under ASan and UBSan
#   make tools                    build test/tools/<name>.c as build/tools/<name>, likewise
#   make fuzzers                  build test/fuzz/<name>_fuzz.c as build/fuzz/<name>, with clang
#   make deb                      build the Debian package of HEAD into build/
#   make dist                     write the tarball of HEAD, for PGXN, into build/
#   make WERROR=1                 treat warnings as errors
#   make OPTIMIZE=-O0             build quickly, for debugging

EXTENSION = hudi_fdw
MODULE_big = hudi_fdw
DATA = $(wildcard sql/hudi_fdw--*.sql)

BUILD_DIR = build
SOURCES := $(sort $(shell find -H src -name '*.c'))
OBJS = $(SOURCES:%.c=$(BUILD_DIR)/server/%.o)
EXTRA_CLEAN = $(BUILD_DIR)

LANGUAGE_FLAGS = -std=gnu11 -D_GNU_SOURCE -pthread -Isrc
WARNING_FLAGS = -Wall -Wextra -Wmissing-prototypes -Wno-declaration-after-statement \
	-Wno-unused-parameter $(if $(WERROR),-Werror)
LIBRARIES = -lzstd -lsnappy -llz4 -ldeflate -lbrotlidec -lxxhash -ljson-c -lcurl -lcrypto \
	-lexpat -lm -pthread

# The version script hides every symbol that the server does not look up.
EXPORTS = src/pg/exports.map
PG_CPPFLAGS = -Isrc -isystem $(includedir_server) -isystem $(includedir)
OPTIMIZE ?= -O2 -flto=auto
PG_CFLAGS = $(LANGUAGE_FLAGS) $(WARNING_FLAGS) $(OPTIMIZE) -fno-semantic-interposition
SHLIB_LINK = $(LIBRARIES) -lpq -Wl,--version-script=$(EXPORTS)
override with_llvm = no

# These need a server with shared_preload_libraries = 'hudi_fdw'.
REGRESS = $(sort $(basename $(notdir $(filter-out $(DATA),$(wildcard sql/*.sql)))))
REGRESS_OPTS = --encoding=UTF8 --no-locale
ISOLATION = $(sort $(basename $(notdir $(wildcard test/specs/*.spec))))
ISOLATION_OPTS = --encoding=UTF8 --no-locale --inputdir=test --outputdir=.

PG_CONFIG ?= pg_config
# deb and dist install what they need, so PGXS may be missing.
ifneq ($(filter-out deb dist,$(or $(MAKECMDGOALS),all)),)
PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)
endif

$(shlib): $(EXPORTS)

$(BUILD_DIR)/server/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(CPPFLAGS) -MMD -MP -c -o $@ $<

# Everything below src/pg/ runs without a server, so it is built a second time with sanitizers.
SANITIZED_OPTIMIZE ?= -O1
SANITIZED_FLAGS = $(LANGUAGE_FLAGS) $(WARNING_FLAGS) $(SANITIZED_OPTIMIZE) -g -fno-omit-frame-pointer \
	-fno-strict-aliasing -fsanitize=address,undefined -fno-sanitize-recover=all
SANITIZED = $(BUILD_DIR)/sanitized
CORE_OBJS = $(patsubst %.c,$(SANITIZED)/%.o,$(filter-out src/pg/%,$(SOURCES)))
UNIT_SOURCES = $(wildcard test/unit/*.c)
UNIT_SUPPORT_OBJS = $(patsubst %.c,$(SANITIZED)/%.o,$(filter-out %_test.c,$(UNIT_SOURCES)))
UNIT = $(patsubst test/unit/%_test.c,%,$(filter %_test.c,$(UNIT_SOURCES)))
TOOL_SOURCES = $(wildcard test/tools/*.c)

$(SANITIZED)/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(SANITIZED_FLAGS) -MMD -MP -c -o $@ $<

$(SANITIZED)/core.a: $(CORE_OBJS)
$(SANITIZED)/unit.a: $(UNIT_SUPPORT_OBJS)
$(SANITIZED)/core.a $(SANITIZED)/unit.a:
	rm -f $@ && $(AR) qcs $@ $^

$(BUILD_DIR)/unit/%: $(SANITIZED)/test/unit/%.o $(SANITIZED)/unit.a $(SANITIZED)/core.a
	@mkdir -p $(@D)
	$(CC) $(SANITIZED_FLAGS) -o $@ $^ $(LIBRARIES) -lcmocka

$(BUILD_DIR)/tools/%: $(SANITIZED)/test/tools/%.o $(SANITIZED)/core.a
	@mkdir -p $(@D)
	$(CC) $(SANITIZED_FLAGS) -o $@ $^ $(LIBRARIES)

FUZZ_CC ?= clang-14
FUZZ = $(BUILD_DIR)/fuzz
FUZZ_SOURCES = $(wildcard test/fuzz/*.c)
FUZZ_SUPPORT_OBJS = $(patsubst %.c,$(FUZZ)/objects/%.o,\
	$(filter-out src/pg/% %_fuzz.c,$(SOURCES) $(FUZZ_SOURCES)))
FUZZERS = $(patsubst test/fuzz/%_fuzz.c,$(FUZZ)/%,$(filter %_fuzz.c,$(FUZZ_SOURCES)))

# Unlike GCC, clang does not define the macro by which pools give each allocation its own block.
$(FUZZ)/objects/%.o: %.c
	@mkdir -p $(@D)
	$(FUZZ_CC) $(SANITIZED_FLAGS) -fsanitize=fuzzer-no-link -D__SANITIZE_ADDRESS__ -MMD -MP -c -o $@ $<

# Where the kernel randomises addresses widely, a movable program can collide with ASan's heap.
$(FUZZERS): $(FUZZ)/%: $(FUZZ)/objects/test/fuzz/%_fuzz.o $(FUZZ_SUPPORT_OBJS)
	$(FUZZ_CC) $(SANITIZED_FLAGS) -fsanitize=fuzzer -no-pie -Wl,--wrap=page_header_parse \
		-Wl,--wrap=codec_decompress -o $@ $^ $(LIBRARIES)

.PHONY: unit tools fuzzers objects tidy-flags deb dist

deb dist:
	@scripts/package $@

fuzzers: $(FUZZERS)

unit: $(UNIT:%=$(BUILD_DIR)/unit/%_test)
	@status=0; for program in $^; do echo "$$program"; $$program || status=1; done; exit $$status

tools: $(TOOL_SOURCES:test/tools/%.c=$(BUILD_DIR)/tools/%)

# For scripts/lint: every C file compiled once, and the flags that clang-tidy needs.
objects: $(OBJS) $(patsubst %.c,$(SANITIZED)/%.o,$(UNIT_SOURCES) $(TOOL_SOURCES) $(FUZZ_SOURCES))

tidy-flags:
	@echo $(LANGUAGE_FLAGS) $(WARNING_FLAGS) $(PG_CPPFLAGS)

# The fuzzers' lists are read only when they matter, since another make may be writing them.
-include $(shell find $(BUILD_DIR)/server $(SANITIZED) \
	$(if $(filter fuzzers $(FUZZ)/%,$(MAKECMDGOALS)),$(FUZZ)/objects) -name '*.d' 2>/dev/null)
