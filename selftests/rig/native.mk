# SPDX-License-Identifier: GPL-2.0
#
# Builds a test in selftests/native/, with the library that it tests, under the sanitizers.
# build.sh runs this from the top of the tree with O and KSELFTEST.

include user/flags.mk

SANITIZE := -fsanitize=address,undefined -fno-sanitize-recover=all
# The harness compares numbers of any sign.
FLAGS := $(TSYNC_CFLAGS) -MMD -MP -Wno-sign-compare -Werror -O1 -g -fno-omit-frame-pointer -pthread \
	 $(SANITIZE) -I. -isystem $(KSELFTEST) $(shell pkg-config --cflags $(PACKAGES))
SHARED := $(patsubst %.c,$(O)/%.o,$(wildcard $(LIBRARY_DIRS:%=user/%/*.c) selftests/native/support/*.c))
TESTS := $(patsubst selftests/native/%.c,$(O)/%,$(wildcard selftests/native/*.c))

all: $(TESTS)

$(TESTS): $(O)/%: $(O)/selftests/native/%.o $(SHARED)
	$(CC) $(SANITIZE) -pthread $^ -o $@ $(shell pkg-config --libs $(PACKAGES)) -lm

$(O)/%.o: %.c
	mkdir -p $(@D)
	$(CC) $(FLAGS) -c $< -o $@

-include $(SHARED:.o=.d) $(wildcard $(O)/selftests/native/*.d)
