# SPDX-License-Identifier: GPL-2.0
# Builds the fuzzer and its seed writer in $(O). run.sh runs this from the top of the tree.

LIBRARIES := $(shell sed -n 's/^PACKAGES := //p' user/Makefile)
SANITIZE := -fsanitize=address,undefined -fno-sanitize-recover=all
FLAGS := -O1 -g -fno-strict-overflow -ffp-contract=off $(SANITIZE) -fsanitize=fuzzer-no-link \
	 -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -I. -MMD -MP $(shell pkg-config --cflags $(LIBRARIES))
LIBS := $(shell pkg-config --libs $(LIBRARIES)) -lm

objects = $(patsubst %.c,$(O)/%.o,$(filter-out %/main.c,$(wildcard $(1))))
TOOL := $(call objects,user/*/*.c)
SUPPORT := $(call objects,selftests/native/support/*.c)

all: $(O)/fuzz $(O)/seeds

$(O)/fuzz: $(O)/selftests/fuzz/fuzz.o $(TOOL)
	clang $(SANITIZE) -fsanitize=fuzzer $^ -o $@ $(LIBS)

$(O)/seeds: $(O)/selftests/fuzz/seeds.o $(TOOL) $(SUPPORT)
	clang $(SANITIZE) $^ -o $@ $(LIBS)

$(O)/%.o: %.c
	mkdir -p $(@D)
	clang $(FLAGS) -c $< -o $@

-include $(TOOL:.o=.d) $(SUPPORT:.o=.d) $(wildcard $(O)/selftests/fuzz/*.d)
