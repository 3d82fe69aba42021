# SPDX-License-Identifier: GPL-2.0
#
# Builds a test in selftests/native/, with the library that it tests, under the sanitizers.
# build.sh runs this from the top of the tree with O and KSELFTEST.

LIBRARIES := jansson libdw libelf libzstd zlib
SANITIZE := -fsanitize=address,undefined -fno-sanitize-recover=all
FLAGS := -O1 -g -fno-strict-overflow -ffp-contract=off -fno-omit-frame-pointer -Wall -Werror -pthread $(SANITIZE) -D_GNU_SOURCE \
	 -D_FILE_OFFSET_BITS=64 -I. -Iuser -isystem $(KSELFTEST) -MMD -MP \
	 $(shell pkg-config --cflags $(LIBRARIES))
SHARED := $(patsubst %.c,$(O)/%.o,$(wildcard user/lib/*.c user/correlate/*.c user/export/*.c \
	selftests/native/support/*.c))
TESTS := $(patsubst selftests/native/%.c,$(O)/%,$(wildcard selftests/native/*.c))

all: $(TESTS)

$(TESTS): $(O)/%: $(O)/selftests/native/%.o $(SHARED)
	$(CC) $(SANITIZE) -pthread $^ -o $@ $(shell pkg-config --libs $(LIBRARIES)) -lm

$(O)/%.o: %.c
	mkdir -p $(@D)
	$(CC) $(FLAGS) -c $< -o $@

-include $(SHARED:.o=.d) $(wildcard $(O)/selftests/native/*.d)
